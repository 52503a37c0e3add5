load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//:above_proto"])

weir_library(
    name = "terms",
    hdrs = ["terms.h"],
    deps = ["//third_party:absl"],
)

weir_library(
    name = "policies",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = ["policy.h"],
    deps = [":terms"],
)

load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//visibility:public"])

weir_library(
    name = "threads",
    srcs = ["wakeup.cc"],
    hdrs = [
        "clock.h",
        "mutex.h",
        "wakeup.h",
    ],
    deps = ["//third_party:absl"],
)

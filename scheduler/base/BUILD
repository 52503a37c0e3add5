load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = [
    "//scheduler:__subpackages__",
    "//tests:__subpackages__",
])

# What a user of absl::Status depends on. abseil is built as C++14, where it defines one of that
# class's constants, which C++20 defines again as an inline variable.
weir_library(
    name = "status",
    linkopts = ["-Wl,--allow-multiple-definition"],
    deps = ["//third_party:absl"],
)

weir_library(
    name = "nvml",
    hdrs = ["nvml.h"],
)

weir_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    copts = ["-O1"],
    deps = ["//third_party:protobuf"],
)

weir_library(
    name = "system",
    srcs = ["system.cc"],
    hdrs = ["system.h"],
    deps = [
        ":status",
        ":text",
    ],
)

weir_library(
    name = "claim",
    srcs = ["claim.cc"],
    hdrs = ["claim.h"],
    deps = [
        ":status",
        "//policies:terms",
    ],
)

weir_test(
    name = "claim_test",
    srcs = ["claim_test.cc"],
    deps = [":claim"],
)

load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "base",
    srcs = [
        "bell.cc",
        "process.cc",
    ],
    hdrs = [
        "bell.h",
        "clock.h",
        "process.h",
    ],
    deps = ["//third_party:absl"],
)

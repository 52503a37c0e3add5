load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = [
    "//deploy:__subpackages__",
    "//scheduler:__subpackages__",
    "//tests:__subpackages__",
])

exports_files(["weir.toml"])

weir_library(
    name = "config",
    srcs = [
        "config.cc",
        "parse.cc",
    ],
    hdrs = ["config.h"],
    copts = ["-O1"],
    deps = [
        "//policies",
        "//scheduler/base:claim",
        "//scheduler/base:system",
        "//scheduler/core:types",
    ],
)

weir_test(
    name = "config_test",
    srcs = ["config_test.cc"],
    data = ["weir.toml"],
    deps = [":config"],
)

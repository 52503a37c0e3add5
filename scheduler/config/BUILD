load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = [
    "//:above_scheduler",
    "//scheduler:__subpackages__",
])

exports_files(["weir.toml"])

weir_library(
    name = "claims",
    srcs = ["claims.cc"],
    hdrs = ["claims.h"],
    deps = [
        "//base:units",
        "//policies:terms",
        "//proto:messages",
    ],
)

weir_library(
    name = "config",
    srcs = [
        "config.cc",
        "parse.cc",
    ],
    hdrs = ["config.h"],
    copts = ["-O1"],
    deps = [
        ":claims",
        "//base:system",
        "//policies",
        "//scheduler/core:types",
    ],
)

weir_test(
    name = "config_test",
    srcs = [
        "claims_test.cc",
        "config_test.cc",
    ],
    data = ["weir.toml"],
    deps = [":config"],
)

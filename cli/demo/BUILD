load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = ["//cli:__subpackages__"])

weir_library(
    name = "results",
    srcs = ["results.cc"],
    hdrs = ["results.h"],
    copts = ["-O1"],
    deps = [
        "//base:terminal",
        "//cli/sandbox",
    ],
)

weir_library(
    name = "demo",
    srcs = [
        "command.cc",
        "experiment.cc",
    ],
    hdrs = ["experiment.h"],
    copts = ["-O1"],
    deps = [
        ":results",
        "//cli:commands",
    ],
)

weir_test(
    name = "demo_test",
    srcs = ["demo_test.cc"],
    deps = [":results"],
)

load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//cli:__subpackages__"])

weir_library(
    name = "sandbox",
    srcs = [
        "child.cc",
        "device_flags.cc",
        "sandbox.cc",
        "survey.cc",
    ],
    hdrs = [
        "child.h",
        "device_flags.h",
        "sandbox.h",
        "survey.h",
    ],
    copts = ["-O1"],
    deps = [
        "//base:command_line",
        "//base:subprocess",
        "//base:units",
        "//cli/sandbox/workload:shape",
    ],
)

load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary", "weir_library", "weir_test")

package(default_visibility = ["//scheduler/doctor:__pkg__"])

# None of this code is hot, and optimizing it is most of its build time.
_QUICK = ["-O1"]

weir_library(
    name = "sandbox",
    srcs = [
        "child.cc",
        "sandbox.cc",
        "survey.cc",
    ],
    hdrs = [
        "child.h",
        "sandbox.h",
        "survey.h",
    ],
    copts = _QUICK,
    deps = [
        "//scheduler/base:system",
        "//scheduler/demo/workload:shape",
    ],
)

weir_library(
    name = "terminal",
    srcs = ["terminal.cc"],
    hdrs = ["terminal.h"],
    copts = _QUICK,
    visibility = ["//scheduler:__subpackages__"],
    deps = ["//third_party:absl"],
)

weir_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = ["//scheduler/base:system"],
)

weir_library(
    name = "results",
    srcs = ["results.cc"],
    hdrs = ["results.h"],
    copts = _QUICK,
    deps = [
        ":sandbox",
        ":terminal",
        "//scheduler/base:text",
        "//scheduler/demo/workload:shape",
    ],
)

weir_binary(
    name = "weir-demo",
    srcs = [
        "experiment.cc",
        "experiment.h",
        "main.cc",
    ],
    copts = _QUICK,
    deps = [
        ":flags",
        ":results",
        ":sandbox",
        ":terminal",
        "//scheduler/base:text",
    ],
)

weir_test(
    name = "demo_test",
    srcs = ["demo_test.cc"],
    deps = [
        ":results",
        "//scheduler/demo/workload:shape",
    ],
)

install(
    name = "install",
    files = {
        ":weir-demo": "lib/weir",
        "//scheduler/demo/workload:weir-workload": "lib/weir",
    },
    visibility = ["//:__pkg__"],
)

load("//tools:rules.bzl", "weir_library", "weir_test")

weir_library(
    name = "meter",
    srcs = [
        "accounts.cc",
        "meter.cc",
    ],
    hdrs = [
        "accounts.h",
        "meter.h",
    ],
    deps = [
        "//scheduler/base:text",
        "//scheduler/core:types",
    ],
)

weir_library(
    name = "table",
    srcs = ["table.cc"],
    hdrs = ["table.h"],
    copts = ["-O1"],
    deps = [
        "//scheduler/base:text",
        "//scheduler/demo:terminal",
    ],
)

weir_test(
    name = "observe_test",
    srcs = ["observe_test.cc"],
    deps = [
        ":meter",
        ":table",
    ],
)

weir_library(
    name = "daemon",
    srcs = [
        "exporter.cc",
        "monitor.cc",
        "recorder.cc",
    ],
    hdrs = [
        "exporter.h",
        "monitor.h",
        "recorder.h",
    ],
    copts = ["-O1"],
    deps = [
        ":meter",
        "//proto/observe",
        "//scheduler/base:system",
        "//scheduler/server:host",
        "@prometheus",
    ],
)

weir_library(
    name = "command",
    srcs = [
        "command.cc",
        "interrupt.h",
        "nvml.cc",
        "nvml.h",
        "picture.cc",
        "picture.h",
        "timeline.cc",
        "timeline.h",
        "top.cc",
        "top.h",
        "view.cc",
        "view.h",
    ],
    copts = ["-O1"],
    linkopts = [
        "-l:libncursesw.a",
        "-l:libtinfo.a",
    ],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        ":daemon",
        ":table",
        "//policies:terms",
        "//scheduler/base:nvml",
        "//scheduler/cli:client",
        "//scheduler/cli:command_line",
    ],
    alwayslink = True,
)

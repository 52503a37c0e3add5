load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary")

weir_binary(
    name = "weir-doctor",
    srcs = [
        "checks.h",
        "drivers.cc",
        "main.cc",
        "node.cc",
        "report.cc",
        "report.h",
        "trials.cc",
    ],
    copts = ["-O1"],
    deps = [
        "//scheduler/base:text",
        "//scheduler/demo:flags",
        "//scheduler/demo:sandbox",
        "//scheduler/demo:terminal",
        "//scheduler/demo/workload:shape",
        "@cuda//:headers",
    ],
)

install(
    name = "install",
    files = {":weir-doctor": "lib/weir"},
    visibility = ["//:__pkg__"],
)

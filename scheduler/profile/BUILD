load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary", "weir_library")

weir_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    # Optimizing CLI11 triples the build time, and gains nothing.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        "//interposer/profile:ring",
        "//scheduler/base:system",
    ],
)

weir_binary(
    name = "weir-profile",
    srcs = [
        "child.cc",
        "child.h",
        "collector.cc",
        "collector.h",
        "main.cc",
        "output.cc",
        "output.h",
        "summary.cc",
        "summary.h",
    ],
    copts = ["-O1"],
    deps = [
        ":options",
        "//interposer/profile:ring",
        "//scheduler/base:system",
        "//scheduler/base:text",
    ],
)

install(
    name = "install",
    files = {":weir-profile": "lib/weir"},
    visibility = ["//:__pkg__"],
)

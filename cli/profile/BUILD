load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//cli:__subpackages__"])

weir_library(
    name = "profile",
    srcs = [
        "collector.cc",
        "command.cc",
        "output.cc",
        "program.cc",
        "summary.cc",
    ],
    hdrs = [
        "collector.h",
        "output.h",
        "program.h",
        "summary.h",
    ],
    copts = ["-O1"],
    deps = [
        "//base:subprocess",
        "//base:terminal",
        "//cli:commands",
        "//cli:preload",
        "//interposer/profile:ring",
    ],
)

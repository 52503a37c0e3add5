load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//cli:__subpackages__"])

weir_library(
    name = "commands",
    srcs = ["flags.cc"],
    hdrs = [
        "commands.h",
        "flags.h",
    ],
    copts = ["-O1"],
    deps = [
        "//base:command_line",
        "//policies",
        "//scheduler/config:claims",
    ],
)

weir_library(
    name = "preload",
    srcs = ["preload.cc"],
    hdrs = ["preload.h"],
    copts = ["-O1"],
    deps = ["//base:system"],
)

weir_library(
    name = "cli",
    srcs = [
        "control.cc",
        "daemon.cc",
        "run.cc",
    ],
    copts = ["-O1"],
    visibility = ["//:__pkg__"],
    deps = [
        ":commands",
        ":preload",
        "//base:subprocess",
        "//cli/demo",
        "//cli/doctor",
        "//cli/profile",
        "//cli/top",
        "//cli/trace",
        "//proto:client",
        "//scheduler:daemon",
    ],
)

load("//tools:rules.bzl", "weir_binary", "weir_library")

package(default_visibility = [
    "//scheduler:__subpackages__",
    "//tests:__subpackages__",
])

weir_library(
    name = "command_line",
    hdrs = ["command_line.h"],
    deps = ["//scheduler/base:status"],
)

weir_library(
    name = "client",
    srcs = ["client.cc"],
    hdrs = ["client.h"],
    copts = ["-O1"],
    deps = [
        "//proto:control",
        "//scheduler/base:system",
        "//scheduler/server:wire",
        "//third_party:grpc",
    ],
)

weir_library(
    name = "launch",
    srcs = ["launch.cc"],
    hdrs = ["launch.h"],
    deps = ["//scheduler/base:system"],
)

weir_library(
    name = "commands",
    srcs = [
        "control.cc",
        "run.cc",
    ],
    hdrs = ["commands.h"],
    copts = ["-O1"],
    deps = [
        ":client",
        ":launch",
        "//scheduler/base:claim",
        "//scheduler/base:text",
        "//scheduler/server:wire",
    ],
)

weir_binary(
    name = "weir",
    srcs = ["main.cc"],
    # Optimizing CLI11 triples the build time, and gains nothing.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        ":command_line",
        ":commands",
        ":launch",
        "//policies",
        "//scheduler/observe:command",
        "//scheduler/server:daemon",
        "//scheduler/sim:command",
    ],
)

load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//scheduler/sim:__pkg__"])

weir_library(
    name = "remote",
    srcs = ["remote.cc"],
    hdrs = ["remote.h"],
    copts = ["-O1"],
    deps = [
        "//policies",
        "//proto/lab:policy",
    ],
)

weir_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    copts = ["-O1"],
    deps = [
        ":remote",
        "//proto/lab:policy_service",
        "//scheduler/base:system",
    ],
)

weir_library(
    name = "services",
    srcs = [
        "policy_service.cc",
        "record_service.cc",
    ],
    copts = ["-O1"],
    deps = [
        ":remote",
        "//proto/lab:record",
        "//scheduler/base:system",
        "//scheduler/cli:command_line",
        "//scheduler/server:host",
    ],
    alwayslink = True,
)

load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//lab:__subpackages__"])

weir_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    copts = ["-O1"],
    deps = [
        "//base:subprocess",
        "//proto/lab:policy_service",
        "//scheduler/core:remote_policy",
    ],
)

load("//tools:rules.bzl", "weir_library")

package(default_visibility = [
    "//:above_scheduler",
    "//scheduler:__subpackages__",
])

weir_library(
    name = "devices",
    srcs = ["clock_watch.cc"],
    hdrs = ["clock_watch.h"],
    deps = [
        "//base:nvml",
        "//scheduler/server:node",
    ],
)

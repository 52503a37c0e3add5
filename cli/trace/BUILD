load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//cli:__subpackages__"])

weir_library(
    name = "trace",
    srcs = [
        "command.cc",
        "timeline.cc",
    ],
    hdrs = ["timeline.h"],
    copts = ["-O1"],
    deps = [
        "//base:terminal",
        "//cli:commands",
        "//proto:client",
        "//proto/observe",
    ],
)

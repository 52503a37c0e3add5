load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//lab:__subpackages__"])

weir_library(
    name = "recording",
    srcs = ["recording.cc"],
    hdrs = ["recording.h"],
    copts = ["-O1"],
    deps = [
        "//base:system",
        "//lab/sim:model",
        "//proto/lab:record",
    ],
)

weir_library(
    name = "command",
    srcs = ["command.cc"],
    copts = ["-O1"],
    deps = [
        ":recording",
        "//base:terminal",
        "//base:units",
        "//lab:commands",
        "//proto:client",
    ],
)

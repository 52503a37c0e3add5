load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_library")

weir_library(
    name = "daemon",
    srcs = ["daemon.cc"],
    hdrs = ["daemon.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        "//scheduler/devices",
        "//scheduler/server:rpc",
        "//scheduler/server/services",
    ],
)

install(
    name = "install",
    files = {
        "//scheduler/devices:weir-list-gpus": "lib/weir",
        "//scheduler/config:weir.toml": "share/weir",
    },
    visibility = ["//:__pkg__"],
)

load("//tools:rules.bzl", "weir_binary", "weir_library", "weir_test")

package(default_visibility = ["//scheduler:__subpackages__"])

weir_library(
    name = "inventory",
    srcs = ["inventory.cc"],
    hdrs = ["inventory.h"],
)

weir_library(
    name = "devices",
    srcs = [
        "clock_watch.cc",
        "scanner.cc",
    ],
    hdrs = [
        "clock_watch.h",
        "scanner.h",
    ],
    copts = ["-O1"],
    deps = [
        "//base:nvml",
        "//base:subprocess",
        "//scheduler/server/node",
    ],
)

weir_binary(
    name = "weir-list-gpus",
    srcs = ["list_gpus.cc"],
    deps = ["//base:nvml"],
)

weir_test(
    name = "inventory_test",
    srcs = ["inventory_test.cc"],
    deps = [":inventory"],
)

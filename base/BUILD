load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//:above_base"])

# The interposer uses only this library and the next two, which need little of abseil.
weir_library(
    name = "threads",
    srcs = ["wakeup.cc"],
    hdrs = [
        "clock.h",
        "mutex.h",
        "wakeup.h",
    ],
    visibility = [
        "//:above_base",
        "//third_party:__pkg__",
    ],
    deps = ["//third_party:absl"],
)

weir_library(
    name = "socket",
    srcs = ["socket.cc"],
    hdrs = [
        "environment.h",
        "fd.h",
        "socket.h",
    ],
)

weir_library(
    name = "quantity",
    srcs = ["quantity.cc"],
    hdrs = ["quantity.h"],
    deps = ["//third_party:absl"],
)

weir_library(
    name = "system",
    srcs = [
        "system.cc",
        "text.cc",
    ],
    hdrs = [
        "system.h",
        "text.h",
    ],
    copts = ["-O1"],
    deps = [
        ":socket",
        ":threads",
    ],
)

weir_library(
    name = "worker",
    srcs = ["worker.cc"],
    hdrs = ["worker.h"],
    deps = [":threads"],
)

weir_library(
    name = "units",
    srcs = ["units.cc"],
    hdrs = ["units.h"],
    deps = [":quantity"],
)

weir_library(
    name = "subprocess",
    srcs = ["subprocess.cc"],
    hdrs = ["subprocess.h"],
    copts = ["-O1"],
    deps = [":system"],
)

weir_library(
    name = "terminal",
    srcs = ["terminal.cc"],
    hdrs = [
        "interrupt.h",
        "terminal.h",
    ],
    copts = ["-O1"],
    deps = [
        ":socket",
        "//third_party:absl",
    ],
)

weir_library(
    name = "nvml",
    srcs = ["nvml.cc"],
    hdrs = ["nvml.h"],
    copts = ["-O1"],
    deps = ["//third_party:absl"],
)

# Optimizing CLI11 triples the build time, and gains nothing.
weir_library(
    name = "command_line",
    srcs = ["command_line.cc"],
    hdrs = ["command_line.h"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [":system"],
)

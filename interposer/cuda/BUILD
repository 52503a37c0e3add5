load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "board",
    srcs = ["board.cc"],
    hdrs = [
        "board.h",
        "lane.h",
    ],
    deps = ["//interposer/tenant:activity"],
)

weir_library(
    name = "streams",
    srcs = [
        "allocations.cc",
        "context.cc",
        "device.cc",
        "driver.cc",
        "registry.cc",
        "stream.cc",
    ],
    hdrs = [
        "allocations.h",
        "api.h",
        "context.h",
        "device.h",
        "driver.h",
        "registry.h",
        "stream.h",
    ],
    deps = [
        ":board",
        "//interposer/hook",
        "//interposer/hook:guest",
        "//interposer/tenant",
        "@cuda//:headers",
    ],
)

weir_library(
    name = "hooks",
    srcs = [
        "hooks.cc",
        "memory_shapes.cc",
        "shapes.cc",
    ],
    hdrs = [
        "memory_shapes.h",
        "shapes.h",
        "table.inc",
    ],
    # Spares each launch its calls into the dynamic loader.
    copts = ["-ftls-model=initial-exec"],
    deps = [":streams"],
    alwayslink = True,
)

weir_test(
    name = "board_test",
    srcs = ["board_test.cc"],
    deps = [":board"],
)

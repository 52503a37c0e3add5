load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = ["//scheduler:__subpackages__"])

weir_library(
    name = "loop",
    srcs = [
        "log.cc",
        "loop.cc",
    ],
    hdrs = [
        "log.h",
        "loop.h",
    ],
    deps = [
        "//base:system",
        "//base:worker",
    ],
)

weir_library(
    name = "peer",
    srcs = ["peer.cc"],
    hdrs = ["peer.h"],
    deps = ["//base:system"],
)

weir_library(
    name = "router",
    hdrs = ["router.h"],
    deps = [
        ":peer",
        "//proto:control",
    ],
)

weir_library(
    name = "limits",
    srcs = [
        "frames.cc",
        "quotas.cc",
    ],
    hdrs = [
        "frames.h",
        "quotas.h",
    ],
    deps = [
        ":loop",
        "//proto:codec",
        "//scheduler/config",
    ],
)

weir_library(
    name = "systemd",
    srcs = ["systemd.cc"],
    hdrs = ["systemd.h"],
    deps = ["//base:system"],
)

weir_library(
    name = "rpc",
    srcs = [
        "listener.cc",
        "rpc.cc",
    ],
    hdrs = [
        "listener.h",
        "rpc.h",
    ],
    linkopts = ["-Wl,--wrap=recvmsg"],
    deps = [
        ":limits",
        ":router",
        "//scheduler/server/node",
        "//third_party:grpc",
    ],
)

weir_test(
    name = "guards_test",
    srcs = ["guards_test.cc"],
    deps = [
        ":limits",
        "//scheduler/core:rig",
        "//scheduler/server/node:access",
    ],
)

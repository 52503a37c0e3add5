load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = [
    "//scheduler:__subpackages__",
    "//tests:__subpackages__",
])

weir_library(
    name = "loop",
    srcs = ["loop.cc"],
    hdrs = ["loop.h"],
    deps = ["//base:system"],
)

weir_library(
    name = "peer",
    srcs = ["peer.cc"],
    hdrs = ["peer.h"],
    deps = ["//base:system"],
)

weir_library(
    name = "listener",
    srcs = ["listener.cc"],
    hdrs = ["listener.h"],
    linkopts = ["-Wl,--wrap=recvmsg"],
    deps = [
        ":access",
        ":limits",
        ":loop",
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
        "//proto:codec",
        "//scheduler/config",
    ],
)

weir_library(
    name = "access",
    srcs = ["access.cc"],
    hdrs = ["access.h"],
    deps = [
        ":peer",
        "//scheduler/config",
    ],
)

weir_library(
    name = "overrides",
    srcs = ["overrides.cc"],
    hdrs = ["overrides.h"],
    deps = [
        ":peer",
        "//proto:codec",
        "//proto:control",
        "//scheduler/config:claims",
    ],
)

weir_library(
    name = "host",
    hdrs = [
        "host.h",
        "router.h",
    ],
    deps = [
        ":loop",
        ":peer",
        "//policies",
        "//proto:control",
        "//scheduler/core:types",
    ],
)

weir_library(
    name = "node",
    srcs = [
        "node.cc",
        "node_config.cc",
        "node_control.cc",
        "node_status.cc",
    ],
    hdrs = ["node.h"],
    deps = [
        ":access",
        ":host",
        ":limits",
        ":overrides",
        "//proto:codec",
        "//proto:control",
        "//scheduler/core",
    ],
)

weir_library(
    name = "transport",
    srcs = [
        "reloader.cc",
        "rpc.cc",
        "systemd.cc",
    ],
    hdrs = [
        "reloader.h",
        "rpc.h",
        "systemd.h",
    ],
    deps = [
        ":listener",
        ":node",
        "//base:nvml",
        "//third_party:grpc",
    ],
)

weir_library(
    name = "fuzz",
    testonly = True,
    srcs = ["fuzz.cc"],
    copts = ["-O1"],
    deps = [":node"],
)

weir_test(
    name = "fuzz_test",
    srcs = ["fuzz_test.cc"],
    deps = [":fuzz"],
)

weir_test(
    name = "guards_test",
    srcs = ["guards_test.cc"],
    deps = [
        ":access",
        ":limits",
        "//scheduler/core:rig",
    ],
)

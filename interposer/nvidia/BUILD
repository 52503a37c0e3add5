load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "gpu_id",
    hdrs = ["gpu_id.h"],
)

weir_library(
    name = "resource_manager",
    hdrs = ["resource_manager.h"],
)

weir_library(
    name = "nvidia",
    srcs = [
        "channels.cc",
        "controls.cc",
    ],
    hdrs = [
        "channels.h",
        "controls.h",
    ],
    deps = [
        ":resource_manager",
        "//interposer/hook:guest",
        "//interposer/tenant:preemption",
    ],
)

weir_library(
    name = "ioctl_hook",
    srcs = ["ioctl_hook.cc"],
    deps = [
        ":nvidia",
        "//interposer/hook",
    ],
    alwayslink = True,
)

weir_test(
    name = "channels_test",
    srcs = ["channels_test.cc"],
    deps = [":nvidia"],
)

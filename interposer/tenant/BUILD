load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "activity",
    srcs = ["activity.cc"],
    hdrs = [
        "activity.h",
        "cost_estimate.h",
    ],
    deps = ["//third_party:absl"],
)

weir_library(
    name = "tenant",
    srcs = [
        "reporter.cc",
        "reporter.h",
        "settings.cc",
        "settings.h",
        "socket.cc",
        "socket.h",
        "tenant.cc",
    ],
    hdrs = [
        "backend.h",
        "tenant.h",
    ],
    deps = [
        ":activity",
        "//interposer/base",
        "//interposer/hook",
        "//interposer/link:abi",
        "//interposer/nvidia",
    ],
)

weir_test(
    name = "activity_test",
    srcs = ["activity_test.cc"],
    deps = [":activity"],
)

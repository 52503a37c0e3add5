load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "activity",
    srcs = ["activity.cc"],
    hdrs = [
        "activity.h",
        "cost_estimate.h",
    ],
    # It is pure, and the simulator's tenants must infer idleness exactly as real ones do.
    visibility = [
        "//interposer:__subpackages__",
        "//scheduler/sim:__pkg__",
    ],
    deps = ["//third_party:absl"],
)

weir_library(
    name = "tenant",
    srcs = [
        "memory_budget.cc",
        "notes.cc",
        "reporter.cc",
        "reporter.h",
        "session.cc",
        "settings.cc",
        "settings.h",
        "socket.cc",
        "socket.h",
        "tenant.cc",
    ],
    hdrs = [
        "backend.h",
        "memory_budget.h",
        "notes.h",
        "session.h",
        "tenant.h",
    ],
    deps = [
        ":activity",
        "//interposer/hook:guest",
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

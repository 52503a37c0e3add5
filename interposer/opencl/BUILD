load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = ["//interposer:__subpackages__"])

# The headers' function types carry `deprecated` and alignment attributes.
_COPTS = [
    "-Wno-ignored-attributes",
    "-Wno-missing-field-initializers",
]

weir_library(
    name = "api",
    hdrs = [
        "api.h",
        "calls.h",
    ],
    visibility = ["//tests/opencl:__subpackages__"],
    deps = ["@opencl//:headers"],
)

weir_library(
    name = "shadow_queue",
    srcs = ["shadow_queue.cc"],
    hdrs = [
        "event.h",
        "shadow_queue.h",
    ],
    deps = [
        ":api",
        "//interposer/tenant:activity",
    ],
)

weir_library(
    name = "shapes",
    srcs = [
        "deferred_releases.cc",
        "driver.cc",
        "event.cc",
        "event_waiters.cc",
        "gate_controller.cc",
        "identity.cc",
        "memory_shapes.cc",
        "registry.cc",
        "shapes.cc",
        "submission.cc",
    ],
    hdrs = [
        "deferred_releases.h",
        "driver.h",
        "event_waiters.h",
        "gate_controller.h",
        "gate_mutex.h",
        "identity.h",
        "memory_shapes.h",
        "registry.h",
        "shapes.h",
        "submission.h",
    ],
    copts = _COPTS,
    deps = [
        ":api",
        ":shadow_queue",
        "//interposer/hook",
        "//interposer/memory:allocations",
        "//interposer/nvidia:gpu_id",
        "//interposer/tenant",
    ],
)

weir_library(
    name = "hooks",
    srcs = ["hooks.cc"],
    copts = _COPTS,
    deps = [":shapes"],
    alwayslink = True,
)

weir_test(
    name = "shadow_queue_test",
    srcs = ["shadow_queue_test.cc"],
    deps = [":shadow_queue"],
)

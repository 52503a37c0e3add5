load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = ["//interposer:__subpackages__"])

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
    name = "hooks",
    srcs = [
        "driver.cc",
        "driver.h",
        "event.cc",
        "gatekeeper.cc",
        "gatekeeper.h",
        "hooks.cc",
        "identity.cc",
        "identity.h",
        "memory.cc",
        "memory.h",
        "objects.cc",
        "objects.h",
        "releases.cc",
        "releases.h",
        "shapes.cc",
        "shapes.h",
        "submission.cc",
        "submission.h",
        "waiters.cc",
        "waiters.h",
    ],
    # The headers' function types carry `deprecated` and alignment attributes.
    copts = [
        "-Wno-ignored-attributes",
        "-Wno-missing-field-initializers",
    ],
    deps = [
        ":api",
        ":shadow_queue",
        "//interposer/hook",
        "//interposer/tenant",
    ],
    alwayslink = True,
)

weir_test(
    name = "shadow_queue_test",
    srcs = ["shadow_queue_test.cc"],
    deps = [":shadow_queue"],
)

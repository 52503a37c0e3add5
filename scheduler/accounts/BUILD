load("//tools:rules.bzl", "weir_library", "weir_test")

package(default_visibility = [
    "//:above_scheduler",
    "//scheduler:__subpackages__",
])

weir_library(
    name = "meter",
    srcs = [
        "accounts.cc",
        "meter.cc",
    ],
    hdrs = [
        "accounts.h",
        "meter.h",
    ],
    deps = [
        "//base:system",
        "//scheduler/core:types",
    ],
)

weir_library(
    name = "monitor",
    srcs = [
        "exporter.cc",
        "monitor.cc",
    ],
    hdrs = [
        "exporter.h",
        "monitor.h",
    ],
    copts = ["-O1"],
    deps = [
        ":meter",
        "//proto/observe",
        "//scheduler/server/node",
        "@prometheus",
    ],
)

weir_test(
    name = "accounts_test",
    srcs = ["accounts_test.cc"],
    deps = [":meter"],
)

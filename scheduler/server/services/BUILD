load("//tools:rules.bzl", "weir_library")

package(default_visibility = [
    "//:above_scheduler",
    "//scheduler:__subpackages__",
])

weir_library(
    name = "services",
    srcs = [
        "policy_service.cc",
        "record_service.cc",
        "trace_service.cc",
    ],
    hdrs = [
        "services.h",
        "trace_service.h",
    ],
    copts = ["-O1"],
    deps = [
        "//proto/lab:record",
        "//scheduler/accounts:monitor",
        "//scheduler/core:remote_policy",
    ],
)

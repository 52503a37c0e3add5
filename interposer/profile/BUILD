load("//tools:rules.bzl", "weir_library", "weir_shared_library")

package(default_visibility = ["//interposer:__pkg__"])

# The OpenCL headers' function types carry `deprecated` and alignment attributes.
_COPTS = [
    "-Wno-deprecated-declarations",
    "-Wno-ignored-attributes",
    "-Wno-missing-field-initializers",
]

# All that `weir profile` shares with the processes that it profiles.
weir_library(
    name = "ring",
    srcs = ["ring.cc"],
    hdrs = [
        "abi.h",
        "records.h",
        "ring.h",
    ],
    visibility = ["//cli/profile:__pkg__"],
)

weir_library(
    name = "opencl_calls",
    hdrs = [
        "forwards.h",
        "opencl_calls.h",
        "//interposer/opencl:api.h",
        "//interposer/opencl:calls.h",
    ],
    deps = [
        "//interposer/hook",
        "@opencl//:headers",
    ],
)

# The part in libweir.so.
weir_library(
    name = "loader",
    srcs = [
        "abi.h",
        "loader.cc",
        "opencl_exports.cc",
    ],
    copts = _COPTS,
    deps = [":opencl_calls"],
    alwayslink = True,
)

weir_library(
    name = "recorder",
    srcs = [
        "call_log.cc",
        "harvester.cc",
        "recorder.cc",
    ],
    hdrs = [
        "call_log.h",
        "harvester.h",
        "recorder.h",
        "tap.h",
    ],
    copts = _COPTS,
    deps = [
        ":ring",
        "//interposer/hook:guest",
    ],
)

weir_shared_library(
    name = "libweir-profile.so",
    srcs = [
        "cuda_context.cc",
        "cuda_context.h",
        "cuda_stopwatch.cc",
        "cuda_stopwatch.h",
        "cuda_taps.cc",
        "entry.cc",
        "opencl.h",
        "opencl_launches.cc",
        "opencl_queues.cc",
        "opencl_results.cc",
        "opencl_taps.cc",
        "//interposer/cuda:api.h",
        "//interposer/cuda:table.inc",
    ],
    copts = _COPTS + ["-O1"],
    linkopts = ["-Wl,-z,nodelete"],
    exports = "exports.lds",
    deps = [
        ":opencl_calls",
        ":recorder",
        "@cuda//:headers",
    ],
)

load("//tools:rules.bzl", "weir_library", "weir_shared_library")

package(default_testonly = True)

weir_library(
    name = "core",
    srcs = [
        "capture.cc",
        "contexts.cc",
        "kernels.cc",
        "memory.cc",
        "queue.cc",
        "streams.cc",
    ],
    hdrs = [
        "queue.h",
        "state.h",
        "variant.h",
    ],
    copts = ["-O1"],
    deps = ["//tests/cuda:tables"],
    alwayslink = True,
)

[weir_library(
    name = name,
    srcs = [
        "copy_calls.cc",
        "stream_calls.cc",
    ],
    copts = ["-O1"] + copts,
    deps = [":core"],
    alwayslink = True,
) for name, copts in [
    ("legacy_calls", []),
    (
        "per_thread_calls",
        ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"],
    ),
]]

weir_shared_library(
    name = "libcuda.so.1",
    srcs = ["proc_address.cc"],
    # As in NVIDIA's driver, calls between its own functions cannot be interposed.
    linkopts = [
        "-Wl,-Bsymbolic",
        "-Wl,-z,nodelete",
    ],
    visibility = ["//visibility:public"],
    exports = "exports.lds",
    deps = [
        ":legacy_calls",
        ":per_thread_calls",
        "//tests/cuda:tables",
    ],
)

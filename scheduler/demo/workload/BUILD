load("//tools:rules.bzl", "weir_binary", "weir_library")

package(default_visibility = [
    "//scheduler/demo:__pkg__",
    "//scheduler/doctor:__pkg__",
])

weir_library(
    name = "shape",
    hdrs = [
        "shape.h",
        "step.h",
    ],
)

weir_binary(
    name = "weir-workload",
    srcs = [
        "cuda.cc",
        "device.cc",
        "device.h",
        "main.cc",
        "opencl.cc",
    ],
    # A driver that uses the system's C++ library must not bind to this program's copy.
    linkopts = ["-Wl,--exclude-libs,ALL"],
    deps = [
        ":shape",
        "@cuda//:headers",
        "@opencl//:headers",
    ],
)

load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary", "weir_library")

package(default_visibility = ["//cli:__subpackages__"])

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

install(
    name = "install",
    files = {":weir-workload": "lib/weir"},
    visibility = ["//:__pkg__"],
)

load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary")

package(default_testonly = True)

weir_binary(
    name = "cu_kernels",
    srcs = ["programs/cu_kernels.cc"],
    copts = ["-O1"],
    deps = ["//tests/cuda/programs:script"],
)

weir_binary(
    name = "cl_kernels",
    srcs = ["programs/cl_kernels.cc"],
    copts = [
        "-O1",
        "-Wno-ignored-attributes",
    ],
    deps = ["//tests/opencl:session"],
)

install(
    name = "programs",
    files = {
        ":cl_kernels": "profile",
        ":cu_kernels": "profile",
    },
    visibility = ["//tests:__pkg__"],
)

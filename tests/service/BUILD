load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary")

weir_binary(
    name = "cl_neighbour",
    testonly = True,
    srcs = ["programs/cl_neighbour.cc"],
    linkopts = ["-lOpenCL"],
    deps = ["@opencl//:headers"],
)

install(
    name = "programs",
    testonly = True,
    files = {":cl_neighbour": "service"},
    visibility = ["//tests:__pkg__"],
)

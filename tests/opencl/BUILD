load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary", "weir_library")

package(default_testonly = True)

# The headers' handle types carry attributes that templates drop.
COPTS = ["-Wno-ignored-attributes"]

weir_library(
    name = "session",
    srcs = ["programs/session.cc"],
    hdrs = ["programs/session.h"],
    copts = COPTS,
    linkopts = ["-lOpenCL"],
    deps = ["//interposer/opencl:api"],
)

weir_binary(
    name = "cl_tenant",
    srcs = ["programs/cl_tenant.cc"],
    copts = COPTS,
    deps = [":session"],
)

install(
    name = "programs",
    files = {
        ":cl_tenant": "opencl",
    },
    visibility = ["//tests:__pkg__"],
)

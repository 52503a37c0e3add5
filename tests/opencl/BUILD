load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary", "weir_library", "weir_shared_library")

package(default_testonly = True)

# The headers' handle types carry attributes that templates drop. These programs need no speed.
COPTS = [
    "-Wno-ignored-attributes",
    "-O0",
    "-U_FORTIFY_SOURCE",
]

weir_library(
    name = "session",
    srcs = ["programs/session.cc"],
    hdrs = ["programs/session.h"],
    copts = COPTS,
    linkopts = ["-lOpenCL"],
    visibility = ["//tests/profile:__pkg__"],
    deps = ["//interposer/opencl:api"],
)

PROGRAMS = {
    "cl_allocate": [],
    "cl_cases": [
        "programs/cases.h",
        "programs/command_buffer_cases.cc",
        "programs/command_cases.cc",
        "programs/event_cases.cc",
    ],
    "cl_churn": [],
    "cl_graphs": [],
    "cl_probe": ["programs/mock_icd.h"],
    "cl_tenant": [],
}

[
    weir_binary(
        name = name,
        srcs = ["programs/%s.cc" % name] + more,
        copts = COPTS,
        deps = [":session"],
    )
    for name, more in PROGRAMS.items()
]

weir_binary(
    name = "cl_dlopen",
    srcs = ["programs/cl_dlopen.cc"],
    deps = ["//interposer/opencl:api"],
)

weir_shared_library(
    name = "libmock-icd.so",
    srcs = [
        "programs/mock_device.cc",
        "programs/mock_device.h",
        "programs/mock_icd.cc",
        "programs/mock_icd.h",
    ],
    copts = ["-Wno-ignored-attributes"],
    exports = "programs/mock_icd.lds",
    deps = ["//interposer/opencl:api"],
)

# On a GPU machine the CUDA toolkit's loader comes first, and it ignores layers. The tests bring ocl-icd.
genrule(
    name = "ocl_icd",
    srcs = ["@libraries//:lib/libOpenCL.so"],
    outs = ["libOpenCL.so.1"],
    cmd = "cp $< $@",
)

install(
    name = "loader",
    files = {":ocl_icd": "opencl/loader"},
)

install(
    name = "programs",
    files = {
        ":" + name: "opencl"
        for name in PROGRAMS.keys() + [
            "cl_dlopen",
            "libmock-icd.so",
        ]
    },
    visibility = ["//tests:__pkg__"],
    deps = [":loader"],
)

load("//tools:rules.bzl", "weir_binary", "weir_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

weir_library(
    name = "driver",
    srcs = ["driver.cc"],
    hdrs = ["driver.h"],
    copts = ["-O1"],
    deps = ["//tests/cuda:tables"],
)

weir_library(
    name = "linked",
    srcs = [
        "linked.cc",
        "//tests/cuda/fake:libcuda.so.1",
    ],
    deps = [":driver"],
    alwayslink = True,
)

weir_library(
    name = "script",
    srcs = [
        "cuda_steps.cc",
        "script.cc",
    ],
    hdrs = ["script.h"],
    copts = ["-O1"],
    deps = [":driver"],
)

[weir_binary(
    name = name + suffix,
    srcs = [name + ".cc"],
    copts = ["-O1"],
    deps = [":script"] + linked,
) for name in [
    "copier",
    "tenant",
] for suffix, linked in [
    ("", []),
    (
        "-linked",
        [":linked"],
    ),
]]

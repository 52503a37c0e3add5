load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "hook",
    srcs = ["lookup.cc"],
    hdrs = [
        "hook.h",
        "lookup.h",
    ],
    deps = ["//interposer/base"],
)

weir_library(
    name = "dlsym",
    srcs = [
        "dlsym.cc",
        "variables.cc",
        "variables.h",
    ],
    deps = [":hook"],
    alwayslink = True,
)

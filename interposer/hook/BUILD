load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "guest",
    srcs = ["guest.cc"],
    hdrs = ["guest.h"],
    deps = ["//base:threads"],
)

weir_library(
    name = "hook",
    srcs = ["lookup.cc"],
    hdrs = [
        "hook.h",
        "lookup.h",
    ],
    deps = [":guest"],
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

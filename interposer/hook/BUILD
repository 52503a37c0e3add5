load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "guest",
    srcs = ["guest.cc"],
    hdrs = [
        "c_library.h",
        "guest.h",
    ],
    deps = ["//base:threads"],
)

weir_library(
    name = "hook",
    srcs = [
        "library.cc",
        "lookup.cc",
    ],
    hdrs = [
        "hook.h",
        "library.h",
        "lookup.h",
    ],
    deps = [":guest"],
)

weir_library(
    name = "c_library",
    srcs = ["c_library.cc"],
    deps = [":hook"],
    alwayslink = True,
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

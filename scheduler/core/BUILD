load("//tools:rules.bzl", "weir_library")

package(default_visibility = [
    "//scheduler:__subpackages__",
    "//tests:__subpackages__",
])

weir_library(
    name = "core",
    srcs = ["core.cc"],
    hdrs = [
        "core.h",
        "types.h",
    ],
    deps = ["//policies:terms"],
)

load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary", "weir_shared_library")

package(default_testonly = True)

weir_binary(
    name = "host",
    srcs = ["programs/host.cc"],
    copts = ["-O1"],
    deps = ["//tests/cuda/programs:script"],
)

weir_binary(
    name = "lookups",
    srcs = ["programs/lookups.cc"],
    copts = ["-O1"],
    deps = ["@cuda//:headers"],
)

weir_binary(
    name = "old_kernel",
    srcs = ["programs/old_kernel.cc"],
)

weir_shared_library(
    name = "plugin.so",
    srcs = ["programs/plugin.cc"],
    exports = "programs/nothing.lds",
    deps = [
        "//tests/cuda/programs:linked",
        "//tests/cuda/programs:script",
    ],
)

[weir_shared_library(
    name = name + ".so",
    srcs = ["programs/wrapper.cc"],
    deps = ["@cuda//:headers"],
) for name in [
    "first",
    "second",
]]

install(
    name = "programs",
    files = {name: "loading" for name in [
        ":first.so",
        ":host",
        ":lookups",
        ":old_kernel",
        ":plugin.so",
        ":second.so",
    ]},
    visibility = ["//tests:__pkg__"],
)

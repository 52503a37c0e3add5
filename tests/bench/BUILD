load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary")

filegroup(
    name = "package",
    srcs = glob(
        ["*.py"],
        exclude = ["test_*.py"],
    ),
)

install(
    name = "install",
    files = {
        ":package": "share/weir/bench",
        "weir-bench": "lib/weir",
    },
    visibility = ["//:__pkg__"],
)

weir_binary(
    name = "launch_cost",
    srcs = ["launch_cost.cc"],
    deps = ["@cuda//:headers"],
)

install(
    name = "programs",
    testonly = True,
    files = {":launch_cost": "bench"},
    visibility = ["//tests:__pkg__"],
)

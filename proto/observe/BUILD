load("//tools:rules.bzl", "weir_proto")

weir_proto(
    name = "observe",
    src = "observe.proto",
    visibility = ["//scheduler/observe:__pkg__"],
)

load("//tools:rules.bzl", "weir_proto")

weir_proto(
    name = "observe",
    src = "observe.proto",
    visibility = ["//:above_proto"],
)

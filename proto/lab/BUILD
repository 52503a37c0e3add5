load("//tools:rules.bzl", "weir_proto")

package(default_visibility = ["//:above_proto"])

weir_proto(
    name = "policy",
    src = "policy.proto",
)

weir_proto(
    name = "policy_service",
    src = "policy.proto",
    service = True,
    deps = [":policy"],
)

weir_proto(
    name = "record",
    src = "record.proto",
)

# The protocol, and modules that a script in the same folder can import.
genrule(
    name = "python_sources",
    srcs = ["policy.proto"],
    outs = [
        "policy_pb2.py",
        "policy_pb2_grpc.py",
    ],
    cmd = "$(location @protoc//:bin/protoc) -Iproto/lab --python_out=$(RULEDIR) --grpc_out=$(RULEDIR) " +
          "--plugin=protoc-gen-grpc=$(location @protoc//:bin/grpc_python_plugin) $<",
    tools = [
        "@protoc//:bin/grpc_python_plugin",
        "@protoc//:bin/protoc",
    ],
)

filegroup(
    name = "policy_kit",
    srcs = [
        "policy.proto",
        ":python_sources",
    ],
    visibility = ["//examples/policy:__pkg__"],
)

load("//tools:rules.bzl", "weir_proto")

package(default_visibility = [
    "//interposer/link:__pkg__",
    "//scheduler:__subpackages__",
    "//tests:__subpackages__",
])

weir_proto(
    name = "tenant",
    src = "tenant.proto",
)

weir_proto(
    name = "tenant_service",
    src = "tenant.proto",
    service = True,
    deps = [":tenant"],
)

weir_proto(
    name = "control",
    src = "control.proto",
    deps = [":tenant"],
)

weir_proto(
    name = "control_service",
    src = "control.proto",
    service = True,
    deps = [
        ":control",
        ":tenant_service",
    ],
)

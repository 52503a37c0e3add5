load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary")

weir_binary(
    name = "scripted_tenant",
    testonly = True,
    srcs = ["scripted_tenant.cc"],
    copts = ["-O1"],
    deps = [
        "//base:system",
        "//proto:json",
        "//proto:tenant_service",
    ],
)

install(
    name = "programs",
    testonly = True,
    files = {":scripted_tenant": "scheduler"},
    visibility = ["//tests:__pkg__"],
)

load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_shared_library")

weir_shared_library(
    name = "libnvidia-ml.so.1",
    testonly = True,
    srcs = ["fake_nvml.cc"],
)

install(
    name = "programs",
    testonly = True,
    files = {":libnvidia-ml.so.1": "observe"},
    visibility = ["//tests:__pkg__"],
)

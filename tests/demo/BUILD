load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_shared_library")

package(default_testonly = True)

weir_shared_library(
    name = "libcuda.so.1",
    srcs = ["broken_driver.cc"],
    deps = ["@cuda//:headers"],
)

install(
    name = "programs",
    files = {":libcuda.so.1": "broken-cuda"},
    visibility = ["//tests:__pkg__"],
)

load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "budget",
    srcs = ["budget.cc"],
    hdrs = ["budget.h"],
    deps = ["//base:threads"],
)

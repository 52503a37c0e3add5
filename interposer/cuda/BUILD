load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(name = "hooks")

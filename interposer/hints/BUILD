load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//interposer:__pkg__"])

weir_library(
    name = "hints",
    srcs = [
        "hints.cc",
        "weir.h",
    ],
    deps = ["//interposer/tenant"],
    alwayslink = True,
)

install(
    name = "install",
    files = {
        "python/pyproject.toml": "share/weir/python",
        "python/weir/__init__.py": "share/weir/python/weir",
        "python/weir/py.typed": "share/weir/python/weir",
        "weir.h": "include",
    },
)

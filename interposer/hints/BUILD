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

# The version is that in pyproject.toml. A fixed date makes the same bytes each time.
genrule(
    name = "wheel",
    srcs = [
        "python/pyproject.toml",
        "python/weir/__init__.py",
        "python/weir/py.typed",
    ],
    outs = ["weir_hints-0.2.0-py3-none-any.whl"],
    cmd = "SOURCE_DATE_EPOCH=315532800 $(location @toolchain//:bin/python) -I -m flit_core.wheel " +
          "--outdir $(RULEDIR) $$(dirname $(location python/pyproject.toml)) >/dev/null",
    tools = ["@toolchain//:bin/python"],
)

install(
    name = "install",
    files = {
        ":wheel": "share/weir/python",
        "python/pyproject.toml": "share/weir/python",
        "python/weir/__init__.py": "share/weir/python/weir",
        "python/weir/py.typed": "share/weir/python/weir",
        "weir.h": "include",
    },
)

load("//tools:rules.bzl", "weir_library", "weir_shared_library")

package(default_visibility = ["//interposer:__subpackages__"])

weir_library(
    name = "abi",
    hdrs = ["abi.h"],
    deps = ["//proto:messages"],
)

weir_shared_library(
    name = "libweir-link.so",
    srcs = [
        "isolation.cc",
        "link.cc",
    ],
    linkopts = [
        "-Wl,-z,nodelete",
        "-Wl,--wrap=getenv,--wrap=secure_getenv,--wrap=pthread_atfork",
        "-Wl,--wrap=__cxa_atexit,--wrap=__cxa_thread_atexit",
    ],
    exports = "exports.lds",
    deps = [
        ":abi",
        "//interposer/hook:guest",
        "//proto:codec",
        "//proto:tenant_service",
    ],
)

load("//tools:install.bzl", "install")

exports_files([".clang-tidy"])

install(
    name = "dist",
    deps = [
        "//interposer:install",
        "//scheduler:install",
        "//scheduler/demo:install",
        "//scheduler/doctor:install",
    ],
)

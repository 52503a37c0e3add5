load("//tools:install.bzl", "install")

exports_files([".clang-tidy"])

install(
    name = "dist",
    deps = [
        "//deploy:install",
        "//deploy/monitoring:install",
        "//interposer:install",
        "//scheduler:install",
        "//scheduler/demo:install",
        "//scheduler/doctor:install",
        "//scheduler/profile:install",
        "//scheduler/sim:install",
        "//tests/bench:install",
    ],
)

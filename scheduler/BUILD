load("//tools:install.bzl", "install")

install(
    name = "install",
    files = {
        "//scheduler/cli:weir": "bin",
        "//scheduler/config:weir.toml": "share/weir",
    },
    visibility = ["//:__pkg__"],
)

load("//tools:install.bzl", "install")

install(
    name = "install",
    files = {"//scheduler/cli:weir": "bin"},
    visibility = ["//:__pkg__"],
)

load("//tools:install.bzl", "install")

filegroup(
    name = "scenarios",
    srcs = glob(["*.toml"]),
)

install(
    name = "install",
    files = {":scenarios": "share/weir/scenarios"},
    visibility = ["//:__pkg__"],
)

load("//tools:install.bzl", "install")

install(
    name = "install",
    visibility = ["//:__pkg__"],
)

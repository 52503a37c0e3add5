load("//tools:install.bzl", "install")

install(
    name = "programs",
    visibility = ["//tests:__pkg__"],
)

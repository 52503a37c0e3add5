load("//tools:install.bzl", "install")

install(
    name = "programs",
    testonly = True,
    visibility = ["//tests:__pkg__"],
)

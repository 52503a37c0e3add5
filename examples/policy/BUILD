load("//tools:install.bzl", "install")

install(
    name = "install",
    files = {
        "shortest_first.py": "share/weir/policy",
        "//proto/lab:policy_kit": "share/weir/policy",
    },
    visibility = ["//:__pkg__"],
)

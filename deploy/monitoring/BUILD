load("//tools:install.bzl", "install")

install(
    name = "install",
    files = {
        "alerts.yml": "share/weir/monitoring",
        "dashboard.json": "share/weir/monitoring",
    },
    visibility = ["//:__pkg__"],
)

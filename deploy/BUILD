load("//tools:install.bzl", "install")

# What `./dev package` adds to these is in package.sh.
install(
    name = "install",
    files = {
        "containers/cdi.json": "share/weir",
        "containers/ld.so.preload": "lib/weir",
        "slurm/slurm-task-prolog": "lib/weir",
        "systemd/sysusers/weir.conf": "lib/sysusers.d",
        "systemd/tmpfiles/weir.conf": "lib/tmpfiles.d",
        "systemd/weir.service": "lib/systemd/system",
    },
    visibility = ["//:__pkg__"],
)

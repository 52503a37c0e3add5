load("//tools:rules.bzl", "weir_library")

package(default_visibility = ["//lab:__subpackages__"])

weir_library(
    name = "commands",
    hdrs = ["commands.h"],
    deps = ["//base:command_line"],
)

weir_library(
    name = "lab",
    visibility = ["//:__pkg__"],
    deps = [
        ":commands",
        "//lab/bench:command",
        "//lab/record:command",
        "//lab/sim:command",
    ],
)

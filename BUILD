load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_binary")

exports_files([".clang-tidy"])

# Who may depend on each layer. Arrows point one way:
#
#   base <- proto, policies <- scheduler, interposer <- cli, lab <- main.cc
#
# A package's default visibility is one of these groups, or narrower.
package_group(
    name = "above_base",
    includes = [":above_proto"],
    packages = [
        "//policies/...",
        "//proto/...",
    ],
)

package_group(
    name = "above_proto",
    includes = [":above_scheduler"],
    packages = [
        "//examples/...",
        "//interposer/...",
        "//scheduler/...",
    ],
)

package_group(
    name = "above_scheduler",
    packages = [
        "//cli/...",
        "//lab/...",
        "//tests/...",
    ],
)

weir_binary(
    name = "weir",
    srcs = ["main.cc"],
    deps = [
        "//cli",
        "//lab",
    ],
)

install(
    name = "dist",
    files = {":weir": "bin"},
    deps = [
        "//cli/sandbox/workload:install",
        "//deploy:install",
        "//deploy/monitoring:install",
        "//examples/policy:install",
        "//examples/scenarios:install",
        "//interposer:install",
        "//lab/bench:install",
        "//scheduler:install",
    ],
)

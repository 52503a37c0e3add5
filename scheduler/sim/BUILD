load("//tools:install.bzl", "install")
load("//tools:rules.bzl", "weir_library", "weir_test")

# For code that is not hot, where optimizing is most of the build time.
_QUICK = ["-O1"]

weir_library(
    name = "model",
    srcs = [
        "device.cc",
        "device.h",
        "figures.cc",
        "program.cc",
        "simulation.cc",
        "tenant.cc",
        "tenant.h",
    ],
    hdrs = [
        "agenda.h",
        "figures.h",
        "outcome.h",
        "program.h",
        "scenario.h",
        "simulation.h",
    ],
    deps = [
        "//interposer/tenant:activity",
        "//scheduler/base:status",
        "//scheduler/core",
    ],
)

weir_library(
    name = "document",
    srcs = ["document.cc"],
    hdrs = ["document.h"],
    copts = _QUICK,
    deps = ["//third_party:absl"],
)

weir_library(
    name = "scenario",
    srcs = ["scenario.cc"],
    copts = _QUICK,
    deps = [
        ":document",
        ":model",
        "//scheduler/base:claim",
        "//scheduler/base:system",
    ],
)

weir_library(
    name = "report",
    srcs = [
        "report_json.cc",
        "report_page.cc",
        "report_text.cc",
    ],
    hdrs = ["report.h"],
    copts = _QUICK,
    deps = [
        ":model",
        "//scheduler/base:text",
    ],
)

weir_library(
    name = "recording",
    srcs = ["recording.cc"],
    hdrs = ["recording.h"],
    copts = _QUICK,
    deps = [
        ":model",
        "//proto/lab:record",
        "//scheduler/base:text",
    ],
)

weir_library(
    name = "command",
    srcs = [
        "output.h",
        "record_command.cc",
        "sim_command.cc",
    ],
    copts = _QUICK,
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        ":recording",
        ":report",
        ":scenario",
        "//scheduler/cli:client",
        "//scheduler/cli:command_line",
        "//scheduler/external:process",
        "//scheduler/external:services",
    ],
    alwayslink = True,
)

weir_test(
    name = "simulation_test",
    size = "medium",
    srcs = ["simulation_test.cc"],
    deps = [
        ":recording",
        ":scenario",
    ],
)

install(
    name = "install",
    visibility = ["//:__pkg__"],
    deps = [
        "//examples/policy:install",
        "//examples/scenarios:install",
    ],
)

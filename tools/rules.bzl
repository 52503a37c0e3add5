"""The rules that weir's BUILD files use."""

_WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]

def weir_library(name, copts = [], **kwargs):
    native.cc_library(name = name, copts = _WARNINGS + copts, linkstatic = True, **kwargs)

def weir_binary(name, copts = [], deps = [], **kwargs):
    native.cc_binary(name = name, copts = _WARNINGS + copts, deps = deps + ["//third_party:glibc"], **kwargs)

def weir_shared_library(name, exports = None, linkopts = [], deps = [], **kwargs):
    """A shared object that carries its dependencies, and exports only what `exports` lists.

    Args:
      name: the file's name.
      exports: a linker version script.
      linkopts: as for cc_binary.
      deps: as for cc_binary.
      **kwargs: as for cc_binary.
    """
    linkopts = linkopts + ["-Wl,--as-needed", "-Wl,-z,defs", "-Wl,--exclude-libs,ALL", "-Wl,-soname," + name]
    if exports:
        linkopts = linkopts + ["-Wl,--version-script=$(location %s)" % exports]
        deps = deps + [exports]
    weir_binary(name = name, linkshared = True, linkopts = linkopts, deps = deps, **kwargs)

def weir_test(name, deps = [], copts = [], size = "small", **kwargs):
    """A GoogleTest program. Its own file is not optimized, since that is most of its build time."""
    native.cc_test(
        name = name,
        size = size,
        copts = _WARNINGS + ["-O0", "-U_FORTIFY_SOURCE"] + copts,
        deps = deps + ["//third_party:glibc", "//third_party:gtest_main"],
        **kwargs
    )

def weir_proto(name, src, service = False, deps = [], **kwargs):
    """The C++ library of one .proto file's messages or, with `service`, of its gRPC stubs.

    Args:
      name: the library's name.
      src: the .proto file.
      service: whether to generate the stubs, which then depend on the messages through `deps`.
      deps: libraries of this kind.
      **kwargs: as for cc_library.
    """
    stem = src.replace(".proto", ".grpc.pb" if service else ".pb")
    out = "--plugin=protoc-gen-grpc=$(location @protoc//:bin/grpc_cpp_plugin) --grpc_out" if service else "--cpp_out"
    native.genrule(
        name = name + "_sources",
        srcs = native.glob(["*.proto"]),
        outs = [stem + ".cc", stem + ".h"],
        cmd = "$(location @protoc//:bin/protoc) -I. %s=$(GENDIR) $(location %s)" % (out, src),
        tools = ["@protoc//:bin/grpc_cpp_plugin", "@protoc//:bin/protoc"],
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".cc"],
        hdrs = [stem + ".h"],
        copts = ["-O1"],
        linkstatic = True,
        deps = deps + ["//third_party:grpc" if service else "//third_party:protobuf"],
        **kwargs
    )

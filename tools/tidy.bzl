"""Runs clang-tidy as a build action, so that only what changed is linted again."""

load("@toolchain//:folders.bzl", "WEIR_LIBRARIES", "WEIR_TOOLCHAIN")

# Clang reads the headers that GCC does.
_FLAGS = [
    "--target=x86_64-conda-linux-gnu",
    "--gcc-toolchain=" + WEIR_TOOLCHAIN,
    "--sysroot=" + WEIR_TOOLCHAIN + "/x86_64-conda-linux-gnu/sysroot",
    "-isystem" + WEIR_LIBRARIES + "/include",
    "-includethird_party/glibc.h",
    "-Wthread-safety",
]

def _tidy_impl(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.files, "srcs"):
        return []
    context = target[CcInfo].compilation_context
    flags = _FLAGS + ["-D" + define for define in context.defines.to_list() + getattr(ctx.rule.attr, "local_defines", [])]
    flags += ["-iquote" + folder for folder in context.quote_includes.to_list()]
    flags += ["-isystem" + folder for folder in context.system_includes.to_list()]
    stamps = []
    for source in ctx.rule.files.srcs:
        if not source.is_source or source.extension not in ["c", "cc"]:
            continue
        stamp = ctx.actions.declare_file("%s.%s.tidy" % (ctx.label.name, source.basename))
        ctx.actions.run_shell(
            inputs = depset(ctx.rule.files.srcs + ctx.files._inputs, transitive = [context.headers]),
            tools = [ctx.file._tidy],
            outputs = [stamp],
            arguments = [stamp.path, ctx.file._tidy.path, "--quiet", "--config-file=.clang-tidy", source.path, "--"] +
                        ["-std=c++20" if source.extension == "cc" else "-std=gnu11"] + flags,
            command = 'stamp=$1; shift; "$@" >"$stamp" 2>&1 || { cat "$stamp"; exit 1; }',
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

tidy = aspect(
    implementation = _tidy_impl,
    attrs = {
        "_inputs": attr.label_list(default = ["//:.clang-tidy", "//third_party:glibc.h"], allow_files = True),
        "_tidy": attr.label(default = "@lint//:bin/clang-tidy", allow_single_file = True),
    },
)

"""Lays built files out as a tree. Each folder says where its own files go."""

InstallInfo = provider("Files to install.", fields = {"entries": "depset of (file, folder)"})

def _install_impl(ctx):
    own = [(file, folder) for target, folder in ctx.attr.files.items() for file in target.files.to_list()]
    entries = depset(own, transitive = [dep[InstallInfo].entries for dep in ctx.attr.deps])
    listing = ctx.actions.declare_file(ctx.label.name + ".list")
    ctx.actions.write(listing, "".join(["%s %s\n" % (file.path, folder) for file, folder in entries.to_list()]))
    files = [file for file, _ in entries.to_list()]
    return [InstallInfo(entries = entries), DefaultInfo(files = depset([listing] + files))]

install = rule(
    doc = "Builds the files, and writes NAME.list: a line `path folder` for each, which ./dev copies from.",
    implementation = _install_impl,
    attrs = {
        "deps": attr.label_list(providers = [InstallInfo]),
        "files": attr.label_keyed_string_dict(allow_files = True, doc = "Target to folder."),
    },
)

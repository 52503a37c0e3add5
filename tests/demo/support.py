"""Runs `weir demo` and `weir doctor`, in whole trees and in broken ones."""

import contextlib
import os
import pty
import shutil
import subprocess
from pathlib import Path

from tests.support import PROGRAMS, WEIR, libraries_from
from tests.support.node import Node

DIST = WEIR.parents[1]
BROKEN_CUDA = libraries_from(PROGRAMS / "broken-cuda")
FAKE_CUDA = libraries_from(PROGRAMS / "fake-cuda") | {"FAKE_CUDA_DEVICES": "1"}
# PoCL then builds the kernel without its loop.
MISCOMPILED = {"POCL_EXTRA_BUILD_FLAGS": "-Dfor=if(0)for"}


def use_vendors(node: Node, **libraries: str) -> None:
    """Makes the OpenCL loader see just these drivers."""
    folder = node.folder / "icd"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, library in libraries.items():
        (folder / f"{name}.icd").write_text(library + "\n")
    node.env["OCL_ICD_VENDORS"] = str(folder)


def use_nvidia_opencl(node: Node) -> None:
    """Through the ocl-icd loader, which the CUDA toolkit's would shadow."""
    use_vendors(node, nvidia="libnvidia-opencl.so.1")
    node.env |= libraries_from(PROGRAMS / "opencl/loader")


def copy_tree(node: Node) -> Path:
    """A tree that a test may break."""
    return shutil.copytree(DIST, node.folder / "tree")


def wrap(file: Path, script: str) -> None:
    """Puts shell commands before a program of a copied tree. They have it in $real."""
    file.rename(f"{file}.real")
    file.write_text(f'#!/bin/sh\nreal="$0.real"\n{script}\nexec "$real" "$@"\n')
    file.chmod(0o755)


def on_terminal(node: Node, *words: str, env: dict[str, str]) -> str:
    """Everything that `weir WORDS...` writes to a terminal."""
    ours, theirs = pty.openpty()
    variables = node.env | {"TERM": "xterm", "NO_COLOR": ""} | env
    with subprocess.Popen([WEIR, *words], stdout=theirs, stderr=theirs, env=variables):
        os.close(theirs)
        output = b""
        # A terminal that has been closed reads as an error.
        with contextlib.suppress(OSError):
            while block := os.read(ours, 4096):
                output += block
    os.close(ours)
    return output.decode()


def processes_using(scratch: Path) -> dict[int, str]:
    """The command line of each live process whose TMPDIR this is."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"TMPDIR={scratch}".encode() in (entry / "environ").read_bytes().split(b"\0"):
                found[int(entry.name)] = (entry / "cmdline").read_text().replace("\0", " ")
    return found

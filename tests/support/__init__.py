"""What the end-to-end tests share. They run the shipped tree in dist/, as a user would."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# `./dev sanitize` builds both trees again, elsewhere.
BUILT = ROOT / os.environ.get("WEIR_BUILT", "")
WEIR = BUILT / "dist/bin/weir"
INTERPOSER = BUILT / "dist/lib/weir/libweir.so"
PROGRAMS = BUILT / "build/tests"

# The C library's own files. Since glibc 2.34, three of them are empty.
GLIBC = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
}


def libraries_from(folder: Path) -> dict[str, str]:
    """Puts a folder first on the library path, on which ./dev has put the OpenCL loader."""
    folders = [str(folder), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}

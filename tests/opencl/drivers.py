"""The OpenCL drivers that the tests run on, each as the environment that selects it."""

import os
from pathlib import Path

from tests.support import PROGRAMS
from tests.support.node import Node
from tests.support.process import Process

BIN = PROGRAMS / "opencl"
TENANT = BIN / "cl_tenant"

# Without specialization PoCL compiles a kernel once, whatever its work-group size.
_POCL = {"POCL_WORK_GROUP_SPECIALIZATION": "0", "POCL_MAX_PTHREAD_COUNT": "2"}


def vendors(folder: Path, *libraries: str | Path) -> dict[str, str]:
    """Makes the loader see just these drivers."""
    folder = folder / "vendors"
    folder.mkdir(exist_ok=True)
    for index, library in enumerate(libraries):
        (folder / f"{index}.icd").write_text(f"{library}\n")
    return {"OCL_ICD_VENDORS": str(folder)}


def pocl_library(version: str) -> str | None:
    """`system` is the distribution's PoCL. `7` is conda-forge's, which may be missing."""
    root = "/" if version == "system" else os.environ.get("WEIR_POCL7")
    return (Path(root) / "etc/OpenCL/vendors/pocl.icd").read_text().strip() if root else None


def pocl(folder: Path, *libraries: str) -> dict[str, str]:
    return _POCL | vendors(folder, *libraries)


def nvidia(folder: Path) -> dict[str, str]:
    return vendors(folder, "libnvidia-opencl.so.1")


def ready(process: Process) -> Process:
    assert process.read() == "ready"
    return process


def start_rival(node: Node, device: int = 0) -> Process:
    """A realtime tenant that has every other one held and released about every 10 ms."""
    rival = ready(node.run(TENANT, device, terms=["--class", "realtime"]))
    assert rival.ask("pulse") == "ok"
    node.tenant(rival, state="running")
    return rival

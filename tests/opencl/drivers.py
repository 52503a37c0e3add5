"""The OpenCL drivers that the tests run on, each as the environment that selects it."""

import os
import time
from pathlib import Path

from tests.support import PROGRAMS, libraries_from
from tests.support.node import Node
from tests.support.process import PATIENCE, Process, eventually

BIN = PROGRAMS / "opencl"
TENANT = BIN / "cl_tenant"
MOCK = BIN / "libmock-icd.so"

TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}

# Without specialization PoCL compiles a kernel once, whatever its work-group size.
_POCL = {"POCL_WORK_GROUP_SPECIALIZATION": "0", "POCL_MAX_PTHREAD_COUNT": "2"}


def vendors(folder: Path, *libraries: str | Path) -> dict[str, str]:
    """Makes the loader see just these drivers."""
    folder = folder / "vendors"
    folder.mkdir(exist_ok=True)
    for index, library in enumerate(libraries):
        (folder / f"{index}.icd").write_text(f"{library}\n")
    return {"OCL_ICD_VENDORS": str(folder)}


def pocl_library(version: str = "3") -> str:
    """The driver of PoCL 3 or 7, which ./dev installs."""
    return (
        Path(os.environ[f"WEIR_POCL{version}"], "etc/OpenCL/vendors/pocl.icd").read_text().strip()
    )


def pocl(folder: Path, *libraries: str | Path) -> dict[str, str]:
    return _POCL | vendors(folder, *libraries)


def nvidia(folder: Path) -> dict[str, str]:
    return vendors(folder, "libnvidia-opencl.so.1") | libraries_from(BIN / "loader")


def ready(process: Process) -> Process:
    assert process.read() == "ready"
    return process


def start_rival(node: Node, device: int = 0) -> Process:
    """A realtime tenant that has every other one held and released about every 10 ms."""
    rival = ready(node.run(TENANT, device, terms=["--class", "realtime"]))
    assert rival.ask("pulse") == "ok"
    node.tenant(rival, state="running")
    return rival


def converse(program: Process, holder: Node | None = None, timeout: float = PATIENCE) -> list[str]:
    """Returns what the program prints up to `end`, and answers its `?` lines.

    With `holder`, the program is held where it asks to be, and must start nothing meanwhile.
    """
    lines = []
    while (line := program.read(timeout)) != "end":
        if not line.startswith("? "):
            lines.append(line)
            continue
        if holder is not None:
            obey(holder, program, *line.split()[1:])
        program.send("")
    return lines


def obey(node: Node, program: Process, verb: str, started: str = "0", watched: str = "1") -> None:
    if verb == "wait":
        time.sleep(0.05)
        return
    assert int(watched) > 0
    assert int(started) == 0, f"{started} of {watched} commands started while it was held"
    node.tenant(program)
    node.weir(verb, program.pid)


def assert_counted(node: Node, program: Process, line: str) -> None:
    """`line` is the program's own count of its launches."""
    word, known = line.split()
    assert word == "launches"
    eventually(
        lambda: sum(tenant["launches"] for tenant in node.tenants(program)) >= int(known),
        f"weir to count {known} launches",
        timeout=20,
    )
    assert sum(tenant["launches"] for tenant in node.tenants(program)) == int(known)

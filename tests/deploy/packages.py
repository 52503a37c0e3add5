"""Builds the packages, and fetches what the slow tests run them on."""

import os
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from tests.support import ROOT

RPM = Path(os.environ.get("WEIR_RPM", "/usr"), "bin/rpm")


def files(root: Path) -> set[str]:
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def output(*command: str | Path, status: int = 0, timeout: float = 170, **how: Any) -> str:
    """Runs a command that must end with `status`. For a failure it returns stderr."""
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, check=False, **how
    )
    assert done.returncode == status, f"{command}: {done.returncode}: {done.stdout}{done.stderr}"
    return str(done.stderr if status else done.stdout)


class Packages(NamedTuple):
    deb: Path
    rpm: Path
    tarball: Path
    wheel: Path


def build(folder: Path, revision: int = 1) -> Packages:
    output(ROOT / "deploy/package.sh", folder, env=os.environ | {"WEIR_REVISION": str(revision)})
    return Packages(*(next(folder.glob(f"*.{end}")) for end in ("deb", "rpm", "tar.gz", "whl")))


def provide(what: str) -> Path:
    return Path(output(ROOT / "tests/deploy/provide.sh", what, timeout=1200).strip())

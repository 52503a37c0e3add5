"""Running the simulator."""

import json
import subprocess
from pathlib import Path
from typing import Any

from tests.support import ROOT, WEIR

SCENARIOS = ROOT / "dist/share/weir/scenarios"


def sim(*words: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([WEIR, "sim", *words], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done


def simulate(*words: str | Path) -> Any:
    return json.loads(sim(*words, "--json").stdout)["runs"]


def by_name(run: Any) -> dict[str, Any]:
    return {tenant["name"]: tenant for tenant in run["tenants"]}

"""Prints the simulator's predictions beside the figures that `weir bench --json FILE` measured.

python3 -m tests.lab.predict docs/results.json
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

from tests.support import WEIR

TOLERANCE = 0.15

# The benchmark's workloads as each runs alone on an H100. Nothing here depends on its neighbour.
WORKLOADS = {
    "graph": 'kernel = "1.49ms"\ngap = "1ms"\nrandom_gap = "4ms"',
    "bert": 'kernel = "33.6us"\nkernels = 240\ngap = "1ms"\nrandom_gap = "15ms"',
    "train": 'kernel = "71us"\nkernels = 915\nspread = "100%"',
    "gemm": 'kernel = "12.65ms"\nkernels = 4\nclock = "78%"',
}
PAIRS = [(server, worker) for server in ("graph", "bert") for worker in ("train", "gemm")]
POLICIES = {"driver": "none", "weir": "priority"}


@dataclass(frozen=True)
class Row:
    pair: str
    mode: str
    figure: str
    predicted: float
    measured: float

    @property
    def error(self) -> float:
        return self.predicted / self.measured - 1


def simulate(server: str, worker: str, policy: str, seconds: int) -> Any:
    """Returns the two tenants' figures."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        file.write(
            f'duration = "{seconds}s"\n'
            f'[[tenant]]\nclass = "realtime"\n{WORKLOADS[server]}\n'
            f'[[tenant]]\nclass = "background"\n{WORKLOADS[worker]}\n'
        )
        file.flush()
        output = subprocess.check_output(
            [str(WEIR), "sim", file.name, "--policy", policy, "--json"]
        )
    return json.loads(output)["runs"][0]["tenants"]


def compare(results: Any, seconds: int) -> tuple[list[Row], float]:
    """Returns a row for each figure of the pairs in `results`, and the slowest run's time."""
    rows = []
    slowest = 0.0
    for measured in results["rows"]:
        case, mode = tuple(measured["case"]), measured["mode"]
        if measured["suite"] != "pairs" or case not in PAIRS or mode not in POLICIES:
            continue
        began = time.monotonic()
        server, worker = simulate(case[0], case[1], POLICIES[mode], seconds)
        slowest = max(slowest, time.monotonic() - began)
        pair = " + ".join(case)
        rows += [
            Row(pair, mode, "p50", server["p50_ratio"], measured["servers"][0]["p50_ratio"]),
            Row(pair, mode, "throughput", worker["throughput_ratio"], measured["throughput"]),
        ]
    return rows, slowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=argparse.FileType())
    rows, slowest = compare(json.load(parser.parse_args().results), seconds=60)
    if not rows:
        sys.exit("the file has no figures of the graph and bert pairs: run weir bench pairs")
    print("| pair | sharing | over alone | predicted | measured | error |")
    print("| --- | --- | --- | --- | --- | --- |")
    for row in rows:
        figures = f"{row.predicted:.2f} | {row.measured:.2f} | {row.error:+.0%}"
        print(f"| {row.pair} | {row.mode} | {row.figure} | {figures} |")
    print(f"\nThe slowest simulated minute took {slowest:.2f} s.")
    if any(abs(row.error) > TOLERANCE for row in rows):
        sys.exit(f"a prediction is off by more than {TOLERANCE:.0%}")


if __name__ == "__main__":
    main()

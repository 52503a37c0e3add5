"""Reads what programs/recorder.cc wrote."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

# CUPTI converts the device's times to the wall clock, with an error well below this.
CLOCK_ERROR_NS = 10_000_000

MOVES = re.compile("Memcpy|Memset")


class Work(NamedTuple):
    kind: str
    start_ns: int
    correlation: int
    name: str
    call: str


class Records:
    def __init__(self, path: Path) -> None:
        rows = [line.split("\t") for line in path.read_text(errors="replace").splitlines()]
        errors = [row[2:] for row in rows if row[0] == "error"]
        assert not errors, f"CUPTI failed: {errors}"
        calls: dict[str, str] = {}
        # A runtime call shares its number with the driver calls inside it, weir's own included.
        for kind, _, correlation, name in rows:
            if kind == "call" and not re.search("Launch|Memcpy|Memset", calls.get(correlation, "")):
                calls[correlation] = name
        work = [
            Work(kind, int(start), int(correlation), name, calls.get(correlation, "no call"))
            for kind, start, correlation, name in rows
            if kind != "call"
        ]
        # The driver does some copies and memsets with kernels of its own. weir counts the call as
        # a command, and not as a launch.
        self.moves = [item for item in work if MOVES.search(item.call)]
        self.kernels = [w for w in work if w.kind == "kernel" and not MOVES.search(w.call)]
        # Records of a graph's nodes, where there are any, share the number of its launch.
        self.graphs = list({w.correlation: w for w in work if w.kind == "graph"}.values())

    @property
    def launches(self) -> int:
        return len(self.kernels) + len(self.graphs)

    def by_call(self) -> Counter[str]:
        return Counter(item.call for item in self.kernels + self.graphs)

    def started_within(self, windows: list[tuple[int, int]]) -> list[str]:
        return [
            f"{item.name[:60]} ({item.call}) at {(item.start_ns - start) / 1e6:.1f} ms"
            f" of {(end - start) / 1e6:.1f}"
            for item in self.kernels + self.graphs + self.moves
            for start, end in windows
            if start + CLOCK_ERROR_NS < item.start_ns < end - CLOCK_ERROR_NS
        ]

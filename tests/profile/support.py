"""Runs a program under `weir profile`, and reads what that wrote."""

import csv
import itertools
from pathlib import Path

from tests.support import PROGRAMS, WEIR
from tests.support.node import Env, Node
from tests.support.process import Command

CU_KERNELS = PROGRAMS / "profile/cu_kernels"
CL_KERNELS = PROGRAMS / "profile/cl_kernels"

Row = dict[str, str]
_serial = itertools.count()


class Profile:
    """A running `weir profile --csv`."""

    def __init__(
        self, node: Node, *command: str | Path | int, options: Command = (), env: Env = None
    ) -> None:
        self.csv = node.folder / f"kernels-{next(_serial)}.csv"
        self.process = node.start(
            WEIR, "profile", "--csv", self.csv, *options, "--", *command, env=env
        )
        self.output: list[str] = []

    def finish(self, status: int = 0) -> list[Row]:
        self.output = self.process.finish(status)
        assert "fake CUDA:" not in self.process.stderr
        return self.rows()

    def rows(self) -> list[Row]:
        """Each process's rows, in the order of its launches."""
        with self.csv.open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file, strict=True))
        return sorted(rows, key=lambda row: (int(row["pid"]), int(row["sequence"])))


def column(rows: list[Row], name: str) -> list[str]:
    return [row[name] for row in rows]


def sizes(row: Row) -> tuple[str, str]:
    """The grid and the group, as in `4x3x2`."""
    grid, group = ("x".join(row[f"{part}_{axis}"] for axis in "xyz") for part in ("grid", "group"))
    return grid, group


def micros(row: Row) -> float:
    return float(row["device_time_us"])

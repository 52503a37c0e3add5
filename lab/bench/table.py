"""The benchmark's results as a Markdown table."""

from collections.abc import Iterator, Sequence
from typing import Any

HEADINGS = [
    *("suite", "case", "mode", "requests", "p50", "p99", "p99 by round", "p99 ms (alone)"),
    *("throughput", "harvest", "notes"),
]


def cells(row: Any) -> Iterator[list[str]]:
    """A line for each latency that the case has. Ratios are over the same workload alone."""
    notes = []
    if "same_results" in row:
        notes.append("same results" if row["same_results"] else "RESULTS DIFFER")
        for server in row["servers"]:
            notes.append("paired p50 {:.3f} ({:.3f}-{:.3f})".format(*server["p50_ratio_paired"]))
    if "device_time" in row:
        notes.append(f"device time {row['device_time']:.3f}")
    if "clock_mhz" in row:
        notes.append(f"{row['clock_mhz']:.0f} MHz")
    for when, ratio in row.get("p99_ratio_when", {}).items():
        notes.append(f"{when} p99 {ratio:.2f}")
    if row["scheduler_cpu"]:
        notes.append("CPU " + "/".join(f"{share:.1%}" for share in row["scheduler_cpu"]))
    lead = [row["suite"], " + ".join(row["case"]), row["mode"]]
    tail = [
        " + ".join(f"{worker['ratio']:.3f}" for worker in row["workers"]),
        f"{row['harvest']:.2f}" if row["harvest"] is not None else "",
        ", ".join(notes),
    ]
    if not row["servers"]:
        yield [*lead, "", "", "", "", "", *tail]
    for server in row["servers"]:
        rounds = server["p99_ratio_by_round"]
        yield [
            *lead,
            str(server["count"]) + ("" if server["part"] == "request" else f" {server['part']}"),
            f"{server['p50_ratio']:.3f}",
            f"{server['p99_ratio']:.2f}",
            f"{min(rounds):.2f}-{max(rounds):.2f}",
            f"{server['p99_ms']:.2f} ({server['p99_alone_ms']:.2f})",
            *tail,
        ]
        lead = tail = ["", "", ""]


def table(rows: Sequence[Any]) -> str:
    lines = [HEADINGS, *(line for row in rows for line in cells(row))]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)

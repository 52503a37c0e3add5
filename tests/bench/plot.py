"""Draws each foreground's latency against its background's throughput.

Also redraws saved results: python3 -m bench.plot RESULTS.json PICTURE.svg
"""

import json
import sys
from pathlib import Path
from typing import Any


def plot(results: Any, file: Path) -> None:
    # Only --plot needs matplotlib.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rows = [row for row in results["rows"] if row["harvest"] is not None]
    rows = [row for row in rows if row["suite"] != "equals"]
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for mode in dict.fromkeys(row["mode"] for row in rows):
        own = [row for row in rows if row["mode"] == mode]
        points = [(row["throughput"], row["servers"][0]["p99_ratio"]) for row in own]
        axes.scatter(*zip(*points, strict=True), label=mode, zorder=3)
        for row, point in zip(own, points, strict=True):
            label = "+".join(row["case"])
            axes.annotate(label, point, xytext=(4, 3), textcoords="offset points", fontsize=6)
    axes.axhline(1, color="gray", linewidth=0.8)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("background throughput over its own alone (higher is better)")
    axes.set_ylabel("foreground p99 over its p99 alone (lower is better)")
    axes.set_title(results["machine"]["device"])
    axes.grid(alpha=0.3)
    axes.legend()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file)


if __name__ == "__main__":
    plot(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))

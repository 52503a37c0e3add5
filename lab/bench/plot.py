"""Draws each case's foreground latency against its background's throughput.

Also redraws saved results: python3 -m lab.bench.plot RESULTS.json PICTURE.svg
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

COLUMNS = 4
MARKERS = "os^Dv"


def draw_case(axes: Any, rows: list[Any], modes: list[str]) -> None:
    for row in rows:
        point = (row["throughput"], row["servers"][0]["p99_ratio"])
        index = modes.index(row["mode"])
        look = {"color": f"C{index}", "marker": MARKERS[index % len(MARKERS)]}
        axes.scatter(*point, label=row["mode"], zorder=3, **look)
    axes.set_title(f"{rows[0]['suite']}: {' + '.join(rows[0]['case'])}", fontsize=7)
    axes.axhline(1, color="gray", linewidth=0.8)
    axes.set_yscale("log", base=2)
    axes.set_ylim(0.7, max(8, *(1.6 * row["servers"][0]["p99_ratio"] for row in rows)))
    axes.set_xlim(0, 1.05)
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.grid(alpha=0.3)


def plot(results: Any, file: Path) -> None:
    # Only --plot needs matplotlib.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    cases: dict[tuple[str, ...], list[Any]] = {}
    for row in results["rows"]:
        if row["harvest"] is not None and row["suite"] != "equals":
            cases.setdefault((row["suite"], *row["case"]), []).append(row)
    modes = list(dict.fromkeys(["weir", *(row["mode"] for row in results["rows"])]))
    lines = math.ceil(len(cases) / COLUMNS)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "weir", "font.size": 8}):
        figure = Figure(figsize=(10, 0.8 + 2.1 * lines), layout="constrained")
        legend: dict[str, Any] = {}
        for place, rows in enumerate(cases.values(), 1):
            axes = figure.add_subplot(lines, COLUMNS, place)
            draw_case(axes, rows, modes)
            handles, labels = axes.get_legend_handles_labels()
            legend.update(zip(labels, handles, strict=True))
        figure.supxlabel("background throughput over its own alone (higher is better)")
        figure.supylabel("foreground p99 over its p99 alone (lower is better)")
        title = results["machine"]["device"]
        figure.legend(legend.values(), legend, title=title, loc="outside upper center", ncols=5)
        figure.savefig(file)


if __name__ == "__main__":
    plot(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))

"""`weir profile` against PyTorch's profiler, and weir inside NVIDIA's. -s shows the figures."""

import json
import shutil
import statistics
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.profile.support import CU_KERNELS, Profile, column, micros, sizes
from tests.support import WEIR

pytestmark = pytest.mark.gpu_only

MARK = "spin_kernel"


def between_marks(items, name_of, whose):
    marks = [index for index, item in enumerate(items) if MARK in name_of(item)]
    names = Counter(name_of(item)[:60] for item in items).most_common(8)
    assert len(marks) == 2, f"{whose} has {len(marks)} marks among {len(items)} kernels: {names}"
    return items[marks[0] + 1 : marks[1]]


def is_same_launch(row, event):
    """Demanglers spell lambdas differently, and the driver reserves 1 KiB of shared memory."""
    grid, block = ("x".join(map(str, event["args"][key])) for key in ("grid", "block"))
    return (
        row["name"].split("<")[0] == event["name"].split("<")[0]
        and sizes(row) == (grid, block)
        and abs(int(row["shared_bytes"]) - event["args"]["shared memory"]) in (0, 1024)
    )


def test_it_agrees_with_pytorchs_profiler(cuda):
    """Both profile the same run, which also shows that CUPTI is left free."""
    trace = cuda.node.folder / "trace.json"
    run = Profile(
        cuda.node, sys.executable, Path(__file__).parent / "programs/with_torch.py", trace
    )
    rows = run.finish()
    events = [e for e in json.loads(trace.read_text())["traceEvents"] if e.get("cat") == "kernel"]
    events.sort(key=lambda event: event["args"]["correlation"])
    theirs = between_marks(events, lambda event: event["name"], "PyTorch")
    ours = between_marks(rows, lambda row: row["name"], "weir")

    our_names, their_names = Counter(column(ours, "name")), Counter(e["name"] for e in theirs)
    print(f"\nkernels: weir {len(ours)}, PyTorch {len(theirs)}; {Counter(column(ours, 'timing'))}")
    differences = f"only weir: {our_names - their_names}; only PyTorch: {their_names - our_names}"
    assert len(ours) == len(theirs), differences

    pairs = list(zip(ours, theirs, strict=True))
    long = [(row, event) for row, event in pairs if event["dur"] > 100]
    assert all(row["device_time_us"] for row in ours), Counter(column(ours, "timing"))
    errors = [micros(row) / event["dur"] - 1 for row, event in long]
    excess = statistics.median(micros(row) - event["dur"] for row, event in pairs)
    print(
        f"over 100 us: {len(long)}; error median {statistics.median(errors):+.1%}, "
        f"least {min(errors):+.1%}, most {max(errors):+.1%}; median excess of all {excess:.1f} us"
    )
    wrong = [
        f"#{row['sequence']} {row['name'][:70]}: weir {micros(row):.1f} us ({row['timing']}), "
        f"PyTorch {event['dur']:.1f} us"
        for (row, event), error in zip(long, errors, strict=True)
        if abs(error) > 0.1
    ]
    assert not wrong, "upper_bound: the launch call outlasted the gate\n" + "\n".join(wrong[:20])
    assert len(long) >= 30

    unlike = [
        f"weir {row['name'][:70]} {sizes(row)} {row['shared_bytes']}, PyTorch {event}"
        for row, event in pairs
        if not is_same_launch(row, event)
    ]
    assert not unlike, "\n".join(unlike[:5])
    assert run.output == ["4"] and column(rows, "kind").count("replay") == 4


def test_ncu_works_on_a_scheduled_program(cuda, node):
    ncu = shutil.which("ncu") or pytest.skip("no ncu")
    run = node.start(
        *(ncu, "--clock-control", "none", "--target-processes", "all"),
        *("--metrics", "gpu__time_duration.sum"),
        *(WEIR, "run", "--", CU_KERNELS),
        "primary main 0; stream s; launch null a 2 100; launch s b 1 100; sync; stand",
    )
    lines = []
    while not lines or not lines[-1].isdigit():
        lines.append(run.read(timeout=30))
        if "LibraryNotLoaded" in lines[-1] or "ERR_NVGPUCTRPERM" in lines[-1]:
            pytest.skip(f"ncu cannot read counters here: {lines[-1]}")
        assert "==ERROR==" not in lines[-1], lines
    tenants = node.status()["tenants"]
    lines += run.finish(timeout=30)
    assert [tenant["pid"] for tenant in tenants] == [int(next(filter(str.isdigit, lines)))], lines
    assert sum("gpu__time_duration.sum" in line for line in lines) == 3, "\n".join(lines)

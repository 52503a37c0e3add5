"""The benchmark's arithmetic, and its harness with sleeps standing in for PyTorch."""

import json
import shutil
import signal
import sys
import time
from collections import Counter

import pytest

from lab.bench.figures import Run, Sample, figures, percentile, tails_by_handover
from tests.support import ROOT, WEIR
from tests.support.process import eventually

STAND_INS = {
    "torch.py": """
from types import SimpleNamespace
__version__ = "stand-in"
import os
streams = ["default"]
def set_stream(stream):
    streams.append(stream)
    with open(os.environ["LOGS"] + "/streams", "a") as log:
        print(os.environ.get("A"), file=log)
cuda = SimpleNamespace(
    get_device_name=lambda: "no device", Stream=object, set_stream=set_stream,
    current_stream=lambda: streams[-1], default_stream=lambda: streams[0],
)
def set_num_threads(count): pass
""",
    "bench/workloads.py": """
import os, time
from types import SimpleNamespace
Step = object
def make(name):
    def step():
        if name == "graph":
            with open(os.environ["LOGS"] + "/requests", "a") as log:
                print(os.getpid(), file=log)
        time.sleep(0.002)
        return SimpleNamespace(marks=[])
    return step
""",
    "torchvision.py": "",
    "nvidia-smi": "#!/bin/sh\necho 1.0\n",
}


def requests(latency, period, count=10):
    times = [[i * period, i * period + latency] for i in range(count)]
    return Sample("graph", 0, count * period, times)


def steps(period, seconds):
    return Sample("train", 0, seconds, [i * period - 0.03 for i in range(100)])


def test_percentiles_are_by_nearest_rank():
    values = list(range(1000, 0, -1))
    assert [percentile(values, rank) for rank in (50, 99, 100)] == [500, 990, 1000]
    assert percentile([7], 99) == 7


def test_harvest_is_throughput_over_the_free_share():
    alone = {"graph": [requests(0.02, 0.1)], "train": [steps(0.06, 1)]}
    row = figures([Run([requests(0.03, 0.1), steps(0.1, 1)], [])], alone)
    assert row["servers"][0]["p99_ratio"] == pytest.approx(1.5)
    assert row["throughput"] == pytest.approx(0.6)
    assert row["harvest"] == pytest.approx(0.6 / 0.8)


def test_the_paired_ratio_ignores_drift_and_a_few_slow_rounds():
    speeds = [0.01 + 0.0003 * turn for turn in range(30)]
    alone = {"graph": [requests(speed, 0.1) for speed in speeds]}
    slowed = [speed * (2 if turn < 5 else 1.01) for turn, speed in enumerate(speeds)]
    [server] = figures([Run([requests(speed, 0.1)], []) for speed in slowed], alone)["servers"]
    assert server["p50_ratio"] > 1.1
    assert server["p50_ratio_paired"] == pytest.approx([1.01] * 3)


def test_requests_just_after_another_servers_edge_are_told_apart():
    first = Sample("graph", 0, 9, [[0.5, 0.501], [1.001, 1.004], [1.5, 1.502], [2.001, 2.005]])
    second = Sample("graph", 0, 9, [[1, 2]])
    tails = tails_by_handover([Run([first, second], [])], alone_ms=2)
    assert tails == pytest.approx({"clear": 1, "handover": 2})


def test_a_generation_is_split_into_first_and_later_tokens():
    sample = Sample("llm_serve", 0, 9, [[1, 4, 5, 7], [8, 9, 10, 11]])
    assert sample.latencies() == {"first token": [3], "per token": [1, 2]}


@pytest.fixture
def bench(bare_node, tmp_path):
    shutil.copytree(ROOT / "dist/share/weir/bench", tmp_path / "bench")
    for name, text in STAND_INS.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    env = {"PYTHONPATH": str(tmp_path), "PATH": f"{tmp_path}:{bare_node.env['PATH']}"}
    env["LOGS"] = str(tmp_path)
    command = [sys.executable, "-m", "bench", "--weir", WEIR, "--json", tmp_path / "out.json"]
    return lambda *flags: bare_node.start(*command, *flags, env=env)


def results(folder):
    return json.loads((folder / "out.json").read_text())


def test_a_run_reports_every_case_in_every_mode(bench, tmp_path):
    peer = ["--peer", "other", "env A=1", "env A=2", "--peer-stream"]
    table = bench("pairs", "--only", "gemm", "--requests", 8, "--rounds", 2, *peer).finish()

    rows = results(tmp_path)["rows"]
    assert [(row["case"][1], row["mode"]) for row in rows] == [
        (back, mode) for back in ["gemm"] * 3 for mode in ("driver", "other", "weir")
    ]
    assert all(row["harvest"] > 0 and row["servers"][0]["p50_ms"] >= 2 for row in rows)
    assert sum("bert + gemm" in line for line in table) == 3
    assert sorted((tmp_path / "streams").read_text().split()) == ["1", "2"]
    assert sum("1 MHz" in line for line in table) == 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_run_that_is_stopped_keeps_its_finished_rounds(bench, tmp_path, stop):
    # A shell's background job would pass on that it ignores the signal.
    before = signal.signal(stop, signal.SIG_DFL)
    run = bench("crowd", "--requests", 4000, "--rounds", 1000, "--seconds", 1)
    signal.signal(stop, before)
    eventually(lambda: "round 3 of" in run.stderr, "two rounds")
    # timeout(1) signals twice, and so do impatient people.
    while not (tmp_path / "out.json").exists() and run.popen.poll() is None:
        run.popen.send_signal(stop)
        time.sleep(0.0001)
    assert any("graph + train" in line for line in run.finish(status=128 + stop))

    [server] = results(tmp_path)["rows"][-1]["servers"]
    assert 2 <= len(server["p99_ratio_by_round"]) < 1000
    assert server["count"] <= 4 * len(server["p99_ratio_by_round"])


def test_every_process_of_a_tenant_gets_the_same_part_of_the_rounds(bench, tmp_path):
    bench("crowd", "--processes", 2, "--requests", 4, "--rounds", 4, "--seconds", 1).finish()

    # Under the driver the server also runs alone. Loading takes 4 steps, and a round takes 2.
    served = Counter((tmp_path / "requests").read_text().split())
    assert sorted(served.values()) == [4 + 2 * 2] * 2 + [4 + 2 * 4] * 2


def test_a_file_that_cannot_be_written_is_refused_before_the_run(bench, tmp_path):
    run = bench("--json", tmp_path / "absent/out.json")
    run.finish(status=2)
    assert "cannot write" in run.stderr


def test_the_daemons_read_the_config(bench, tmp_path):
    config = tmp_path / "weir.toml"
    config.write_text('policy = "fair"\n')
    bench("weights", "--config", config, "--seconds", 1, "--rounds", 1).finish()
    assert results(tmp_path)["status"]["weights"]["policy"] == "fair"

    config.write_text('policy = "unheard-of"\n')
    run = bench("weights", "--config", config)
    run.finish(status=1)
    assert "unheard-of" in run.stderr

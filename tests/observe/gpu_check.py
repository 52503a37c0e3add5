"""Checks what `weir top` shows, and what watching costs, on a real device. Takes about a minute.

Run it as `python3 -m tests.observe.gpu_check FOLDER`. It leaves results.json there, and top.ansi
and trace.json for `python3 -m tests.observe.images FOLDER`.
"""

import argparse
import json
import os
import re
import signal
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from lab.bench.crew import cores
from tests.observe.players import WORKLOAD, Player, hire
from tests.observe.support import TERM, Terminal, fetch, start_with_metrics, tracks
from tests.support import WEIR
from tests.support.node import Node
from tests.support.process import eventually

TOP_SIZE = (140, 20)
# The rates in `weir top` cover between five and six seconds.
WINDOW = 5.5
ROUND_SECONDS = 0.3
SCRAPE_EVERY = 0.1


def pin(pid: int, slot: int) -> None:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), cores(slot))


def describe(node: Node, player: Player) -> Any:
    return next(tenant for tenant in node.status()["tenants"] if tenant["pid"] == player.pid)


def capture_top(node: Node) -> bytes:
    """Its first screen."""
    env = node.env | {"TERM": TERM, "NO_COLOR": ""}
    with closing(Terminal([WEIR, "top"], env, *TOP_SIZE)) as top:
        eventually(lambda: b"quits" in top.output or top.popen.poll() is not None, "weir top")
        assert b"quits" in top.output, top.output
        return top.output


def check_shares(node: Node, trainers: list[Player]) -> dict[str, Any]:
    for trainer in trainers:
        trainer.work()
    time.sleep(WINDOW + 1.5)
    end = time.monotonic()
    screen = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]|\x0f", " ", capture_top(node).decode())
    shown = [describe(node, trainer) for trainer in trainers]
    rates = [trainer.rest(end - WINDOW, end) for trainer in trainers]

    measured = [100 * rate / sum(rates) for rate in rates]
    rows = [re.search(rf"\s{t.pid}\s+train.*?(\d+)%", screen) for t in trainers]
    assert all(rows), screen
    top = [int(row[1]) for row in rows if row]
    status = [100 * tenant["share"] for tenant in shown]
    error = max(abs(a - b) for a, b in zip(top + status, measured * 2, strict=True))
    return {
        "ok": error <= 3,
        "worst_error_points": error,
        "throughput_percent": measured,
        "top_percent": top,
        "status_percent": status,
    }


@contextmanager
def watched(node: Node, metrics: str) -> Iterator[None]:
    """Takes a trace, and scrapes far more often than Prometheus would."""
    file = node.folder / "round.json"
    trace = node.start(WEIR, "trace", "-o", file)
    eventually(lambda: "recording" in trace.stderr, "the trace to start")
    pin(trace.pid, 4)
    done = threading.Event()
    pages = []

    def scrape() -> None:
        os.sched_setaffinity(0, cores(4))
        while not done.wait(SCRAPE_EVERY):
            pages.append(fetch(f"http://{metrics}/metrics"))

    scraper = threading.Thread(target=scrape, daemon=True)
    scraper.start()
    yield
    done.set()
    scraper.join()
    trace.popen.send_signal(signal.SIGINT)
    trace.finish()
    assert pages and any(tracks(file).values()), "nothing was scraped, or nothing traced"


def check_cost(node: Node, metrics: str, server: Player, pairs: int) -> dict[str, Any]:
    rounds: dict[bool, list[list[float]]] = {False: [], True: []}
    for pair in range(pairs):
        for watching in (False, True)[:: -1 if pair % 2 else 1]:
            with watched(node, metrics) if watching else nullcontext():
                server.serve(ROUND_SECONDS, seed=pair)
                rounds[watching].append(server.latencies())
    off, on = ([seconds for one in rounds[key] for seconds in one] for key in (False, True))
    change = 100 * (statistics.median(on) / statistics.median(off) - 1)
    by_pair = [
        100 * (statistics.median(after) / statistics.median(before) - 1)
        for before, after in zip(rounds[False], rounds[True], strict=True)
    ]
    return {
        "ok": abs(change) < 1,
        "change_percent": change,
        "standard_error_percent": statistics.stdev(by_pair) / len(by_pair) ** 0.5,
        "median_ms": [statistics.median(values) * 1e3 for values in (off, on)],
        "requests": [len(off), len(on)],
    }


def check_unmanaged(node: Node, outsider: int) -> dict[str, Any]:
    status = node.status()
    listed = {process["pid"] for process in status["unmanaged"]}
    return {
        "ok": outsider in listed and not listed & {tenant["pid"] for tenant in status["tenants"]},
        "expected_pid": outsider,
        "unmanaged": status["unmanaged"],
        "note": status["unmanaged_note"],
    }


def run(stack: ExitStack, options: argparse.Namespace) -> Iterator[tuple[str, dict[str, Any]]]:
    node = stack.enter_context(closing(Node()))
    metrics = start_with_metrics(node)
    pin(node.daemon.pid, 0)
    terms = ["--name serve --class realtime", "--name train-a --weight 3", "--name train-b"]
    server, *trainers = hire(stack, node, [flags.split() for flags in terms], options.opencl)
    for trainer in trainers:
        trainer.load("train")
    for trainer in trainers:
        trainer.loaded()
    yield "shares", check_shares(node, trainers)

    server.load("graph")
    for trainer in trainers:
        node.weir("set", trainer.pid, "--class", "background")
    server.loaded()
    # Under a hold it takes no part in any decision, which leaves the plain pair.
    node.weir("hold", trainers[1].pid)
    trainers[0].work()
    yield "cost", check_cost(node, metrics, server, options.pairs)

    server.serve(1.3, seed=0)
    time.sleep(0.1)
    node.weir("trace", "-o", options.folder / "trace.json", "--seconds", 1)
    server.latencies()

    node.weir("release", trainers[1].pid)
    trainers[1].work()
    if not options.opencl:
        outsider = node.start(WORKLOAD, "cuda", 0)
        assert (reply := outsider.read()) == "ready", reply
        yield "unmanaged", check_unmanaged(node, outsider.pid)
    server.serve(WINDOW + 1.5, seed=1)
    time.sleep(WINDOW + 0.5)
    (options.folder / "top.ansi").write_bytes(capture_top(node))
    shown = describe(node, server)
    own = statistics.median(server.latencies()) * 1e3
    yield "bursts", {"status_p50_ms": shown["burst_p50_ms"], "own_p50_ms": own}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--opencl", action="store_true", help="use the demo's workload, not PyTorch"
    )
    parser.add_argument("--pairs", type=int, default=16, help="of rounds, watched and not")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    results = {}
    with ExitStack() as stack:
        for name, result in run(stack, options):
            results[name] = result
            print(name, json.dumps(result), flush=True)
            (options.folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    sys.exit(not all(result.get("ok", True) for result in results.values()))


if __name__ == "__main__":
    main()

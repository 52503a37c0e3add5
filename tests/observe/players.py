"""The tenants of gpu_check.py: the benchmark's PyTorch workloads, or the demo's on OpenCL."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Protocol

from lab.bench.crew import Crew, Tenant
from lab.bench.figures import Sample, throughput
from lab.bench.suites import GAPS
from tests.support import WEIR
from tests.support.node import Node

WORKLOAD = WEIR.parents[1] / "lib/weir/weir-workload"


class Player(Protocol):
    pid: int

    def load(self, workload: str) -> None:
        """Begins to use the device. `loaded` waits for that."""

    def loaded(self) -> None: ...

    def work(self) -> None:
        """Runs flat out until `rest`."""

    def rest(self, start: float, end: float) -> float:
        """Returns its throughput, between these times if it can tell."""

    def serve(self, seconds: float, seed: int) -> None:
        """Begins to serve requests. `latencies` waits for the end."""

    def latencies(self) -> list[float]: ...


class TorchPlayer:
    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self.pid = tenant.process.pid

    def load(self, workload: str) -> None:
        self._tenant.send("load", workload=workload)

    def loaded(self) -> None:
        self._tenant.receive()

    def work(self) -> None:
        self._tenant.send("work", workload="train")

    def rest(self, start: float, end: float) -> float:
        self._tenant.send()
        return throughput([Sample("train", start, end, self._tenant.receive())])

    def serve(self, seconds: float, seed: int) -> None:
        start = time.monotonic() + 0.01
        order = {"start": start, "end": start + seconds, "gap": GAPS["graph"], "seed": seed}
        self._tenant.send("serve", workload="graph", requests=1 << 30, **order)

    def latencies(self) -> list[float]:
        return [request[-1] - request[0] for request in self._tenant.receive()]


class OpenClPlayer:
    # Kernels of one length for all, so that throughputs compare.
    rounds = ""

    def __init__(self, node: Node, terms: Sequence[str]) -> None:
        # It joins the daemon as it starts, so the shell waits for `load`.
        script = 'read -r _; exec "$0" opencl 0'
        self._process = node.run("sh", "-c", script, WORKLOAD, terms=terms)
        self.pid = self._process.pid

    def load(self, workload: str) -> None:
        self._process.send("")

    def loaded(self) -> None:
        assert (reply := self._process.read()) == "ready", reply
        if not self.rounds:
            OpenClPlayer.rounds = self._process.ask("calibrate 300").split()[1]

    def work(self) -> None:
        self._process.send(f"flood {self.rounds}")

    def rest(self, start: float, end: float) -> float:
        assert (reply := self._process.read()) == "flooding", reply
        _, kernels, micros = self._process.ask("").split()
        return int(kernels) / int(micros) * 1e6

    def serve(self, seconds: float, seed: int) -> None:
        self._process.send(f"serve {self.rounds} {seconds * 1e6:.0f} {seed}")

    def latencies(self) -> list[float]:
        return [int(micros) / 1e6 for micros in self._process.read().split()[2:]]


def hire(
    stack: ExitStack, node: Node, terms: Sequence[Sequence[str]], opencl: bool
) -> list[Player]:
    if opencl:
        return [OpenClPlayer(node, flags) for flags in terms]
    crew = Crew(stack, [[str(WEIR), "run", *flags, "--"] for flags in terms], node.env)
    return [TorchPlayer(tenant) for tenant in crew.tenants]

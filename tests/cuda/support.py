"""Starts and drives the CUDA test programs, on the fake driver or the real one."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tests.support import PROGRAMS
from tests.support.node import Env, Node
from tests.support.process import PATIENCE, Command, Process, eventually

FAKE_DRIVER = PROGRAMS / "fake-cuda"
TENANT = PROGRAMS / "cuda/tenant"
FAKE_DEVICES = [f"GPU-f{index}010203-0405-0607-0809-0a0b0c0d0e0f" for index in range(2)]

ROUTES = ["linked", "dlsym", "proc", "proc-v1"]
FOREGROUND = ["--class", "realtime"]
BACKGROUND = ["--class", "background"]

# How long a test watches for work that must not run. Load can hide an escape, but not invent one.
WATCH = 0.03


class Tally(NamedTuple):
    """What a program has submitted, and what its kernels wrote to pinned memory (kernels.h)."""

    submitted: int
    finished: int
    started: int
    digest: int
    expected_digest: int


class Tenant:
    """A running programs/tenant. Its steps are in programs/script.h and cuda_steps.cc."""

    def __init__(self, process: Process, patience: float) -> None:
        self.process = process
        self.pid = process.pid
        self.ask = process.ask
        self._patience = patience

    def begin(self, line: str) -> None:
        """Starts these steps, which may block."""
        assert self.ask(line) == "ok"

    def settle(self) -> None:
        """Waits until every call has returned."""
        deadline = time.monotonic() + self._patience
        while self.ask("pending") != "0":
            assert time.monotonic() < deadline, f"a call never returned: {self.tally()}"
            time.sleep(0.002)

    def do(self, line: str) -> None:
        self.begin(line)
        self.settle()

    def tally(self, name: str = "work") -> Tally:
        return Tally(*map(int, self.ask(f"peek {name}").split()))

    def advances(self, name: str = "work", by: int = 1) -> None:
        goal = self.tally(name).started + by
        eventually(lambda: self.tally(name).started >= goal, f"{name} to run", self._patience)

    def stands_still(self, name: str = "work", seconds: float = WATCH) -> bool:
        before = self.tally(name).started
        time.sleep(seconds)
        return self.tally(name).started == before

    def completes(self, name: str = "work") -> int:
        """Waits, with no driver call, until all steps have run once and in order."""
        self.settle()
        deadline = time.monotonic() + self._patience
        while (tally := self.tally(name)).finished < tally.submitted:
            assert time.monotonic() < deadline, f"{name} never finished: {tally}"
            time.sleep(0.002)
        assert tally.finished == tally.started == tally.submitted > 0, tally
        assert tally.digest == tally.expected_digest, tally
        return tally.finished

    def has_met(self, name: str) -> None:
        """Waits for a `meet` kernel to end, with the count in its registers intact."""
        eventually(lambda: self.tally(name).finished, f"{name} to end", self._patience)
        tally = self.tally(name)
        assert tally.digest == tally.started > 0, tally

    def finish(self) -> None:
        assert self.ask("stop") == "ok"
        self.process.finish(timeout=self._patience)


class Cuda:
    """Gives every process of a node the driver."""

    def __init__(self, node: Node, real: bool) -> None:
        self.node = node
        self.real = real
        self.patience = 15.0 if real else PATIENCE
        self._processes: list[Process] = []
        if not real:
            node.env["LD_LIBRARY_PATH"] = str(FAKE_DRIVER)
            node.env.pop("CUDA_VISIBLE_DEVICES", None)

    def start(
        self,
        program: Path,
        *arguments: str,
        terms: Command | None = (),
        route: str = "dlsym",
        per_thread: bool = False,
        env: Env = None,
    ) -> Process:
        """Starts a test program through `weir run`, or with `terms=None` without weir."""
        variables = {"CUDA_ROUTE": route, **(env or {})}
        if per_thread:
            variables["CUDA_PER_THREAD"] = "1"
        command = [f"{program}-linked" if route == "linked" else str(program), *arguments]
        if terms is None:
            self._processes.append(self.node.start(*command, env=variables))
        else:
            self._processes.append(self.node.run(*command, terms=terms, env=variables))
        return self._processes[-1]

    def tenant(self, setup: str = "primary main 0", program: Path = TENANT, **how: Any) -> Tenant:
        """Starts a scripted program and runs `setup` in it."""
        tenant = Tenant(self.start(program, **how), self.patience)
        if setup:
            tenant.do(setup)
        return tenant

    def joined(self, setup: str = "primary main 0", **how: Any) -> Tenant:
        tenant = self.tenant(setup, **how)
        self.node.tenant(tenant.process)
        return tenant

    def submit_held(self, tenant: Tenant, line: str) -> None:
        """Makes these calls while the tenant is held.

        A real driver may need its frozen device before a call returns, as for a first graph launch.
        """
        tenant.begin(line)
        if self.real:
            time.sleep(0.01)
        else:
            tenant.settle()

    @contextmanager
    def held(self, pid: int) -> Iterator[None]:
        self.node.weir("hold", pid)
        yield
        self.node.weir("release", pid)

    @contextmanager
    def toggled(self, pid: int) -> Iterator[list[int]]:
        """Holds and releases a process over and over. The list has an exit status for each hold."""
        holds: list[int] = []
        done = threading.Event()

        def toggle() -> None:
            while not done.wait(0.005):
                holds.append(self.node.weir("hold", pid, check=False).returncode)
                self.node.weir("release", pid, check=False)

        thread = threading.Thread(target=toggle)
        thread.start()
        try:
            yield holds
        finally:
            done.set()
            thread.join()

    def rival(self, env: Env = None) -> Tenant:
        """A foreground that is busy for about 5 ms in every 10."""
        rival = self.joined(terms=FOREGROUND, env=env)
        rival.begin("repeat 0; launch null work 1 5000; sync; pause 5000")
        return rival

    def holds_next_launch(self, tenant: Tenant, stream: str = "null", name: str = "work") -> None:
        """Checks that weir has the stream in hand: a launch waits out a hold, and then runs."""
        before = tenant.tally(name).started
        with self.held(tenant.pid):
            self.submit_held(tenant, f"launch {stream} {name}")
            time.sleep(WATCH)
            assert tenant.tally(name).started == before, f"a launch on {stream} ran while held"
        tenant.completes(name)

    def complaints(self) -> list[str]:
        """The calls that the fake driver saw, and whose result on a real one is undefined."""
        lines = (line for process in self._processes for line in process.stderr.splitlines())
        return [line for line in lines if line.startswith("fake CUDA:")]

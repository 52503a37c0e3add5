"""The real daemon under many tenants: python3 -m tests.service.scale [--policy NAME].

The tenants are connections of this one process, which obey their grants as the interposer does. Of
each device's, one is realtime and the rest are normal or background, with five weights.
"""

import argparse
import random
import resource
import selectors
import time
from pathlib import Path

from lab.bench.crew import cpu_seconds
from tests.service import wire
from tests.service.site import Site

DEVICES = 8
CHANGES_A_SECOND = 1000
HEARTBEAT = 0.25


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


class Crowd:
    def __init__(self, site: Site, count: int) -> None:
        self.selector = selectors.DefaultSelector()
        self.tenants = []
        for n in range(count):
            name = "realtime" if n < DEVICES else "background" if n % 3 else "normal"
            terms = {"class": name, "weight": 1 + n % 5, "deadline": f"{10 + n}ms"}
            tenant = site.join(None, device=f"gpu{n % DEVICES}", **terms)
            assert tenant.reply(), f"tenant {n} was refused"
            self.selector.register(tenant.socket, selectors.EVENT_READ, n)
            self.tenants.append(tenant)
        self.busy = [False] * count
        self.quiet = [0] * count

    def report(self, n: int) -> None:
        self.tenants[n].send(wire.report(self.busy[n], self.quiet[n]))

    def obey(self, wait: float) -> None:
        for key, _ in self.selector.select(wait):
            tenant = self.tenants[key.data]
            tenant.receive()
            assert not tenant.closed and tenant.outcome is None, "a tenant was cut off"
            grant = wire.parse(tenant.messages[-1]) if tenant.messages else {}
            tenant.messages.clear()
            if grant.get(4) and grant[1] != self.quiet[key.data]:
                self.quiet[key.data] = int(grant[1])
                self.report(key.data)

    def work(self, seconds: float) -> None:
        """Tenants turn busy or idle at random, and the busy ones send heartbeats."""
        dice = random.Random(1)
        count = len(self.tenants)
        start = time.monotonic()
        changes = beats = 0
        while (elapsed := time.monotonic() - start) < seconds:
            while changes < elapsed * CHANGES_A_SECOND:
                changes, n = changes + 1, dice.randrange(count)
                self.busy[n] = not self.busy[n]
                self.report(n)
            while beats < elapsed * count / HEARTBEAT:
                beats += 1
                if self.busy[beats % count]:
                    self.report(beats % count)
            self.obey(0.001)

    def rest(self, seconds: float) -> None:
        for n in [n for n, busy in enumerate(self.busy) if busy]:
            self.busy[n] = False
            self.report(n)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.obey(0.05)


def decision_times(site: Site) -> list[float]:
    """In microseconds, since the last call."""
    packed = wire.parse(site.client().call("TakeTimings") or b"").get(1, b"")
    assert isinstance(packed, bytes)
    times, at = [], 0
    while at < len(packed):
        nanoseconds, at = wire.take_varint(packed, at)
        times.append(nanoseconds / 1000)
    return sorted(times)


def measure_crowd(site: Site, count: int, seconds: float) -> dict[str, float]:
    pid = site.daemon.pid
    crowd = Crowd(site, count)
    crowd.work(seconds / 5)
    decision_times(site)
    before = cpu_seconds(pid)
    crowd.work(seconds)
    loaded = cpu_seconds(pid) - before
    times = decision_times(site)
    crowd.rest(1)
    before = cpu_seconds(pid)
    crowd.rest(seconds)
    return {
        "decisions": len(times),
        "p50 us": times[len(times) // 2],
        "p99 us": times[len(times) * 99 // 100],
        "peak MiB": peak_mib(pid),
        "busy CPU %": 100 * loaded / seconds,
        "idle CPU %": 100 * (cpu_seconds(pid) - before) / seconds,
    }


def measure_idle(site: Site, classes: list[str], seconds: float) -> dict[str, float]:
    """Real OpenCL programs, which have done some work and now wait for input."""
    processes = {name: site.neighbour("fill", "--class", name) for name in classes}
    for process in processes.values():
        site.tenant(process)
        assert process.ask("") == "ok"
    processes["daemon"] = site.daemon
    time.sleep(2)
    before = {name: cpu_seconds(process.pid) for name, process in processes.items()}
    time.sleep(seconds)
    return {
        f"{name} CPU %": 100 * (cpu_seconds(process.pid) - before[name]) / seconds
        for name, process in processes.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="priority")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--crowds-only", action="store_true")
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    idle = [] if options.crowds_only else [[], ["normal"], ["realtime", "background"]]
    cases: list[int | list[str]] = [100, 300, 1000, *idle]
    for case in cases:
        site = Site()
        try:
            site.serve("", "--policy", options.policy)
            if isinstance(case, int):
                title, figures = f"{case} tenants", measure_crowd(site, case, options.seconds)
            else:
                title, figures = f"{len(case)} idle", measure_idle(site, case, options.seconds)
        finally:
            site.close()
        print(f"{title}:", ", ".join(f"{k} {v:.6g}" for k, v in figures.items()), flush=True)


if __name__ == "__main__":
    main()

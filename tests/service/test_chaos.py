"""Seeded faults over tenants that check their own results. CHAOS_SEED picks another sequence."""

import os
import random
import signal
import time
from collections import Counter

import pytest

from tests.service.site import NEIGHBOUR
from tests.support.process import eventually

POLICIES = ["priority", "fair", "edf", "edf:2", "laxity", "mlfq", "nice", "none"]
TERMS = [
    ["--class", "realtime", "--deadline", "20ms"],
    ["--weight", "3"],
    ["--cap", "30%"],
    ["--class", "background"],
    ["--class", "background", "--job", "pair"],
    ["--job", "pair"],
]
FAULTS = [
    "kill_tenant",
    "stop_tenant",
    "kill_daemon",
    "stop_daemon",
    "restart_daemon",
    "reload",
    "switch_policy",
]


class Chaos:
    def __init__(self, site, seed):
        self.site = site
        self.dice = random.Random(seed)
        self.tenants = [site.neighbour("steps", *terms) for terms in TERMS]
        self.stopped = set()
        self.rounds = Counter()
        self.daemon = site.serve()

    def toggle(self, process):
        process.popen.send_signal(signal.SIGCONT if process in self.stopped else signal.SIGSTOP)
        self.stopped ^= {process}

    def kill(self, process):
        self.assert_no_crash()
        self.stopped.discard(process)
        process.kill()

    def kill_tenant(self):
        index = self.dice.randrange(len(TERMS))
        self.kill(self.tenants[index])
        self.tenants[index] = self.site.run(NEIGHBOUR, "steps", terms=TERMS[index])

    def stop_tenant(self):
        """Once two are stopped, one of them goes on."""
        stopped = [tenant for tenant in self.tenants if tenant in self.stopped]
        if len(stopped) >= 2:
            self.toggle(stopped[0])
        self.toggle(self.dice.choice([t for t in self.tenants if t not in self.stopped]))

    def kill_daemon(self):
        self.revive()
        self.kill(self.daemon)
        self.daemon = None

    def stop_daemon(self):
        self.revive()
        self.toggle(self.daemon)

    def restart_daemon(self):
        self.revive()
        self.daemon.popen.terminate()
        self.daemon.finish()
        self.daemon = None
        self.revive()

    def revive(self):
        if self.daemon is None:
            self.daemon = self.site.serve()
        elif self.daemon in self.stopped:
            self.toggle(self.daemon)

    def reload(self):
        self.revive()
        good = self.dice.random() < 0.7
        self.site.config.write_text(
            f'policy = "{self.dice.choice(POLICIES)}"\n'
            f"class.normal.priority = {self.dice.choice([-200, 0, 200])}\n" + "bad = 1" * (not good)
        )
        assert self.site.weir("reload", check=False).returncode == (0 if good else 2)

    def switch_policy(self):
        self.revive()
        self.site.weir("policy", self.dice.choice(POLICIES))

    def assert_no_crash(self):
        for process in filter(None, [*self.tenants, self.daemon]):
            assert process.popen.poll() is None, f"{process.popen.args}: {process.stderr}"

    def checked(self, tenant):
        answer = tenant.ask("")
        self.rounds[tenant] = int(tenant.read() if answer == "ready" else answer)
        return self.rounds[tenant]

    def assert_progress(self):
        """Whatever state the daemon and the other tenants are in."""
        marks = {t: self.checked(t) for t in self.tenants if t not in self.stopped}
        eventually(lambda: all(self.checked(t) > n for t, n in marks.items()), "all to get on")

    def let_them_rejoin(self):
        self.revive()
        pids = {tenant.pid for tenant in self.tenants if tenant not in self.stopped}
        eventually(lambda: pids <= {t["pid"] for t in self.site.status()["tenants"]}, "a rejoin")


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("faults", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_wrong_result_hang_or_crash(site, faults):
    chaos = Chaos(site, int(os.environ.get("CHAOS_SEED", 1)))
    done = Counter()
    for number in range(faults):
        # A tenant takes half a second to rejoin, and faults must find it joined.
        if number % 4 == 0:
            chaos.let_them_rejoin()
        [fault] = chaos.dice.choices(FAULTS, weights=[2, 2, 1, 1, 1, 2, 2])
        getattr(chaos, fault)()
        done[fault] += 1
        time.sleep(chaos.dice.expovariate(50))
        chaos.assert_no_crash()
        if number % 4 == 3:
            chaos.assert_progress()

    for process in list(chaos.stopped):
        chaos.toggle(process)
    chaos.let_them_rejoin()
    chaos.assert_progress()
    for tenant in chaos.tenants:
        tenant.finish()
    eventually(lambda: not site.status()["tenants"], "the daemon to forget them")
    print(f"\n{dict(done)}; {chaos.rounds.total()} rounds checked")

"""What one process's trouble means for the others, with real programs on PoCL.

There is no floor, so a low tenant that gets anything done has really been released. Run with -s to
see how long each recovery took.
"""

import os
import signal
import time
from contextlib import contextmanager

import pytest

from tests.opencl.drivers import ready
from tests.service import wire
from tests.service.site import ALICE, NEIGHBOUR, as_user, needs_root
from tests.support.process import eventually

NO_FLOOR = 'floor = "0%"'


@contextmanager
def timed(what):
    start = time.monotonic()
    yield
    print(f"\n{what}: {time.monotonic() - start:.3f} s")


def start_hog(site):
    hog = site.neighbour("hog", "--class", "realtime")
    site.tenant(hog, state="running")
    return hog


def start_held(site):
    low = site.neighbour("fill", "--class", "background")
    low.send("")
    site.tenant(low, state="held")
    assert low.is_silent_for(0.2)
    return low


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_others_run_when_the_high_tenant_is_lost(site, how):
    site.serve(NO_FLOOR)
    hog = start_hog(site)
    worker = int(hog.ask(""))
    low = start_held(site)
    with timed(f"high tenant, {how.name}"):
        hog.popen.send_signal(how)
        assert low.read() == "ok"
    os.kill(worker, 0)
    hog.popen.stdin.close()


def test_nobody_waits_for_a_low_tenant_that_is_stopped_or_deaf(site):
    site.serve(NO_FLOOR)
    stopped = site.neighbour("hog", "--class", "background")
    site.tenant(stopped, state="running")
    stopped.popen.send_signal(signal.SIGSTOP)
    # It takes no grant at all, and yet keeps claiming to be busy.
    deaf = site.client(window=0).start(
        wire.ATTEND, wire.hello(site.tenant(stopped)["device"], **{"class": "background"})
    )
    high = site.neighbour("fill", "--class", "realtime")
    low = site.neighbour("fill", "--class", "background")
    site.tenant(high), site.tenant(low)
    for tenant, what in ((high, "high"), (low, "low")):
        with timed(f"20 requests of a {what} tenant beside stopped and deaf ones"):
            for _ in range(20):
                deaf.send(wire.report(busy=tenant is high))
                assert tenant.ask("") == "ok"
    assert len(site.status()["tenants"]) == 4
    assert not deaf.closed


def test_programs_run_with_no_daemon_and_join_one_that_comes(site):
    tenant = site.neighbour("fill", "--class", "background")
    assert tenant.ask("") == "ok" and "no daemon" in tenant.stderr
    site.serve()
    site.tenant(tenant, priority=-100)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP], ids=str)
def test_programs_outlive_the_daemon_and_rejoin(site, how):
    site.serve(NO_FLOOR)
    hog, low = start_hog(site), start_held(site)
    with timed(f"daemon, {how.name}"):
        site.daemon.popen.send_signal(how)
        assert low.read() == "ok"
    newcomer = site.neighbour("fill")
    assert newcomer.ask("") == "ok"

    if how == signal.SIGSTOP:
        site.daemon.popen.send_signal(signal.SIGCONT)
    else:
        site.daemon.popen.wait()
        site.serve(NO_FLOOR)
    site.tenant(hog, state="running", priority=100)
    site.tenant(newcomer)

    def is_held_again():
        low.send("")
        return low.is_silent_for(0.3) or low.read() != "ok"

    eventually(is_held_again, "the low tenant to be held again")
    site.tenant(low, state="held")
    hog.kill()
    assert low.read() == "ok"


@needs_root
def test_another_user_is_refused_with_the_reason(site):
    site.serve()
    roots = site.neighbour("fill")
    site.tenant(roots)
    alices = site.neighbour_as(as_user(ALICE), **{"class": "realtime"})
    assert "may not claim class realtime" in site.tenant(alices, priority=0)["note"]
    site.weir("hold", alices.pid)
    for words, reason in [
        (["run", "--class", "realtime", "--", "true"], "may not claim class realtime"),
        (["set", alices.pid, "--priority", 1], "may not claim priority 1"),
        (["set", roots.pid, "--cap", "1%"], "belongs to another user"),
        (["hold", roots.pid], "belongs to another user"),
        (["release", alices.pid], "only an admin may lift it"),
        (["policy", "none"], "changing the policy needs root"),
    ]:
        done = site.weir_as(as_user(ALICE), *words)
        assert done.returncode == 1 and reason in done.stderr
    site.tenant(alices, state="held", priority=0)
    assert roots.ask("") == "ok" and site.status()["policy"] == "priority"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("count", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_processes_start_together_though_some_are_stopped_on_the_way(site, count):
    site.serve()
    with timed(f"{count} processes"):
        crowd = [site.run(NEIGHBOUR, "fill") for _ in range(count)]
        stuck = [site.run(NEIGHBOUR, "fill") for _ in range(10)]
        for process in stuck:
            time.sleep(0.01)
            process.popen.send_signal(signal.SIGSTOP)
        for process in crowd:
            process.send("")
        assert all(ready(process).read() == "ok" for process in crowd)
    pids = {process.pid for process in crowd}
    eventually(lambda: pids <= {t["pid"] for t in site.status()["tenants"]}, "all to join")

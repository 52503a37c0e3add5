"""Two classes on one device, and what becomes of them when the daemon or a neighbour goes."""

import os
import signal
import time

import pytest

from tests.cuda.support import BACKGROUND, FOREGROUND, WATCH
from tests.support.process import eventually

# On one card, short slices that different daemons gave would starve each other.
pytestmark = [pytest.mark.cuda, pytest.mark.xdist_group("classes")]

FLOOD = "repeat 0; launch null work 8 50; sync"


def is_held(node, tenant):
    """Waits for the gates to have closed. A tier's floor may open them again, though rarely."""
    node.tenant(tenant.process, state="held")
    return eventually(lambda: tenant.stands_still(seconds=5 * WATCH), "the background to stop", 10)


@pytest.fixture
def pair(cuda, node):
    """A foreground in the middle of a kernel that `raise go` ends, and the background it holds."""
    background = cuda.joined(terms=BACKGROUND)
    foreground = cuda.joined(terms=FOREGROUND)
    background.begin(FLOOD)
    background.advances()
    foreground.do("meet null request go")
    assert is_held(node, background)
    return foreground, background


def both_finish(foreground, background):
    foreground.ask("raise go")
    foreground.has_met("request")
    background.ask("stop")
    background.completes()
    foreground.finish()
    background.finish()


@pytest.mark.parametrize(
    ("stream", "ending"),
    [("null", "sync"), ("free", "sync free"), ("free", "record e free; sync-event e")]
    + [(stream, "pause 0") for stream in ("null", "free", "per-thread")],
)
def test_the_background_waits_for_each_request(cuda, node, stream, ending):
    """With `pause 0`, the foreground never tells the driver that it has seen its work end."""
    background = cuda.joined(terms=BACKGROUND)
    foreground = cuda.joined("primary main 0; stream free; event e", terms=FOREGROUND)
    background.begin(FLOOD)
    background.advances()
    foreground.begin(f"launch {stream} work 3; meet {stream} request go; {ending}")
    assert is_held(node, background)
    node.tenant(foreground.process, state="running")
    foreground.ask("raise go")
    node.tenant(foreground.process, state="idle")
    background.advances(by=40)
    both_finish(foreground, background)


def test_a_background_job_waits_as_one(cuda, node):
    ranks = [cuda.joined(terms=[*BACKGROUND, "--job", "ranks"]) for _ in range(2)]
    foreground = cuda.joined(terms=FOREGROUND)
    foreground.do("meet null request go")
    for rank in ranks:
        rank.begin(FLOOD)
    assert all(is_held(node, rank) for rank in ranks)
    foreground.ask("raise go")
    for rank in ranks:
        rank.advances(by=16)
        rank.ask("stop")
        rank.completes()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP], ids=str)
def test_both_run_without_the_daemon_and_rejoin(node, pair, how):
    foreground, background = pair
    os.kill(node.daemon.pid, how)
    background.advances(by=16)
    foreground.advances("request")
    if how == signal.SIGSTOP:
        os.kill(node.daemon.pid, signal.SIGCONT)
    else:
        node.daemon.popen.wait()
        node.start_daemon()
    node.tenant(foreground.process, state="running", **{"class": "realtime"})
    assert is_held(node, background)
    both_finish(foreground, background)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=str)
def test_the_background_runs_once_a_busy_foreground_is_gone(node, pair, how):
    foreground, background = pair
    os.kill(foreground.pid, how)
    node.tenant(background.process, state="running")
    background.advances(by=16)


@pytest.mark.fake_only
def test_a_tenant_runs_with_no_daemon_and_joins_one_that_starts(cuda, bare_node):
    tenant = cuda.tenant("primary main 0; launch null work 20; sync")
    assert tenant.completes() == 20
    bare_node.start_daemon()
    bare_node.tenant(tenant.process, launches=20)


@pytest.mark.fake_only
def test_a_foreground_keeps_the_device_through_short_gaps(cuda, node):
    background = cuda.joined(terms=BACKGROUND)
    decoder = cuda.joined(terms=FOREGROUND)
    background.begin(FLOOD)
    background.advances()
    decoder.begin("repeat 0; launch null work 1 50; sync; pause 100")

    node.tenant(decoder.process, state="running")

    # On a loaded machine the gaps are not short, and giving the device away in them is right.
    quick_runs, give_up = 0, time.monotonic() + 3
    while True:
        started, before = time.monotonic(), background.tally().started
        tokens = decoder.tally().finished
        while (done := decoder.tally().finished - tokens) < 30:
            time.sleep(0.003)
        if background.tally().started == before:
            break
        quick_runs += (time.monotonic() - started) / done < 0.0005
        assert quick_runs < 100, "the background ran within every run of thirty tokens"
        if time.monotonic() > give_up:
            pytest.skip("this machine is too loaded to keep the gaps short")
    decoder.ask("stop")
    background.advances(by=16)

"""A held tenant runs nothing, and finishes with the right results once it is released."""

import itertools
import time

import pytest

from tests.cuda.support import ROUTES, WATCH
from tests.support.process import eventually

pytestmark = pytest.mark.cuda

STREAMS = ["null", "legacy", "per-thread", "blocking", "free", "urgent"]
SETUP = (
    "primary main 0; stream blocking blocking; stream free; stream urgent urgent; "
    "capture g free; launch free work 2; instantiate free"
)


def launch(kind, stream):
    return f"replay g {stream}" if kind == "graph" else f"launch {stream} work 1 0 {kind}"


@pytest.mark.parametrize("per_thread", [False, True], ids=["legacy", "per-thread"])
@pytest.mark.parametrize("route", ROUTES)
def test_every_launch_is_held(cuda, node, route, per_thread):
    tenant = cuda.joined(SETUP, route=route, per_thread=per_thread)
    # One launch to a hold: behind another's gate, one that weir missed would wait too.
    cases = list(itertools.product(["plain", "ex", "cooperative", "graph"], STREAMS))
    if route in ("dlsym", "proc-v1"):
        # These share their wrappers with the other two routes.
        cases = [(kind, stream) for kind, stream in cases if stream in ("null", "free")]
    for kind, stream in cases:
        before = tenant.tally().started
        with cuda.held(tenant.pid):
            cuda.submit_held(tenant, launch(kind, stream))
            time.sleep(WATCH / 3)
            assert tenant.tally().started == before, f"a {kind} launch on {stream} ran while held"
        tenant.completes()
    node.tenant(tenant.process, launches=len(cases), state="idle")
    tenant.finish()


@pytest.mark.parametrize("stream", ["null", "per-thread", "free"])
def test_a_launch_does_not_join_the_batch_before_the_hold(cuda, node, stream):
    tenant = cuda.joined(SETUP)
    tenant.do(f"launch {stream}")
    tenant.completes()
    with cuda.held(tenant.pid):
        node.tenant(tenant.process, state="held")
        cuda.submit_held(tenant, f"launch {stream} work 50")
        assert tenant.stands_still() and tenant.tally().started == 1
    assert tenant.completes() == 51


def test_a_hold_outlasts_its_lease(cuda, node):
    tenant = cuda.joined()
    with cuda.held(tenant.pid):
        tenant.begin("launch null work 10; sync")
        assert tenant.stands_still(seconds=2.5) and tenant.tally().started == 0
    assert tenant.completes() == 10


@pytest.mark.parametrize("stream", ["null", "free"])
def test_a_hold_stops_a_deep_backlog(cuda, node, stream):
    tenant = cuda.joined(SETUP)
    tenant.begin(f"repeat 0; launch {stream} work 100 200")
    eventually(lambda: (t := tenant.tally()).submitted - t.started > 500, "a backlog")
    for _ in range(3):
        tenant.advances()
        with cuda.held(tenant.pid):
            tally = tenant.tally()
            assert tenant.stands_still(seconds=3 * WATCH)
            assert tally.submitted - tally.started > 100, "the hold waited for the backlog"
    tenant.ask("stop")
    tenant.completes()


def test_a_refused_launch_keeps_its_error_and_is_not_counted(cuda, node):
    tenant = cuda.joined(SETUP)
    bad = "bad-launch null plain; bad-launch free ex"
    tenant.do(bad)
    with cuda.held(tenant.pid):
        cuda.submit_held(tenant, f"{bad}; launch free")
    assert tenant.completes() == 1
    node.tenant(tenant.process, launches=1, state="idle")


def test_a_job_is_held_as_one(cuda, node):
    ranks = [cuda.joined(terms=["--job", "ranks"]) for _ in range(2)]
    other = cuda.joined()
    with cuda.held(ranks[0].pid):
        for rank in ranks:
            cuda.submit_held(rank, "launch null work 5")
        other.do("launch null work 5")
        other.completes()
        time.sleep(WATCH)
        assert [rank.tally().started for rank in ranks] == [0, 0]
    assert [rank.completes() for rank in ranks] == [5, 5]


def test_a_rank_that_starts_during_its_jobs_hold_is_held(cuda, node):
    first = cuda.joined(terms=["--job", "ranks"])
    with cuda.held(first.pid):
        late = cuda.tenant("", terms=["--job", "ranks"])
        late.begin("primary main 0; launch null")
        node.tenant(late.process, state="held")
        time.sleep(3 * WATCH)
        assert late.tally().started == 0
    assert late.completes() == 1

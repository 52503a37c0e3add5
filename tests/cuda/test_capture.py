"""weir's own calls never enter a stream capture, and never invalidate one."""

import time

import pytest

from tests.cuda.support import BACKGROUND, WATCH
from tests.support.process import eventually

pytestmark = pytest.mark.cuda

SETUP = "primary main 0; stream a blocking; stream b; stream free; event fork; event join"


def diamond(origin):
    """The two halves of a capture that forks to stream `b` and joins it again."""
    return (
        f"capture g {origin}; launch {origin} work 2; record fork {origin}; wait b fork; "
        "launch b branch 20",
        f"launch {origin} work 20; record join b; wait {origin} join; launch {origin}; "
        f"instantiate {origin}",
    )


NATIVE_SHAPE = "43 nodes, 43 edges"


def test_the_native_graph_has_the_shape_that_the_others_expect(cuda):
    program = cuda.tenant("; ".join([SETUP, *diamond("a")]), terms=None)
    assert program.ask("shape g") == NATIVE_SHAPE


@pytest.mark.parametrize("origin", ["a", "free", "per-thread"])
def test_a_hold_in_the_middle_of_a_two_stream_capture(cuda, node, origin):
    first, second = diamond(origin)
    tenant = cuda.joined(SETUP)
    # Work whose end weir has yet to ask about, in every stream that the capture touches.
    tenant.do(f"launch {origin} early 3; launch b other 3; launch legacy legacy 3; {first}")
    with cuda.held(tenant.pid):
        cuda.submit_held(tenant, f"{second}; replay g {origin}")
        time.sleep(WATCH)
        assert tenant.tally("work").started == tenant.tally("branch").started == 0
    assert (tenant.completes("work"), tenant.completes("branch")) == (23, 20)
    assert tenant.ask("shape g") == NATIVE_SHAPE
    node.tenant(tenant.process, launches=10, state="idle")
    cuda.holds_next_launch(tenant, "b", "branch")


def test_another_threads_first_launches_during_a_global_capture(cuda, node):
    """weir then pins its memory, makes its events and asks about progress: all forbidden calls."""
    tenant = cuda.joined("primary main 0; stream free; stream other")
    tenant.do("@capturer use main; capture g free; launch free captured 5")
    for stream in ("other", "per-thread", "legacy"):
        tenant.do(f"launch {stream} work 40")
        tenant.completes()
        node.tenant(tenant.process, state="idle")
        cuda.holds_next_launch(tenant, stream)
    tenant.do("@capturer launch free captured 5; instantiate free; replay g free")
    assert tenant.ask("shape g") == "10 nodes, 9 edges"
    assert tenant.completes("captured") == 10


@pytest.mark.parametrize(
    "disturber", ["operator", pytest.param("rival", marks=pytest.mark.fake_only)]
)
def test_captures_race_with_holds(cuda, node, disturber):
    tenant = cuda.joined(SETUP, terms=BACKGROUND if disturber == "rival" else ())
    one_round = ["launch legacy legacy; launch b other", *diamond("a"), "replay g a; sync a"]
    tenant.begin("; ".join(["repeat 0", *one_round]))
    if disturber == "rival":
        cuda.rival().advances(by=30)
    else:
        with cuda.toggled(tenant.pid) as holds:
            eventually(lambda: len(holds) >= 10, "ten holds")
        assert set(holds) == {0}, "a hold was not confirmed"
    tenant.advances("branch", by=100)
    tenant.ask("stop")
    for name in ("work", "branch", "legacy", "other"):
        tenant.completes(name)
    assert tenant.ask("shape g") == NATIVE_SHAPE

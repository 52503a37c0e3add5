"""Work that waits for other work still ends, however holds fall."""

import time

import pytest

from tests.cuda.support import BACKGROUND, FOREGROUND, WATCH
from tests.support.process import eventually

pytestmark = pytest.mark.cuda

SETUP = "primary main 0; stream a; stream b; stream blocking blocking; event e; event f"

# The digest of `work` is right only if the waits keep its steps in order.
CHAINS = {
    "events": "launch a work 5 20; record e a; wait b e; launch b work 5; record f b; wait a f",
    "legacy": "launch blocking work 5 20; launch legacy work 2; launch per-thread work 5; "
    "launch legacy",
}


@pytest.mark.parametrize("chain", CHAINS)
def test_streams_that_wait_for_each_other_keep_their_order(cuda, node, chain):
    tenant = cuda.joined(SETUP)
    tenant.begin(f"repeat 0; {CHAINS[chain]}")
    for _ in range(8):
        tenant.advances(by=10)
        with cuda.held(tenant.pid):
            assert tenant.stands_still(seconds=WATCH / 3)
    tenant.ask("stop")
    tenant.completes()
    node.tenant(tenant.process, state="idle")


@pytest.mark.parametrize("stream", ["a", "legacy"])
def test_a_stream_that_waits_for_its_program_is_held_when_that_wait_ends(cuda, node, stream):
    tenant = cuda.joined(SETUP)
    tenant.do(f"launch {stream}; wait-flag {stream} go; launch {stream} work 3")
    eventually(lambda: tenant.tally().finished == 1, "the first launch")
    with cuda.held(tenant.pid):
        tenant.ask("raise go")
        time.sleep(WATCH)
        assert tenant.tally().started == 1
    assert tenant.completes() == 4


def test_a_hold_is_confirmed_with_a_blocking_stream_gated_behind_the_legacy_one(cuda, node):
    """A query of the legacy stream also covers the other's work, which a gate is holding."""
    tenant = cuda.joined(SETUP)
    tenant.begin("launch legacy; repeat 0; launch blocking work 100 200")
    tenant.advances(by=50)
    with cuda.held(tenant.pid):
        assert tenant.stands_still()
    tenant.ask("stop")
    tenant.completes()


def test_a_kernel_that_waits_for_a_host_function(cuda, node):
    tenant = cuda.joined(SETUP)
    with cuda.held(tenant.pid):
        cuda.submit_held(tenant, "meet a kernel go; launch b work 40; host-raise b go")
    tenant.has_met("kernel")


@pytest.mark.xdist_group("classes")
def test_two_kernels_that_need_each_other_beside_a_rival(cuda, node):
    tenant = cuda.joined(SETUP, terms=BACKGROUND)
    rival = cuda.rival()
    tenant.begin(
        "repeat 0; meet a one two; launch b work 20 20; pause 1000; meet b two one; sync; "
        "clear one; clear two"
    )
    rival.advances(by=30)
    tenant.advances(by=200)
    tenant.ask("stop")
    tenant.completes()


TWO_DEVICES = "primary zero 0; primary one 1"


@pytest.mark.fake_only
def test_a_kernel_waits_for_one_that_a_foreground_holds_on_another_device(cuda, node):
    foreground = cuda.joined("primary main 1", terms=FOREGROUND)
    job = cuda.joined(TWO_DEVICES, terms=BACKGROUND)
    job.do("use zero; meet null left right")
    job.advances("left")
    foreground.do("meet null request go")
    job.begin("use one; repeat 0; launch null work 1 100; sync")
    eventually(lambda: job.stands_still(seconds=3 * WATCH), "the job to be held")
    job.ask("stop")
    job.begin("meet null right left")
    foreground.ask("raise go")
    job.has_met("left")
    job.has_met("right")


@pytest.mark.fake_only
@pytest.mark.parametrize("terms", [BACKGROUND, []], ids=["one tier", "two tiers"])
def test_two_jobs_whose_kernels_meet_across_two_devices(cuda, node, terms):
    """If each job had one device, both would wait for ever. They start from opposite ends."""
    cuda.rival()
    jobs = [cuda.joined(TWO_DEVICES, terms=each) for each in (BACKGROUND, terms)]
    for job, (first, second) in zip(jobs, [("zero", "one"), ("one", "zero")], strict=True):
        job.begin(
            f"repeat 0; use {first}; meet null left right; use {second}; launch null work 5 100; "
            f"meet null right left; sync; use {first}; sync; clear left; clear right; pause 3000"
        )
    for job in reversed(jobs):
        job.advances(by=100)
        job.ask("stop")
        job.completes()

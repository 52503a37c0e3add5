"""Slices and freeze, which only NVIDIA's kernel driver has."""

import os
import signal

import pytest

from tests.cuda.support import BACKGROUND, FOREGROUND
from tests.support.process import eventually

pytestmark = [pytest.mark.cuda, pytest.mark.gpu_only]


def can_freeze(node, tenant):
    """The tenant learns what the driver allows a moment after it joins."""
    try:
        return eventually(
            lambda: {"slice", "freeze"} <= set(node.tenant(tenant.process)["preemption"]),
            "controls",
            5,
        )
    except AssertionError:
        pytest.fail(f"no slices or no freeze: {node.status()}")


@pytest.mark.parametrize(
    "setup",
    [
        "primary main 0",
        "primary other 0; create main 0",
        "primary main 0; launch null; sync; reset 0; primary main 0",
    ],
    ids=["primary", "second context", "after a reset"],
)
def test_a_hold_stops_a_running_kernel(cuda, node, setup):
    tenant = cuda.joined(setup)
    assert can_freeze(node, tenant)
    tenant.do("meet null long go")
    for _ in range(2):
        tenant.advances("long")
        with cuda.held(tenant.pid):
            assert tenant.stands_still("long", 0.3)
    tenant.advances("long")
    tenant.ask("raise go")
    tenant.has_met("long")
    tenant.finish()


@pytest.mark.xdist_group("classes")
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=str)
def test_a_gated_sliced_and_frozen_tenant_outlives_the_daemon(cuda, node, how):
    foreground = cuda.joined(terms=FOREGROUND)
    background = cuda.joined(terms=BACKGROUND)
    assert can_freeze(node, background)
    foreground.do("launch null; sync")
    background.do("meet null long go")
    background.advances("long")
    node.weir("hold", background.pid)
    cuda.submit_held(background, "launch null work 100")
    assert background.stands_still("long", 0.3)

    os.kill(node.daemon.pid, how)
    background.advances("long")
    background.ask("raise go")
    background.has_met("long")
    assert background.completes() == 100
    background.finish()
    foreground.finish()


def test_a_frozen_tenant_can_be_killed(cuda, node):
    victim, other = cuda.joined(), cuda.joined()
    victim.do("meet null long go")
    victim.advances("long")
    node.weir("hold", victim.pid)
    os.kill(victim.pid, signal.SIGKILL)
    assert victim.process.popen.wait(cuda.patience) == -signal.SIGKILL
    other.do("launch null work 10; sync")
    assert other.completes() == 10

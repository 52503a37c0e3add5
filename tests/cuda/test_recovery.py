"""How soon a tenant is back at full speed once the daemon is gone. With -s it prints the figures.

Full speed is its rate beside the same rival before there was a daemon. A short slice that outlived
the daemon would cost it nothing alone, so the rival stays busy throughout.
"""

import os
import signal
import time

import pytest

from tests.cuda.support import BACKGROUND, FOREGROUND

pytestmark = [pytest.mark.cuda, pytest.mark.slow, pytest.mark.xdist_group("classes")]

FLOOD = "repeat 0; launch null work 200 50; sync"
WITHIN = 2.0
WINDOW = 0.5


def rate(tenant):
    before, start = tenant.tally().finished, time.monotonic()
    time.sleep(WINDOW)
    return (tenant.tally().finished - before) / (time.monotonic() - start)


@pytest.mark.parametrize("state", ["sliced", "frozen"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_a_tenant_is_soon_back_at_full_speed(cuda, bare_node, how, state):
    rival, tenant = cuda.tenant(terms=FOREGROUND), cuda.tenant(terms=BACKGROUND)
    for each in (rival, tenant):
        each.begin(FLOOD)
        each.advances(by=400)
    full_speed = rate(tenant)

    daemon = bare_node.start_daemon("--floor", "0%")
    bare_node.tenant(rival.process, state="running")
    bare_node.tenant(tenant.process, state="held")
    if state == "frozen":
        bare_node.weir("hold", tenant.pid)
    if cuda.real:
        controls = {"frozen": True} if state == "frozen" else {"slice_us": 100}
        bare_node.tenant(tenant.process, **controls)
    assert rate(tenant) < full_speed / 2

    os.kill(daemon.pid, how)
    time.sleep(WITHIN - WINDOW)
    regained = rate(tenant) / full_speed
    print(
        f"\n{state}, {how.name}: {regained:.2f} of full speed, in the {WINDOW} s before {WITHIN} s"
    )
    assert regained > 0.9
    for each in (rival, tenant):
        each.ask("stop")
        each.completes()

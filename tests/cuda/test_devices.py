"""Several devices, which only the fake driver has here."""

import time

import pytest

from tests.cuda.support import BACKGROUND, FAKE_DEVICES, FOREGROUND, WATCH
from tests.support.process import eventually

pytestmark = [pytest.mark.cuda, pytest.mark.fake_only]


@pytest.mark.parametrize("visible", ["1", "1,0", FAKE_DEVICES[1]])
def test_a_device_is_known_by_its_uuid_whatever_its_number(cuda, node, visible):
    tenant = cuda.joined(env={"CUDA_VISIBLE_DEVICES": visible})
    assert [each["device"] for each in node.tenants(tenant.process)] == [FAKE_DEVICES[1]]


def test_a_process_is_a_tenant_on_each_device_and_is_held_on_all(cuda, node):
    tenant = cuda.joined("primary zero 0; launch null first 2; primary one 1; launch null second 3")
    for device, launches in zip(FAKE_DEVICES, (2, 3), strict=True):
        node.tenant(tenant.process, device=device, launches=launches, state="idle")
    with cuda.held(tenant.pid):
        tenant.do("use zero; launch null first; use one; launch null second")
        time.sleep(WATCH)
        assert (tenant.tally("first").started, tenant.tally("second").started) == (2, 3)
    assert (tenant.completes("first"), tenant.completes("second")) == (3, 4)


def test_a_foreground_holds_only_its_own_device(cuda, node):
    beside, elsewhere = (cuda.joined(f"primary main {n}", terms=BACKGROUND) for n in range(2))
    cuda.joined(terms=FOREGROUND).do("meet null request go")
    for tenant in (beside, elsewhere):
        tenant.begin("repeat 0; launch null work 8 50; sync")
    node.tenant(beside.process, state="held")
    eventually(lambda: beside.stands_still(seconds=3 * WATCH), "the neighbour to stop")
    node.tenant(elsewhere.process, state="running")
    elsewhere.advances(by=100)


@pytest.mark.parametrize("device", [FAKE_DEVICES[1], "1"])
def test_run_shows_the_program_one_device(cuda, node, device):
    tenant = cuda.joined(terms=["--device", device])
    assert tenant.ask("devices") == "Fake GPU 1"
    assert node.tenant(tenant.process)["device"] == FAKE_DEVICES[1]

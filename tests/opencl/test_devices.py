"""What weir calls an OpenCL device, and `weir run --device`."""

import uuid

import pytest

from tests.opencl import drivers
from tests.opencl.drivers import BIN, converse
from tests.support import INTERPOSER
from tests.support.process import eventually

PROBE = BIN / "cl_probe"
GPUS = [
    f"GPU-{uuid.UUID(bytes=raw)}" for raw in (b"\xab\x10-mock-device-0", b"\xab\x21-mock-device-1")
]


@pytest.fixture
def mixed(node):
    """The mock's two GPUs, which the loader lists first, and two PoCL devices."""
    node.env |= drivers.pocl(node.folder, drivers.MOCK, drivers.pocl_library())
    node.env |= drivers.TWO_DEVICES
    return node


def devices_of(node, program, count):
    eventually(lambda: len(node.tenants(program)) == count, f"{count} tenants")
    return sorted(tenant["device"] for tenant in node.tenants(program))


def only_device(node, program):
    assert program.read() == "devices 1"
    return devices_of(node, program, 1)[0]


def test_each_id_in_the_status_selects_its_device(mixed):
    program = mixed.run(PROBE, "devices")
    assert program.read() == "devices 2 2"
    ids = devices_of(mixed, program, 4)
    assert ids[:2] == GPUS
    assert ids[2].startswith("portable-computing-language/") and ids[3].endswith("/1")
    for index, device in enumerate(ids):
        for name in (device, index):
            chosen = mixed.run(PROBE, "devices", terms=["--device", name])
            assert only_device(mixed, chosen) == device


@pytest.mark.parametrize("name", [GPUS[1][4:], GPUS[1].upper(), "GPU-ab2", "ab21"])
def test_a_uuid_is_taken_as_people_type_it(mock, name):
    assert only_device(mock, mock.run(PROBE, "devices", terms=["--device", name])) == GPUS[1]


def test_an_index_is_not_applied_twice_to_nvidias_platform(mixed):
    env = {"MOCK_VENDOR_ID": "0x10de"}
    program = mixed.run(PROBE, "devices", terms=["--device", 3], env=env)
    assert only_device(mixed, program) == GPUS[0]


def test_the_layer_hides_devices_too(mixed):
    env = {"OPENCL_LAYERS": str(INTERPOSER), "WEIR_DEVICE": GPUS[1]}
    assert only_device(mixed, mixed.start(PROBE, "devices", env=env)) == GPUS[1]


@pytest.mark.parametrize(("name", "cause"), [("9", "no"), ("cd", "no"), ("ab", "more than one")])
def test_a_name_that_picks_no_one_device_shows_none_and_says_why(mock, name, cause):
    program = mock.start(PROBE, "devices", env={"LD_PRELOAD": str(INTERPOSER), "WEIR_DEVICE": name})
    assert program.read() == "error -1001"
    assert f"'{name}' matches {cause} OpenCL device" in program.stderr


def test_a_context_by_type_has_only_the_chosen_device(mixed):
    program = mixed.run(PROBE, "by_type", terms=["--device", 3])
    assert [program.read(), program.read()] == ["gpu -1", "devices 1"]
    assert devices_of(mixed, program, 1)[0].endswith("/1")


def test_a_sub_device_is_its_root_device(each_pocl):
    program = each_pocl.run(PROBE, "sub_device")
    assert converse(program, each_pocl) == ["started 1"]
    each_pocl.tenant(program, launches=1)
    assert len(each_pocl.tenants(program)) == 1

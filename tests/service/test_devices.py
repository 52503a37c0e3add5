"""The daemon knows the machine's GPUs, whether or not they have tenants."""

import shutil

import pytest

from tests.cuda.conftest import cuda  # noqa: F401 - a fixture
from tests.support import PROGRAMS
from tests.support.process import eventually

GIB = 1 << 30


def devices(node):
    return {d["id"]: (d["name"], d["memory_bytes"], d["policy"]) for d in node.status()["devices"]}


def install_nvml(node):
    shutil.copy(PROGRAMS / "observe/libnvidia-ml.so.1", node.folder)


def start_daemon(node, *flags, **env):
    before = dict(node.env)
    node.env |= {"LD_LIBRARY_PATH": str(node.folder), **env}
    node.start_daemon(*flags)
    node.env = before


def test_gpus_without_tenants_are_listed_with_their_memory(bare_node):
    config = bare_node.folder / "weir.toml"
    config.write_text('[device.GPU-part]\npolicy = "fair"')
    install_nvml(bare_node)
    start_daemon(bare_node, "--config", config)
    assert eventually(lambda: devices(bare_node), "the devices") == {
        "GPU-zero": ("Fake card", 80 * GIB, "priority"),
        "GPU-part": ("Fake card", 10 * GIB, "fair"),
    }
    assert "GPU-zero" not in bare_node.weir("status").stdout


def test_a_reload_finds_the_gpus_of_a_driver_that_came_later(bare_node):
    start_daemon(bare_node)
    assert "GPU-zero" not in devices(bare_node)
    install_nvml(bare_node)
    bare_node.weir("reload")
    eventually(lambda: "GPU-zero" in devices(bare_node), "the devices")


def test_a_driver_that_fails_is_named_and_the_daemon_goes_on(bare_node):
    install_nvml(bare_node)
    start_daemon(bare_node, FAKE_NVML_INIT="4")
    eventually(lambda: "NVML cannot list every GPU" in bare_node.daemon.stderr, "the complaint")
    assert devices(bare_node) == {}


@pytest.mark.cuda
@pytest.mark.fake_only
def test_a_device_that_no_driver_lists_is_known_for_as_long_as_it_has_a_tenant(cuda):  # noqa: F811
    cuda.node.start_daemon()
    tenant = cuda.joined()
    device = cuda.node.tenant(tenant.process)["device"]
    assert devices(cuda.node)[device][1] == 16 * GIB
    tenant.finish()
    eventually(lambda: device not in devices(cuda.node), "the device to go")

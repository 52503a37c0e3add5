"""Weights and caps on PoCL, measured by the kernels that real tenants complete.

They need a machine that is otherwise idle. With `-s` they print their figures.
"""

import time

import pytest

from tests.opencl import drivers
from tests.support import INTERPOSER

pytestmark = pytest.mark.slow

WORKLOAD = INTERPOSER.with_name("weir-workload")


@pytest.fixture
def start(node):
    node.env |= drivers.pocl(node.folder, drivers.pocl_library())
    return lambda *terms: drivers.ready(node.run(WORKLOAD, "opencl", 0, terms=terms))


def throughputs(tenants, rounds, seconds):
    for tenant in tenants:
        tenant.send(f"flood {rounds}")
    assert all(tenant.read() == "flooding" for tenant in tenants)
    time.sleep(seconds)
    for tenant in tenants:
        tenant.send("")
    replies = [tenant.read().split() for tenant in tenants]
    assert all(tenant.ask("check") == "right" for tenant in tenants)
    return [int(kernels) / int(elapsed) for _, kernels, elapsed in replies]


def shares(start, kernel_us, *terms):
    """Each tenant's throughput, over that of one alone just before and after."""
    alone = start()
    rounds = alone.ask(f"calibrate {kernel_us}").split()[1]
    [before] = throughputs([alone], rounds, 2)
    alone.finish()
    tenants = [start(*words.split()) for words in terms]
    shared = throughputs(tenants, rounds, 10)
    for tenant in tenants:
        tenant.finish()
    [after] = throughputs([start()], rounds, 2)
    result = [2 * rate / (before + after) for rate in shared]
    print(f"\n{terms}, kernels of {kernel_us} us:", *(f"{share:.3f}" for share in result))
    return result


@pytest.mark.parametrize("policy", ["priority", "fair"])
def test_weights_divide_the_device(node, start, policy):
    node.weir("policy", policy)
    heavy, light = shares(start, 1000, "--weight 3", "--weight 1")
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.05)
    assert heavy + light > 0.9


@pytest.mark.parametrize("kernel_us", [1000, 12600])
def test_a_cap_binds_on_an_idle_device(start, kernel_us):
    assert shares(start, kernel_us, "--cap 30%") == pytest.approx([0.3], abs=0.05)


def test_a_starving_tier_gets_its_floor(start):
    high, low = shares(start, 1000, "--class realtime", "--class background")
    assert low / (high + low) == pytest.approx(0.02, abs=0.01)

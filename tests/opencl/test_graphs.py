"""Random command graphs, held and released at random, give the native result and never hang."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.opencl import drivers
from tests.opencl.drivers import BIN, ready


def hold_at_random(node, program, seed, stop):
    """Returns how many holds it made."""
    chance = random.Random(seed)
    holds = 0
    while not stop.wait(chance.expovariate(1 / 0.004)):
        node.weir("hold", program.pid)
        stop.wait(chance.expovariate(1 / 0.004))
        node.weir("release", program.pid)
        holds += 1
    return holds


def check_graphs(node, first, count):
    command = (BIN / "cl_graphs", first, first + count)
    *expected, _ = node.start(*command).finish()[1:]

    program = ready(node.run(*command))
    node.tenant(program)
    # The rival holds one device at a time, and the operator all at once.
    drivers.start_rival(node)
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        holds = pool.submit(hold_at_random, node, program, first, stop)
        try:
            program.send("")
            assert [program.read() for _ in range(count)] == expected
        finally:
            stop.set()
            assert holds.result() > 0
    print(holds.result(), "holds")
    drivers.assert_counted(node, program, program.read())
    program.finish()


@pytest.mark.parametrize("devices", [{}, drivers.TWO_DEVICES], ids=["one-device", "two-devices"])
def test_random_graphs(each_pocl, devices):
    each_pocl.env |= devices
    check_graphs(each_pocl, 100 * len(devices), 40)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("devices", [{}, drivers.TWO_DEVICES], ids=["one-device", "two-devices"])
def test_many_random_graphs(each_pocl, devices):
    each_pocl.env |= devices
    check_graphs(each_pocl, 1000, 1500)


@pytest.mark.gpu_only
def test_random_graphs_on_nvidia(node):
    node.env |= drivers.nvidia(node.folder)
    check_graphs(node, 0, 30)

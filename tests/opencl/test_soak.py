"""Memory and threads stay flat over very many launches and queues."""

import pytest

from tests.opencl import drivers
from tests.opencl.drivers import BIN, ready

ROUNDS = 10
# weir starts these on demand: four waiters, and the one that makes deferred releases.
LATE_THREADS = 5


@pytest.mark.parametrize(
    ("driver", "queues", "launches"),
    [
        ("mock", 10_000, 200_000),
        ("pocl", 1_000, 40_000),
        pytest.param("mock", 10_000, 10_000_000, marks=pytest.mark.slow),
        pytest.param(
            "pocl", 10_000, 10_000_000, marks=[pytest.mark.slow, pytest.mark.timeout(1800)]
        ),
    ],
)
def test_memory_and_threads_are_flat(request, driver, queues, launches):
    node = request.getfixturevalue(driver)
    # Freed blocks in a thread's cache would count as in use.
    exact = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    program = ready(node.run(BIN / "cl_churn", queues // ROUNDS, launches // queues, env=exact))
    drivers.start_rival(node)
    samples = []
    for done in range(1, ROUNDS + 1):
        program.send("")
        assert program.read(timeout=600) == "done"
        node.tenant(program, state="idle", launches=done * launches // ROUNDS)
        samples.append([int(word) for word in program.ask("").split()])
    print("heap bytes and threads:", samples)
    heap, threads = zip(*samples, strict=True)
    # One small allocation left behind for each queue, or for one launch in ten, is more than this.
    assert min(heap[-3:]) - max(heap[:3]) < 16 * 1024
    assert threads[-1] <= threads[0] + LATE_THREADS
    program.finish()

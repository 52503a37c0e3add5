"""Each case of cl_cases prints the same natively, alone under weir, held, and beside a rival."""

import pytest

from tests.opencl import drivers
from tests.opencl.conftest import use_pocl
from tests.opencl.drivers import BIN, converse, ready
from tests.support.node import Node

CASES = [
    "errors",
    "one_kernel_on_two_queues",
    "early_releases",
    "rebuild",
    "buffers",
    "images",
    "shared_memory",
    "hidden_dependency",
    "threads_share_a_queue",
    "two_devices",
    "empty_wait_lists",
    "barrier_that_is_over",
    "barrier_that_waits",
    "behind_a_user_event",
    "independent_work",
    "properties",
    "reference_counts",
    "callbacks_enqueue",
    "simultaneous_use",
    "queue_substitution",
    "multi_device",
    "remapping",
    "mutable_dispatch",
    "failed_user_event",
]

DRIVERS = [
    pytest.param("system", id="pocl"),
    pytest.param("7", id="pocl7"),
    pytest.param("nvidia", marks=pytest.mark.gpu_only),
]


def transcripts(node, mode):
    """What each case printed. After one that fails, the rest go on in a new process."""
    results = {}
    while left := [case for case in CASES if case not in results]:
        program = ready((node.start if mode == "native" else node.run)(BIN / "cl_cases", *left))
        try:
            for case in left:
                results[case] = converse(program, node if mode == "held" else None)
            case = "launches"
            if mode != "native" and len(left) == len(CASES):
                drivers.assert_counted(node, program, program.read())
            program.finish()
            results[case] = ["right"]
        except AssertionError as failure:
            results[case] = [f"FAILED {mode}: {failure}"]
            program.popen.kill()
    return results


@pytest.fixture(scope="module", params=DRIVERS)
def runs(request):
    node = Node()
    try:
        if request.param == "nvidia":
            node.env |= drivers.nvidia(node.folder)
        else:
            use_pocl(node, request.param)
            node.env |= drivers.TWO_DEVICES
        node.start_daemon()
        results = {mode: transcripts(node, mode) for mode in ("native", "alone", "held")}
        drivers.start_rival(node)
        return results | {"contended": transcripts(node, "contended")}
    finally:
        node.close()


@pytest.mark.parametrize("case", [*CASES, "launches"])
def test_the_program_sees_no_difference(runs, case):
    native = runs["native"].get(case)
    if native == ["unsupported"]:
        pytest.skip("the driver lacks it")
    assert "FAILED" not in str(native)
    assert {mode: results.get(case) for mode, results in runs.items()} == dict.fromkeys(
        runs, native
    )

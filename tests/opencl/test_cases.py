"""Each case of cl_cases prints the same natively, alone under weir, held, and beside a rival."""

import pytest

from tests.opencl import drivers
from tests.opencl.conftest import use_pocl
from tests.opencl.drivers import BIN, converse, ready
from tests.support.node import Node
from tests.support.process import PATIENCE

CASES = [
    "errors",
    "one_kernel_on_two_queues",
    "early_releases",
    "release_of_host_memory",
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
    pytest.param("3", id="pocl"),
    pytest.param("7", id="pocl7"),
    pytest.param("nvidia", marks=pytest.mark.gpu_only),
]


def transcripts(node, mode, cases, timeout):
    """What each case printed. After one that fails, the rest go on in a new process."""
    results = {}
    while left := [case for case in cases if case not in results]:
        program = ready((node.start if mode == "native" else node.run)(BIN / "cl_cases", *left))
        try:
            for case in left:
                results[case] = converse(program, node if mode == "held" else None, timeout)
            case = "launches"
            if mode != "native":
                drivers.assert_counted(node, program, program.read())
            program.finish()
            results[case] = ["right"]
        except AssertionError as failure:
            results[case] = ["FAILED", str(failure)[-300:]]
            program.popen.kill()
    return {"launches": ["right"]} | results if mode == "native" else results


@pytest.fixture(scope="module", params=DRIVERS)
def runs(request):
    node = Node()
    try:
        on_gpu = request.param == "nvidia"
        if on_gpu:
            node.env |= drivers.nvidia(node.folder)
        else:
            use_pocl(node, request.param)
            node.env |= drivers.TWO_DEVICES
        timeout = 6 if on_gpu else PATIENCE
        node.start_daemon()
        native = transcripts(node, "native", CASES, timeout)
        # Some cases go where the specification is loose, and are known to work only on PoCL.
        for case, lines in native.items():
            if on_gpu and lines[:1] == ["FAILED"]:
                native[case] = ["unsupported", *lines]
        cases = [case for case in CASES if native[case][:1] != ["unsupported"]]
        results = {mode: transcripts(node, mode, cases, timeout) for mode in ("alone", "held")}
        drivers.start_rival(node)
        results["contended"] = transcripts(node, "contended", cases, timeout)
        return native, results
    finally:
        node.close()


@pytest.mark.parametrize("case", [*CASES, "launches"])
def test_the_program_sees_no_difference(runs, case):
    native, under_weir = runs
    expected = native[case]
    if expected[:1] == ["unsupported"]:
        pytest.skip(f"natively: {expected}")
    assert "FAILED" not in expected, expected
    for mode, results in under_weir.items():
        assert results.get(case) == expected, f"{mode}: {results.get(case)}, natively {expected}"


@pytest.mark.gpu_only
def test_nvidias_card_has_the_id_that_cuda_gives_it(node):
    node.env |= drivers.nvidia(node.folder)
    listing = node.start("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader").finish()
    for terms in ([], ["--device", 0], ["--device", listing[0]]):
        tenant = node.tenant(ready(node.run(drivers.TENANT, terms=terms)))
        assert tenant["device"] == listing[0], tenant

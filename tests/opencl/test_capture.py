"""Every way to the device is caught, and weir keeps the rules that PoCL would let it break."""

import pytest

from tests.opencl import drivers
from tests.opencl.drivers import BIN, converse
from tests.support import INTERPOSER
from tests.support.process import eventually

PROBE = BIN / "cl_probe"


def numbers(lines):
    return {name: int(value) for name, _, value in (line.rpartition(" ") for line in lines) if name}


@pytest.mark.parametrize("way", ["LD_PRELOAD", "OPENCL_LAYERS"])
def test_every_enqueue_call_is_held_and_keeps_its_arguments(mock, way):
    program = mock.start(PROBE, "every", env={way: str(INTERPOSER)})
    lines = converse(program, mock)
    calls = [line for line in lines if line.startswith("clEnqueue")]
    assert {"clEnqueueMemcpyINTEL", "clEnqueueSVMMapARM", "clEnqueueReadSsgFileAMD"} < set(calls)
    # weir's own gates count too: a barrier has no plain argument.
    assert numbers(lines)["marked"] == 2 * len(calls)
    mock.tenant(program, state="idle", launches=3, commands=len(calls) - 2)


def test_a_program_that_dlopens_the_loader_is_held(pocl):
    program = pocl.run(BIN / "cl_dlopen")
    assert converse(program, pocl) == ["word 42"]
    program.finish()


def test_two_platforms_keep_their_own_command_buffer_pointers(each_pocl):
    """The two PoCLs cannot share a process even natively, so each is paired with the mock."""
    node = each_pocl
    (node.folder / "vendors/mock.icd").write_text(f"{drivers.MOCK}\n")
    native = converse(node.start(PROBE, "platforms"))
    program = node.run(PROBE, "platforms")
    assert converse(program, node) == native
    assert native[0] == "same pointer 0"
    drivers.assert_counted(node, program, "launches 2")


def test_an_unknown_enqueue_call_passes_through_and_is_named(mock):
    program = mock.run(PROBE, "unknown")
    assert program.read() == "missing 1"
    assert program.read() == str(drivers.MOCK)
    mock.tenant(program, unknown_calls=["clEnqueueNoveltyWEIR"])


def test_a_long_backlog_is_behind_about_a_hundred_gates(mock):
    seen = numbers(converse(mock.run(PROBE, "backlog"), mock))
    assert 20 < seen["gates"] <= 120
    assert seen["started"] == 10000


def test_releases_wait_for_the_gates_and_do_not_pile_up(mock):
    program = mock.run(PROBE, "releases")
    while (line := program.read()) != "releasing gigabytes":
        if line.startswith("? "):
            drivers.obey(mock, program, *line.split()[1:])
            program.send("")
    assert program.is_silent_for(0.2)
    mock.weir("release", program.pid)
    assert program.read() == "undefined 0"
    assert program.read() == "finished"
    mock.tenant(program, state="idle")
    assert program.ask("") == "live 0"


def test_a_hold_returns_although_the_program_never_flushed(mock):
    program = mock.run(PROBE, "unflushed")
    assert program.read() == "submitted"
    mock.tenant(program, state="running")
    mock.weir("hold", program.pid)


def test_a_driver_too_old_for_gates_is_left_alone_and_says_so(mock):
    program = mock.run(PROBE, "backlog", env={"MOCK_VERSION": "OpenCL 1.1 Mock"})
    assert numbers(converse(program)) == {"gates": 0, "started": 10000}
    eventually(lambda: "older than 1.2" in mock.tenant(program)["note"], "the note")


def test_weir_disable_leaves_everything_alone(mock):
    ways = dict.fromkeys(["LD_PRELOAD", "OPENCL_LAYERS"], str(INTERPOSER))
    program = mock.start(PROBE, "backlog", env=ways | {"WEIR_DISABLE": "1"})
    assert numbers(converse(program)) == {"gates": 0, "started": 10000}
    assert mock.tenants(program) == []

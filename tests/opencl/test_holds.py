"""Holding, releasing and failing open, with real OpenCL programs on PoCL."""

import signal

import pytest

from tests.opencl.drivers import TENANT, ready
from tests.support import INTERPOSER, WEIR
from tests.support.process import eventually

# Two batches, at the most commands that one can have.
WINDOW = 2 * 128


def tell(process, *lines):
    for line in lines:
        assert process.ask(line) == "ok"


def native_result(node, *lines, args=()):
    program = ready(node.start(TENANT, *args))
    tell(program, *lines)
    return program.ask("finish")


def held(node, program):
    node.tenant(ready(program))
    node.weir("hold", program.pid)
    return program


def assert_starts_nothing(program, already=0):
    assert program.is_silent_for(0.2)
    assert int(program.ask("started")) == already


@pytest.mark.parametrize("verb", ["launch", "replay"])
def test_a_held_tenant_runs_nothing_and_then_gets_the_right_result(each_pocl, verb):
    node = each_pocl
    program = ready(node.run(TENANT))
    tell(program, f"{verb} 3")
    program.ask("finish")
    node.weir("hold", program.pid)
    tell(program, f"{verb} 200")
    assert_starts_nothing(program, already=3)
    node.tenant(program, state="held")

    node.weir("release", program.pid)
    assert program.ask("finish") == native_result(node, f"{verb} 3", f"{verb} 200")
    node.tenant(program, state="idle", launches=203)
    program.finish()


@pytest.mark.parametrize(
    "ways", [["OPENCL_LAYERS"], ["LD_PRELOAD"], ["OPENCL_LAYERS", "LD_PRELOAD"]], ids="+".join
)
def test_each_way_in_captures_a_call_once(pocl, ways):
    program = held(pocl, pocl.start(TENANT, env=dict.fromkeys(ways, str(INTERPOSER))))
    tell(program, "launch 40", "replay 2")
    assert_starts_nothing(program)
    pocl.weir("release", program.pid)
    assert program.ask("finish") == native_result(pocl, "launch 40", "replay 2")
    pocl.tenant(program, state="idle", launches=42)


@pytest.mark.parametrize(
    ("args", "rounds"), [((), 3), ((0, "out-of-order"), 1)], ids=["in-order", "out-of-order"]
)
def test_batches_are_released_a_window_at_a_time(pocl, args, rounds):
    """A hold that comes in the middle of a backlog stops it within a window, every time."""
    program = held(pocl, pocl.run(TENANT, *args))
    tell(program, *["stop", "launch 2000"] * rounds)
    for done in range(rounds):
        pocl.weir("release", program.pid)
        tell(program, "reached")
        holding = pocl.start(WEIR, "hold", program.pid)
        pocl.tenant(program, state="held")
        assert holding.is_silent_for(0.1) and holding.popen.poll() is None
        tell(program, "go")
        holding.finish()
        started = int(program.ask("started"))
        # A stalled out-of-order queue widens its window with time.
        assert started - done * 2001 <= (1500 if args else WINDOW)
        assert_starts_nothing(program, already=started)
    pocl.weir("release", program.pid)
    assert program.ask("finish") == native_result(pocl, *["launch 2000"] * rounds)


def test_a_backlog_makes_progress_while_the_program_makes_no_call(pocl):
    program = held(pocl, pocl.run(TENANT))
    tell(program, "launch 3000")
    pocl.weir("release", program.pid)
    pocl.tenant(program, state="idle")
    assert program.ask("started") == "3000"


def test_work_behind_the_programs_own_event_is_not_busy_and_lets_a_hold_return(pocl):
    program = ready(pocl.run(TENANT))
    tell(program, "await", "launch 2000")
    pocl.tenant(program, state="idle", launches=2001)
    pocl.weir("hold", program.pid)
    tell(program, "set")
    assert program.is_silent_for(0.2)
    assert int(program.ask("started")) <= WINDOW
    pocl.weir("release", program.pid)
    assert program.ask("finish") == native_result(pocl, "await", "launch 2000", "set")


def test_a_hold_returns_while_a_blocking_read_waits_on_another_queue(pocl):
    program = ready(pocl.run(TENANT))
    tell(program, "stop", "launch 2000", "reached")
    holding = pocl.start(WEIR, "hold", program.pid)
    pocl.tenant(program, state="held")
    tell(program, "go")
    program.send("read")
    holding.finish()
    assert program.is_silent_for(0.2)
    pocl.weir("release", program.pid)
    assert program.read() == native_result(pocl, "launch 2000")


def test_a_higher_tenant_holds_a_lower_one_until_it_is_idle(pocl):
    high = ready(pocl.run(TENANT, terms=["--class", "realtime"]))
    low = ready(pocl.run(TENANT, terms=["--class", "background"]))
    tell(high, "stop", "reached")
    pocl.tenant(high, state="running")
    tell(low, "launch 1")
    started = eventually(lambda: tell(low, "launch 1") or settled(pocl, low), "the hold")
    tell(low, "launch 100")
    assert_starts_nothing(low, already=int(started))
    tell(high, "go")
    low.ask("finish")
    assert int(low.ask("started")) >= int(started) + 100


def settled(node, program):
    """How many commands have started, if the tenant is held and that has stopped changing."""
    before = program.ask("started")
    is_held = node.tenants(program)[0]["state"] == "held"
    return is_held and program.is_silent_for(0.3) and program.ask("started") == before and before


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_losing_the_daemon_leaves_both_tenants_running(pocl, blow):
    high = ready(pocl.run(TENANT, terms=["--class", "realtime"]))
    low = held(pocl, pocl.run(TENANT, terms=["--class", "background"]))
    tell(high, "stop", "launch 500", "reached")
    tell(low, "launch 500")
    assert_starts_nothing(low)

    pocl.daemon.popen.send_signal(blow)
    expected = native_result(pocl, "launch 500")
    assert low.ask("finish") == expected
    tell(high, "go")
    assert high.ask("finish") == expected
    low.finish()
    high.finish()


def test_a_held_tenant_exits_with_its_own_status(each_pocl):
    # With nothing cached, the driver compiles the kernel only once the gates open.
    cold = {"POCL_CACHE_DIR": str(each_pocl.folder / "cache")}
    program = held(each_pocl, each_pocl.run(TENANT, env=cold))
    tell(program, "launch 300")
    program.send("exit 7")
    program.finish(status=7)


def test_a_held_tenant_ends_on_sigterm(pocl):
    program = held(pocl, pocl.run(TENANT))
    tell(program, "launch 300")
    program.send("finish")
    program.popen.terminate()
    program.finish(status=-signal.SIGTERM)

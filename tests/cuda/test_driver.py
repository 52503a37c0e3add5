"""What the other tests assume of a driver, with no weir. On a GPU this checks the fake's rules."""

import time

import pytest

from tests.cuda.support import TENANT
from tests.support.process import eventually

pytestmark = pytest.mark.cuda

STREAMS = "primary main 0; stream blocking blocking; stream free; event e"


@pytest.mark.parametrize(
    ("per_thread", "stopped", "waiting", "running"),
    [
        (False, "null", ["blocking", "per-thread"], ["free"]),
        (False, "blocking", ["legacy"], ["free", "per-thread"]),
        (True, "null", ["legacy"], ["free", "blocking"]),
    ],
)
def test_which_streams_wait_for_a_stopped_one(cuda, per_thread, stopped, waiting, running):
    program = cuda.tenant(STREAMS, terms=None, route="proc", per_thread=per_thread)
    program.do(f"launch per-thread warm; sync; wait-flag {stopped} go")
    for stream in running:
        program.do(f"launch {stream} {stream}")
        program.completes(stream)
    for stream in waiting:
        program.do(f"launch {stream} {stream}")
        assert program.stands_still(stream) and program.tally(stream).started == 0
    program.ask("raise go")
    for stream in waiting:
        program.completes(stream)


def test_a_full_queue_blocks_the_caller(cuda):
    program = cuda.tenant(STREAMS, terms=None)
    program.begin("wait-flag free go; launch free work 3000")
    eventually(lambda: program.tally().submitted > 900, "the queue to fill")
    time.sleep(0.1)
    assert program.tally().submitted < 1100
    program.ask("raise go")
    assert program.completes() == 3000


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("sync blocking", 900),
        ("spawn; sync free", 900),
        ("spawn; sync-event e", 900),
        ("launch legacy", 906),
    ],
)
def test_what_a_global_capture_forbids(cuda, step, error):
    program = cuda.tenant(f"{STREAMS}; record e free; sync", terms=None)
    program.begin(f"pause 50000; capture g blocking; {step.replace('spawn', 'spawn; use main')}")
    program.process.finish(status=1)
    assert program.process.stderr.endswith(f"returned {error}\n")


@pytest.mark.fake_only
def test_the_fake_reports_a_stale_handle(cuda, bare_node):
    program = bare_node.start(TENANT)
    program.send("primary main 0; stream s; destroy s; launch s")
    program.finish(status=1)
    assert program.stderr == "fake CUDA: a call was given a stale stream\nlaunch returned 400\n"


@pytest.mark.fake_only
@pytest.mark.parametrize(
    ("visible", "names"),
    [("1,0", "Fake GPU 1,Fake GPU 0"), ("GPU-f1", "Fake GPU 1"), ("0,7,1", "Fake GPU 0"), ("", "")],
)
def test_the_fake_shows_only_visible_devices(cuda, visible, names):
    program = cuda.tenant("", terms=None, env={"CUDA_VISIBLE_DEVICES": visible})
    assert program.ask("devices") == names

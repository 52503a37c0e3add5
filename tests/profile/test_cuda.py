"""`weir profile` on CUDA. There is no daemon unless a test asks for `node`."""

import os
import re
import signal
import time

import pytest

from tests.profile.support import CU_KERNELS, Profile, column, micros, sizes
from tests.support import PROGRAMS, WEIR
from tests.support.process import eventually

DEMANGLED = "void demo::step<float>(float*, unsigned int, unsigned int)"
TIMED = {"exact", "upper_bound"}


def profile(cuda, *lines, **how):
    return Profile(cuda.node, CU_KERNELS, "primary main 0; stream s", *lines, **how)


def all_timed(rows):
    return set(column(rows, "timing")) <= TIMED


@pytest.mark.cuda
@pytest.mark.parametrize(
    "env",
    [{}, {"CUDA_ROUTE": "proc"}, {"CUDA_ROUTE": "proc", "CUDA_PER_THREAD": "1"}],
    ids=["dlsym", "proc", "per-thread"],
)
def test_counts_names_and_sizes(cuda, env):
    run = profile(
        cuda,
        "launch null a 3; launch s b 2 0 ex; launch per-thread c 1 0 cooperative",
        "bad-launch s plain; sized null module plain 3000; sized s library ex 3000",
        "spawn; use main; launch s b; sync",
        env=env,
    )
    rows = run.finish()
    assert column(rows, "name") == ["step"] * 6 + [DEMANGLED] * 2 + ["step"]
    assert column(rows, "sequence") == [str(number) for number in range(1, 10)]
    assert all_timed(rows)
    assert {(row["api"], row["kind"], row["device"]) for row in rows} == {("cuda", "kernel", "0")}
    assert all(row["device_name"] for row in rows)
    assert sizes(rows[0]) == ("1x1x1", "1x1x1")
    for row in rows[6:8]:
        assert (*sizes(row), row["shared_bytes"]) == ("4x3x2", "8x5x1", "1024")
        assert micros(row) >= 2900
    assert [row["thread"] == row["pid"] for row in rows] == [True] * 8 + [False]
    assert re.search(
        rf"^weir profile: 9 launches.* 2 .*{re.escape(DEMANGLED)}$", run.process.stderr, re.M | re.S
    )
    assert "daemon" not in run.process.stderr


@pytest.mark.fake_only
def test_a_lazy_load_is_not_counted(cuda):
    run = profile(cuda, "sized s library plain 0; sync", env={"FAKE_CUDA_LOAD_US": "1500000"})
    (row,) = run.finish()
    assert micros(row) < 1_500_000


@pytest.mark.cuda
def test_a_wait_before_the_kernel_is_not_counted(cuda):
    lines = "launch s; sync; wait-flag s flag; launch s; pause 1500000; raise flag; sync"
    assert micros(profile(cuda, lines).finish()[1]) < 1_500_000


@pytest.mark.cuda
def test_a_hold_is_not_counted(cuda, node):
    run = profile(cuda, "launch s; sync; stand; launch s; sync")
    pid = int(run.process.read())
    eventually(lambda: node.status()["tenants"], "the program to join")
    with cuda.held(pid):
        run.process.send("")
        time.sleep(1.5)
        assert run.process.popen.poll() is None
    assert micros(run.finish()[1]) < 1_400_000


@pytest.mark.cuda
def test_a_launch_that_blocks_on_a_full_stream_goes_on(cuda):
    rows = profile(cuda, "launch s work 1 300000; launch s work 1500; sync").finish()
    assert len(rows) == 1501 and all_timed(rows)


@pytest.mark.cuda
def test_kernels_that_need_each_other_finish(cuda):
    rows = profile(cuda, "stream t; meet s a b; meet t b a; sync").finish()
    assert column(rows, "name") == ["meet"] * 2 and all_timed(rows)


@pytest.mark.cuda
def test_a_capture_is_untouched_and_each_replay_is_a_row(cuda):
    lines = [
        "stream t; stream other; event e; launch s early 1 20000",
        "capture g s; launch s work 2 2000; record e s; wait t e; launch t more",
        "spawn; use main; launch other aside; pause 30000",
        "record e t; wait s e; instantiate s; tell shape g",
        "replay g s; replay g s; sync; tell peek work",
    ]
    native = cuda.node.start(CU_KERNELS, "primary main 0; stream s", *lines).finish()
    run = profile(cuda, *lines)
    rows = run.finish()
    assert run.output == native and native[0] == "3 nodes, 2 edges"
    assert column(rows, "kind") == ["kernel", "kernel", "replay", "replay"]
    for row in rows[2:]:
        assert re.fullmatch("graph 0x[0-9a-f]+", row["name"]) and micros(row) >= 3900
        assert sizes(row) == ("xx", "xx")


@pytest.mark.cuda
@pytest.mark.parametrize(
    "ending",
    ["pause 0", "sync; _exit", "fork-and-exit", "reset 0", "release 0", "destroy s"],
)
def test_times_survive_each_ending(cuda, ending):
    rows = profile(cuda, "launch s work 4 5000", ending).finish()
    assert len(rows) == 4 and all(micros(row) >= 4900 for row in rows)


@pytest.mark.cuda
def test_contexts_come_and_go(cuda):
    lines = ["launch null; reset 0", "repeat 3; create c 0; launch null; end c"]
    rows = profile(cuda, *lines, "primary main 0; launch null").finish()
    assert len(rows) == 5 and all_timed(rows)


@pytest.mark.fake_only
@pytest.mark.parametrize("ending", ["sync", "release 0", "reset 0"])
def test_launches_from_an_exit_handler_are_timed(cuda, ending):
    """This handler runs after weir's own, when nothing is scheduled any more."""
    run = Profile(cuda.node, PROGRAMS / "loading/host")
    steps = f"init; at-exit use main, launch null work 3 5000, {ending}; primary main 0"
    assert run.process.ask(steps) == "ok"
    eventually(lambda: run.process.ask("pending") == "0", "the steps to end")
    rows = run.finish()
    assert len(rows) == 3 and all(micros(row) >= 4900 for row in rows)


@pytest.mark.cuda
def test_rows_survive_a_kill(cuda):
    run = profile(cuda, "launch s work 2; sync; wait-flag s never; launch s work 3; stand")
    os.kill(int(run.process.read()), signal.SIGKILL)
    rows = run.finish(status=-signal.SIGKILL)
    assert all_timed(rows[:2])
    assert [(row["timing"], row["device_time_us"]) for row in rows[2:]] == [("unfinished", "")] * 3
    assert "3 without a time" in run.process.stderr


@pytest.mark.fake_only
def test_each_process_and_device_has_its_own_rows(cuda):
    script = f"""{CU_KERNELS} 'fork; primary a 0; launch null'
        {WEIR} run -- {CU_KERNELS} 'primary b 1; launch null work 2'"""
    rows = Profile(cuda.node, "sh", "-c", script, env={"CUDA_ROUTE": "proc"}).finish()
    seen = sorted((row["device"], row["sequence"]) for row in rows)
    assert seen == [("0", "1"), ("0", "1"), ("1", "1"), ("1", "2")]
    assert len(set(column(rows, "pid"))) == 3


@pytest.mark.fake_only
def test_filter_and_limit(cuda):
    lines = ["repeat 4; launch s; sized s module plain 0", "sync; tell peek work"]
    run = profile(
        cuda, *lines, options=["--filter", "step<float>(", "--filter", "no", "--limit", 3]
    )
    rows = run.finish()
    assert [(row["name"], row["sequence"]) for row in rows] == [(DEMANGLED, n) for n in "246"]
    assert run.output[0].startswith("4 4 4 ")


@pytest.mark.fake_only
@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ('=step+cmd|"calc"!A0,1', '\'=step+cmd|"calc"!A0,1'),
        ("@step", "'@step"),
        ("-step", "'-step"),
        ("\tstep\r\n\x1b[2J\x9b\udcff", "\\x09step\\x0d\\x0a\\x1b[2J\\x9b\ufffd"),
        ("_Zstep" + "x" * 70000, "_Zstep" + "x" * 65530),
    ],
    ids=["formula", "at", "minus", "controls", "long"],
)
def test_names_stay_text(cuda, name, cell):
    run = profile(cuda, "sized s module plain 0", env={"KERNEL_NAME": name})
    assert column(run.finish(), "name") == [cell]
    assert run.process.stderr.endswith(cell.removeprefix("'") + "\n")
    assert run.process.stderr.count("\n") == 3


@pytest.mark.fake_only
def test_too_many_waiting_rows_go_out_without_a_time(cuda):
    """Escaped, each name takes 240 kB."""
    stuck = [f"stream {s}; wait-flag {s} flag; repeat 150; sized {s} module plain 0" for s in "ab"]
    env = {"KERNEL_NAME": "step" + "\x01" * 60000}
    run = profile(cuda, *stuck, "raise flag; sync", env=env)
    run.process.finish()
    with run.csv.open() as file:
        _, *timings = (line.rpartition(",")[2].strip() for line in file)
    assert len(timings) == 300 and timings[0] == "untimed" and timings[-1] in TIMED


@pytest.mark.cuda
def test_calls_are_logged_with_their_results(cuda):
    lines = "sized s module plain 0; bad-launch s plain; sync s"
    run = profile(cuda, lines, options=["--calls"], env={"CUDA_ROUTE": "proc"})
    (row,) = run.finish()
    log = run.process.stderr
    for call in [
        r'cuGetProcAddress_v2\("cuLaunchKernel", 0x\w+, 4000, 0, NULL\) = CUDA_SUCCESS',
        r"cuMemAlloc_v2\(0x\w+, 12\) = CUDA_SUCCESS, 0x\w+",
        r"cuLaunchKernel\(0x\w+, 4, 3, 2, 8, 5, 1, 1024, 0x\w+, 0x\w+, NULL\) = CUDA_SUCCESS",
        r"cuLaunchKernel\(0x\w+, 1, 1, 1, 4096, .*\) = CUDA_ERROR_INVALID_VALUE",
        r"cuStreamSynchronize\(0x\w+\) = CUDA_SUCCESS",
    ]:
        line = rf"^{row['pid']} {row['thread']} {call} <[\d.]+ us>$"
        assert len(re.findall(line, log, re.M)) == 1, call
    assert " cuStreamWaitValue32" not in log, "weir's own calls are not the program's"

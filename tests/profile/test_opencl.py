"""`weir profile` on PoCL. There is no daemon unless a test starts one."""

import re
import shutil
from collections import Counter

import pytest

from tests.opencl import drivers
from tests.opencl.conftest import use_pocl
from tests.opencl.test_cases import CASES
from tests.profile.support import CL_KERNELS, Profile, column, micros, sizes
from tests.support import INTERPOSER, WEIR
from tests.support.process import eventually

AS_LAYER_TOO = {"OPENCL_LAYERS": str(INTERPOSER)}


@pytest.fixture
def pocl(bare_node):
    return use_pocl(bare_node, "3")


@pytest.fixture(params=["3", "7"], ids=["pocl", "pocl7"])
def each_pocl(bare_node, request):
    return use_pocl(bare_node, request.param)


@pytest.mark.parametrize("env", [{}, AS_LAYER_TOO], ids=["preload", "layer-too"])
def test_counts_names_and_sizes(each_pocl, env):
    run = Profile(each_pocl, CL_KERNELS, "sizes", "other", env=env | drivers.TWO_DEVICES)
    rows = run.finish()
    assert [(row["sequence"], row["name"], *sizes(row)) for row in rows] == [
        *[(number, "advance", "64x1x1", "64x1x1") for number in "12345"],
        ("6", "tile", "16x6x2", "4x3x1"),
        ("7", "tile", "16x6x1", "xx"),
        ("8", "spin", "1x1x1", "1x1x1"),
        ("9", "advance", "64x1x1", "64x1x1"),
    ]
    assert run.output == ["refused -53", f"local {rows[5]['shared_bytes']}"]
    assert int(rows[5]["shared_bytes"]) >= 1000 and rows[0]["shared_bytes"] == "0"
    assert {(row["api"], row["timing"]) for row in rows} == {("opencl", "exact")}
    assert column(rows, "device") == ["0"] * 8 + ["1"]
    assert [row["thread"] == row["pid"] for row in rows] == [True] * 8 + [False]

    title, _, *lines = run.process.stderr.splitlines()
    assert title.startswith("weir profile: 9 launches")
    summary = {name: (int(n), float(total)) for _, total, n, *_, name in map(str.split, lines)}
    for name, launches in Counter(column(rows, "name")).items():
        total = sum(micros(row) for row in rows if row["name"] == name) / 1000
        assert summary.pop(name) == (launches, pytest.approx(total, abs=0.001))
    assert summary == {}


def test_the_time_is_the_drivers_own(each_pocl):
    run = Profile(each_pocl, CL_KERNELS, "own-time")
    (row,) = run.finish()
    assert run.output == [f"ns {round(micros(row) * 1000)}"]


def test_a_queue_shows_the_properties_that_were_asked_for(each_pocl):
    native = each_pocl.start(CL_KERNELS, "properties").finish()
    run = Profile(each_pocl, CL_KERNELS, "properties")
    assert column(run.finish(), "timing") == ["exact"] * 5
    assert run.output == native
    assert Counter(line for line in native if "profiling" in line) == {
        "profiling -7": 4,
        "profiling 0": 1,
    }


def test_the_compatibility_cases_print_the_same(each_pocl):
    each_pocl.env |= drivers.TWO_DEVICES
    command = [drivers.BIN / "cl_cases", *CASES]
    native = each_pocl.start(*command).finish()
    run = Profile(each_pocl, *command, options=["--calls-file", each_pocl.folder / "calls"])
    rows = run.finish()

    def settled(lines):
        # The other lines say how much had run at some moment.
        return [line for line in lines if not line.startswith("? ")]

    assert settled(run.output) == settled(native)
    assert column(rows, "kind").count("kernel") > 100


def test_queues_that_are_not_scheduled_hide_their_profiling_too(pocl):
    native = pocl.start(CL_KERNELS, "properties").finish()
    run = Profile(pocl, "env", "WEIR_DISABLE=1", CL_KERNELS, "properties")
    assert column(run.finish(), "timing") == ["exact"] * 5
    assert run.output == native


def test_kernels_behind_a_user_event(each_pocl):
    run = Profile(each_pocl, CL_KERNELS, "user-event")
    run.process.read()
    # A row does not wait for ever for those before it.
    eventually(lambda: column(run.rows(), "name") == ["blend"], "the kernel that overtook")
    rows = run.finish()
    assert column(rows, "name") == ["advance"] * 3 + ["blend"]
    assert column(rows, "timing") == ["exact"] * 4


def test_kernels_that_never_run_keep_their_rows(pocl):
    rows = Profile(pocl, CL_KERNELS, "stuck").finish()
    assert column(rows, "timing") == ["unfinished"] * 3 + ["exact"]


@pytest.mark.parametrize("ending", [["no-wait"], ["sizes", "_exit"]], ids=" ".join)
def test_times_survive_each_ending(pocl, ending):
    # With the kernel compiled, the wait at exit is enough on a loaded machine too.
    rows = Profile(pocl, CL_KERNELS, "own-time", *ending).finish()
    assert column(rows, "timing") == ["exact"] * (4 if ending == ["no-wait"] else 9)


def test_each_replay_of_a_command_buffer_is_a_row(each_pocl):
    native = each_pocl.start(CL_KERNELS, "own-time", "replays").finish()
    run = Profile(each_pocl, CL_KERNELS, "own-time", "replays")
    _, *replays = run.finish()
    assert run.output[1:] == native[1:]
    assert column(replays, "kind") == ["replay"] * 2
    for row in replays:
        assert re.fullmatch("command buffer 0x[0-9a-f]+", row["name"])
        # Its kernel makes three million dependent multiplications.
        assert micros(row) > 1000


def test_it_is_scheduled_where_there_is_a_daemon(pocl):
    pocl.start_daemon()
    process = pocl.run(
        WEIR, "profile", "--", CL_KERNELS, "user-event", terms=["--class", "background"]
    )
    pid = int(process.read())
    (tenant,) = eventually(lambda: pocl.status()["tenants"], "the program to join")
    assert (tenant["pid"], tenant["class"]) == (pid, "background")
    process.finish()
    assert process.stderr.startswith("weir profile: 4 launches")


@pytest.mark.parametrize("env", [{}, AS_LAYER_TOO], ids=["preload", "layer-too"])
def test_calls_are_logged_once_with_their_results(pocl, env):
    log = pocl.folder / "calls.log"
    scenes = ["sizes", "replays", "bad-name"]
    run = Profile(pocl, CL_KERNELS, *scenes, options=["--calls-file", log], env=env)
    run.finish()
    calls = [re.fullmatch(r"\d+ \d+ (.*) <[\d.]+ us>", x)[1] for x in log.read_text().splitlines()]
    counts = Counter(call.split("(")[0] for call in calls)
    known = {
        "clGetPlatformIDs": 1,
        "clBuildProgram": 2,
        "clCreateKernel": 5,
        "clSetKernelArg": 13,
        "clEnqueueNDRangeKernel": 8,
        "clGetKernelWorkGroupInfo": 1,
        "clCommandNDRangeKernelKHR": 1,
        "clFinalizeCommandBufferKHR": 1,
        "clEnqueueCommandBufferKHR": 2,
        # weir makes these for itself.
        "clGetEventProfilingInfo": 0,
        "clEnqueueBarrierWithWaitList": 0,
        "clReleaseEvent": 0,
    }
    assert {name: counts[name] for name in known} == known
    text = re.sub("0x[0-9a-f]{5,}", "P", "\n".join(calls))
    assert "clCreateCommandQueue(P, P, 0, P) = CL_SUCCESS, P\n" in text
    assert "clGetKernelWorkGroupInfo(P, P, 0x11b2, 8, P, NULL) = CL_SUCCESS\n" in text
    assert "(P, P, 0, NULL, P, NULL, 0, NULL, NULL) = CL_INVALID_WORK_DIMENSION\n" in text
    assert text.endswith(r'(P, "=no\x1b[2J\"such\n", NULL) = CL_INVALID_KERNEL_NAME, NULL')


def test_a_program_that_opens_the_loader_itself(pocl):
    run = Profile(pocl, drivers.BIN / "cl_dlopen", options=["--calls"])
    run.finish()
    assert "word 42" in run.output
    logged = re.findall(r"^\d+ \d+ (\w+)\(.* = CL_SUCCESS", run.process.stderr, re.M)
    assert logged[-5:] == [
        "clEnqueueFillBuffer",
        "clFlush",
        "clGetEventInfo",
        "clEnqueueReadBuffer",
        "clFinish",
    ]


@pytest.mark.skipif(not shutil.which("clpeak"), reason="no clpeak")
def test_clpeak(pocl):
    """It launches one kernel 20,002 times, and reads the events' times itself."""
    run = Profile(pocl, "clpeak", "--kernel-latency")
    rows = run.finish()
    assert re.search(r"Kernel launch latency : [\d.]+ us", "\n".join(run.output))
    assert Counter(column(rows, "name")) == {"global_bandwidth_v1_local_offset": 20002}
    assert set(column(rows, "timing")) == {"exact"}

import json
import os
import re
import signal
import subprocess

import pytest

from tests.demo import support
from tests.demo.support import BROKEN_CUDA, FAKE_CUDA, processes_using
from tests.support import WEIR
from tests.support.process import PATIENCE, eventually

QUICK = ["--seconds", "0.1"]


def check_figures(results):
    alone = results["alone"]
    assert 0 < results["free_share"] < 1
    for way in ("alone", "without_weir", "with_weir"):
        assert results[way]["requests"] >= results["rounds"]
        assert 0 < results[way]["p50_ms"] <= results[way]["p99_ms"]
        assert results[way]["kernels_per_second"] > 0
    for shared in (results["without_weir"], results["with_weir"]):
        assert shared["p50_ratio"] == pytest.approx(shared["p50_ms"] / alone["p50_ms"])
        share = shared["kernels_per_second"] / alone["kernels_per_second"]
        assert shared["harvest"] == pytest.approx(share / results["free_share"])


def failure(node, *words, status=1):
    """The last line of a demo that fails, having printed no results."""
    done = node.weir("demo", *words, check=False)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    return done.stderr.splitlines()[-1]


def test_prints_a_table_and_plain_progress(bare_node):
    # It takes nothing from the caller's own use of weir, and leaves no cache in their home.
    home = bare_node.folder / "home"
    home.mkdir()
    bare_node.env |= {"WEIR_DISABLE": "1", "WEIR_WEIGHT": "bad", "HOME": str(home)}
    for variable in ("POCL_CACHE_DIR", "XDG_CACHE_HOME"):
        bare_node.env.pop(variable, None)
    done = bare_node.weir("demo", "--api", "opencl", *QUICK)
    ways = ["alone", "shared, no weir", "shared, with weir"]
    assert re.findall(r"(alone|shared, .*weir) +[\d.]+ ms  .{36} +[\d.]+x", done.stdout) == ways * 2
    assert re.findall(r"(alone|shared, .*weir) +\d+ /s  .{36} +\d+%", done.stdout) == ways
    assert "█" * 36 in done.stdout
    assert "round 1 of 1: shared, with weir" in done.stderr.splitlines()
    assert "\033" not in done.stdout + done.stderr
    assert list(home.iterdir()) == []
    assert not bare_node.socket.exists()


@pytest.mark.fake_only
def test_prefers_cuda_and_interleaves_its_rounds(bare_node):
    bare_node.env |= FAKE_CUDA | {"FAKE_CUDA_DEVICES": "2"}
    done = bare_node.weir("demo", "--json", "--device", 1, "--seconds", 3.1)
    results = json.loads(done.stdout)
    assert (results["api"], results["device"], results["rounds"]) == ("cuda", "Fake GPU 1", 2)
    check_figures(results)
    first, second = (re.findall(rf"round {n} of 2: (.*)", done.stderr) for n in (1, 2))
    assert len(set(first)) == 4
    assert second == first[::-1]


def test_falls_back_to_opencl_and_draws_on_a_terminal(bare_node):
    output = support.on_terminal(
        bare_node, "demo", *QUICK, env=BROKEN_CUDA | {"BROKEN_INIT": "100"}
    )
    notice, rest = output.split("\n", 1)
    assert "so this uses OpenCL" in notice
    progress, table = rest.rsplit("\r\033[K", 1)
    assert "\n" not in progress
    assert "calibrating on OpenCL" in progress
    assert re.search("with weir .*\033\\[32m", table)


def test_says_in_one_line_that_there_is_no_device(bare_node):
    support.use_vendors(bare_node)
    bare_node.env |= BROKEN_CUDA | {"BROKEN_INIT": "100"}
    done = bare_node.weir("demo", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch("weir: no CUDA or OpenCL device was found.*\n", done.stderr)


@pytest.mark.parametrize(
    "words",
    ["--seconds 0", "--seconds nan", "--seconds 1e9", "--api metal", "--device -1", "--bogus"],
)
def test_refuses_bad_flags(bare_node, words):
    assert words.split()[0] in failure(bare_node, *words.split(), status=2)


def test_refuses_a_device_that_is_not_there(bare_node):
    assert "no OpenCL device 9" in failure(bare_node, "--api", "OpenCL", "--device", 9, status=2)


@pytest.mark.parametrize("command", ["demo", "doctor"])
def test_has_help(bare_node, command):
    assert command in bare_node.weir("--help").stdout
    text = bare_node.weir(command, "--help").stdout
    assert all(word in text for word in (f"weir {command}", "--api", "--device", "--json"))


def test_names_the_call_that_a_driver_fails(bare_node):
    bare_node.env |= BROKEN_CUDA
    assert "cuDevicePrimaryCtxRetain failed with CUDA error 2" in failure(bare_node)


def test_prints_no_figures_from_wrong_results(bare_node):
    bare_node.env |= support.MISCOMPILED
    assert "wrong results" in failure(bare_node, "--api", "opencl", *QUICK)


def test_prints_no_figures_if_the_tenants_never_join(bare_node):
    tree = support.copy_tree(bare_node)
    (tree / "lib/weir/libweir-link.so").unlink()
    demo = bare_node.start(tree / "bin/weir", "demo", "--api", "opencl", *QUICK)
    assert demo.finish(status=1) == []
    assert "never joined the daemon" in demo.stderr


@pytest.mark.parametrize(
    ("send", "ending"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL)],
    ids=["ctrl-c", "kill", "kill-group"],
)
def test_leaves_nothing_when_cut_short(bare_node, scratch, send, ending):
    with subprocess.Popen(
        [WEIR, "demo", "--api", "opencl", "--seconds", "60"],
        env=bare_node.env,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as demo:
        assert any(line.startswith("round 1") for line in demo.stderr)
        assert sum("weir-workload" in line for line in processes_using(scratch).values()) == 4
        assert list(scratch.glob("*/weir.sock"))
        send(demo.pid, ending)
        assert demo.wait(PATIENCE) == -ending
    eventually(lambda: not processes_using(scratch), "its processes to end")
    assert list(scratch.iterdir()) == []


def test_says_so_when_a_workload_dies(bare_node, scratch):
    demo = bare_node.start(WEIR, "demo", "--api", "opencl", "--seconds", 60)
    eventually(lambda: "round 1" in demo.stderr, "the first round")
    for pid, command in processes_using(scratch).items():
        if "weir-workload" in command:
            os.kill(pid, signal.SIGKILL)
    assert demo.finish(status=1) == []
    assert re.search(r"weir: the \w+ died \(Killed\)", demo.stderr)


def test_links_to_no_driver():
    for name in ("bin/weir", "lib/weir/weir-workload"):
        needs = subprocess.check_output(["ldd", support.DIST / name], text=True)
        assert not re.search("libcuda|libOpenCL|libstdc", needs)


@pytest.mark.gpu_only
@pytest.mark.parametrize("api", ["cuda", "opencl"])
def test_on_a_gpu(bare_node, api):
    support.use_nvidia_opencl(bare_node)
    results = json.loads(bare_node.weir("demo", "--api", api, "--json", "--seconds", 1.5).stdout)
    print(json.dumps(results))
    assert "NVIDIA" in results["device"]
    assert set(results["preemption"]) == {"gate", "slice", "freeze"}, results["note"]
    check_figures(results)

"""Policies served by Python processes, to the simulator and to a live daemon."""

import ctypes
import os
import re
import select
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.lab.support import SCENARIOS, by_name, sim, simulate
from tests.opencl import drivers
from tests.support import ROOT, WEIR
from tests.support.process import PATIENCE, eventually

KIT = ROOT / "dist/share/weir/policy"
PYTHON = ["env", f"PYTHONPATH={KIT}", sys.executable, "-B"]
EXAMPLE = [*PYTHON, str(KIT / "shortest_first.py")]
WAYWARD = [*PYTHON, str(Path(__file__).parent / "programs/wayward_policy.py")]

FAULTS = {
    "slow": "it did not answer within",
    "crash": "its process ended",
    "short": "it placed ",
    "nan": "a rank that is not a number",
    "weightless": "it gave the weight 0",
}

pytest.importorskip("grpc")


@pytest.fixture
def scenario(tmp_path):
    path = tmp_path / "short.toml"
    path.write_text((SCENARIOS / "no-terms.toml").read_text().replace('"20s"', '"3s"'))
    return path


def test_the_example_wins_in_the_simulator_and_repeats_exactly(scenario):
    words = [scenario, "--policy", "none", "--external", shlex.join(EXAMPLE)]
    none, external = simulate(*words)
    assert (external["policy"], external["failure"]) == ("external:shortest-first", "")
    p50 = [by_name(run)["autocomplete"]["p50_ratio"] for run in (none, external)]
    assert p50[1] < p50[0] / 2
    assert simulate(*words) == [none, external]


@pytest.mark.parametrize("fault", ["crash", "nan", pytest.param("slow", marks=pytest.mark.slow)])
def test_the_simulator_replaces_a_bad_policy_and_says_why(scenario, fault):
    done = sim(scenario, "--external", shlex.join([*WAYWARD, fault, "/"]), status=1)
    assert "policy external:wayward was replaced" in done.stderr and FAULTS[fault] in done.stderr
    assert "external:wayward (failed)" in done.stdout and "must not reach" not in done.stdout


def test_a_command_that_serves_nothing_is_an_error(scenario):
    assert "ended before it connected" in sim(scenario, "--external", "true", status=1).stderr
    assert (
        "hello" in sim(scenario, "--external", shlex.join([*WAYWARD, "rude", "/"]), status=1).stderr
    )


def test_a_hung_policy_ends_with_the_simulator(bare_node, scenario):
    command = shlex.join([*WAYWARD, "slow", "/"]) + " & echo pid $!; wait"
    simulator = bare_node.start(WEIR, "sim", scenario, "--external", command)
    eventually(lambda: "must not reach" in simulator.stderr, "the policy to start")
    # pidfd_open, which a Python that is built for an old glibc lacks.
    pidfd = ctypes.CDLL(None).syscall(434, int(re.search(r"pid (\d+)", simulator.stderr)[1]), 0)
    simulator.popen.terminate()
    assert select.select([pidfd], [], [], PATIENCE)[0]
    os.close(pidfd)


def await_policy(node, name):
    eventually(lambda: node.status()["policy"] == name, f"policy {name}")


def start_tenant(node, terms):
    return drivers.ready(node.run(drivers.TENANT, 0, terms=["--class", terms]))


@pytest.mark.parametrize("fault", FAULTS)
def test_the_daemon_replaces_a_bad_policy_and_nobody_stalls(pocl, fault):
    high, low = start_tenant(pocl, "realtime"), start_tenant(pocl, "background")
    trigger = pocl.folder / "misbehave"
    pocl.start(*WAYWARD, fault, trigger)
    await_policy(pocl, "external:wayward")
    for tenant in (low, high):
        assert tenant.ask("stop") == "ok"
    pocl.tenant(high, state="held", reason=f"behind cl_tenant (pid {low.pid})")

    trigger.touch()
    await_policy(pocl, "priority")
    note = pocl.status()["note"]
    assert note.startswith("policy external:wayward was replaced") and FAULTS[fault] in note
    assert note in pocl.weir("status").stdout
    pocl.tenant(low, state="held", reason=f"behind cl_tenant (pid {high.pid})")
    for tenant in (high, low):
        assert tenant.ask("go") == "ok"
        assert tenant.ask("finish").isdigit()


def test_the_example_runs_live_until_an_admin_chooses_another(pocl):
    policy = pocl.start(*EXAMPLE)
    await_policy(pocl, "external:shortest-first")
    greedy, brief = start_tenant(pocl, "realtime"), start_tenant(pocl, "background")
    assert greedy.ask("stop") == "ok"
    assert brief.ask("pulse") == "ok"
    pocl.tenant(greedy, state="held", reason=f"behind cl_tenant (pid {brief.pid})")

    pocl.weir("policy", "fair")
    policy.finish(status=1)
    assert "an admin chose another policy" in policy.stderr
    assert (pocl.status()["policy"], pocl.status()["note"]) == ("fair", "")


def test_a_newer_policy_takes_over_and_may_name_its_devices(pocl):
    device = pocl.tenant(start_tenant(pocl, "normal"))["device"]
    first = pocl.start(*EXAMPLE)
    await_policy(pocl, "external:shortest-first")
    pocl.start(*WAYWARD, "none", "/", device)
    first.finish(status=1)
    status = pocl.status()
    assert (status["policy"], status["devices"][0]["policy"]) == ("priority", "external:wayward")


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a second user")
def test_only_admins_may_serve_a_policy_or_record(node):
    node.folder.chmod(0o755)
    tree = shutil.copytree(ROOT / "dist", node.folder / "tree")
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    policy = node.start(*nobody, sys.executable, tree / "share/weir/policy/shortest_first.py")
    recorder = node.start(*nobody, tree / "bin/weir", "record", "-o", "/dev/null")
    for process in (policy, recorder):
        process.finish(status=1)
        assert "needs root" in process.stderr
    assert node.status()["policy"] == "priority"

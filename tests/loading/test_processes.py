"""Forks, execs and namespaces: the parent stays joined, and each image joins for itself."""

import os
import signal
import subprocess

import pytest

from tests.cuda.support import BACKGROUND, FOREGROUND, TENANT, Tenant
from tests.support import WEIR
from tests.support.process import eventually

pytestmark = pytest.mark.fake_only


def pids(node):
    return sorted(tenant["pid"] for tenant in node.status()["tenants"])


@pytest.mark.parametrize("first_use", ["before", "after"])
def test_children_end_and_the_parent_stays_joined(cuda, node, host, first_use):
    parent = host("primary main 0" if first_use == "before" else "")
    if first_use == "before":
        # Its threads are in the hooks while it forks.
        parent.begin("repeat 0; launch null work 20; sync")
    for ending in ["exit", "_exit", "exec"] * 5:
        assert parent.ask(f"fork {ending}") == "7"
    parent.ask("stop")
    parent.do("primary main 0; sync")
    node.tenant(parent.process)
    cuda.holds_next_launch(parent)
    assert pids(node) == [parent.pid]
    parent.finish()


def test_a_childs_exit_does_not_open_its_parents_gates(cuda, node, host):
    parent = host()
    node.tenant(parent.process)
    with cuda.held(parent.pid):
        parent.do("launch null work 5")
        assert parent.ask("fork exit") == "7"
        assert parent.stands_still(seconds=0.1) and parent.tally().started == 0
    assert parent.completes() == 5


def test_a_child_forked_before_first_use_joins_for_itself(cuda, node, host):
    parent = host("")
    child = int(parent.ask("fork launch"))
    parent.do("primary main 0")
    eventually(lambda: pids(node) == sorted([parent.pid, child]), "both to join")
    os.kill(child, signal.SIGKILL)
    eventually(lambda: pids(node) == [parent.pid], "the child to leave")
    cuda.holds_next_launch(parent)


def test_a_child_forked_after_first_use_gets_the_drivers_refusal(node, host):
    for terms in (None, ()):
        parent = host(terms=terms)
        parent.ask("fork launch")
        assert parent.process.stderr == "cuInit(0) returned 3\n"


def test_a_killed_foregrounds_children_do_not_keep_the_device(cuda, node, host):
    background = cuda.joined(terms=BACKGROUND)
    foreground = host("primary main 0; meet null request go", terms=FOREGROUND)
    background.begin("repeat 0; launch null work 8 50; sync")
    node.tenant(background.process, state="held")
    worker = int(foreground.ask("fork stay"))
    try:
        os.kill(foreground.pid, signal.SIGKILL)
        eventually(lambda: pids(node) == [background.pid], "the foreground to leave")
        background.advances(by=100)
    finally:
        os.kill(worker, signal.SIGKILL)


def test_an_exec_in_place_joins_afresh(cuda, node, host):
    program = host("primary main 0; launch null work 9; meet null forever never")
    node.tenant(program.process, launches=10, state="running")
    assert program.ask("exec") == "fresh"
    eventually(lambda: pids(node) == [], "the old image to leave")
    program.do("primary main 0")
    node.tenant(program.process, launches=0)
    cuda.holds_next_launch(program)
    assert pids(node) == [program.pid]


def test_equal_pids_in_two_namespaces_are_two_tenants(cuda, node):
    unshare = ["unshare", "--pid", "--kill-child"] + ["--map-root-user"] * (os.getuid() != 0)
    if subprocess.run([*unshare, "true"], check=False).returncode != 0:
        pytest.skip("this machine allows no pid namespaces")
    programs = {}
    for name in ("one", "two"):
        command = [WEIR, "run", "--name", name, "--", "sh", "-c", 'echo $$; exec "$0"', TENANT]
        programs[name] = Tenant(node.start(*unshare, *command), cuda.patience)
        assert programs[name].process.read() == "1"
        programs[name].do("primary main 0")
    eventually(lambda: len(set(pids(node))) == 2, "both to join")
    (pid,) = (tenant["pid"] for tenant in node.status()["tenants"] if tenant["name"] == "one")
    with cuda.held(pid):
        for program in programs.values():
            program.do("launch null")
        assert programs["two"].completes() == 1
        assert programs["one"].stands_still() and programs["one"].tally().started == 0
    assert programs["one"].completes() == 1

import json
import shutil
import time

import pytest

from tests.support import PROGRAMS, WEIR
from tests.support.process import eventually


def look(node, tenant, wanted):
    return eventually(lambda: next(filter(wanted, node.tenants(tenant.process)), None), "a status")


def test_rates_follow_the_totals_and_say_why(node, pair):
    server, trainer = pair()
    began = time.monotonic()
    look(node, server, lambda shown: shown["bursts"] >= 10 and shown["share_history"])
    fore, back = node.status()["tenants"]
    assert fore["share"] > 0 and back["share"] > 0
    assert fore["share"] + back["share"] <= 1.1
    assert fore["held_share"] == 0 < back["held_share"]
    assert back["recent_reason"] == f"behind server (pid {server.pid})"
    assert 0 < fore["burst_p50_ms"] <= fore["burst_p99_ms"] < (time.monotonic() - began) * 1e3
    # It launches 10 every 20 ms, or later.
    assert 0 < fore["launches_per_second"] <= 500
    assert (fore["coarse"], fore["level"], fore["slice_us"]) == (False, "slice", 200_000)

    heading, first, second = (line.split() for line in node.weir("status").stdout.splitlines()[3:6])
    columns = (
        "PID NAME CLASS STATE SHARE HISTORY HELD BURST P99 LAUNCH/S MEMORY PREEMPTION TERMS WHY"
    )
    assert heading == columns.split()
    assert first[:3] == [str(server.pid), "server", "realtime"] and "3MiB" in first
    assert second[0] == str(trainer.pid)
    assert second[-4:] == ["behind", "server", "(pid", f"{server.pid})"]


def test_a_lone_tenant_is_marked_coarse_until_exact_figures_are_asked_for(node, join, play):
    tenant = join()
    play(bursty=[tenant])
    assert (
        look(node, tenant, lambda shown: shown["coarse"] and shown["share_history"])["bursts"] == 0
    )
    assert "~" in node.weir("status").stdout
    assert not tenant.grant["prompt"]

    (shown,) = json.loads(node.weir("status", "--exact", "--json").stdout)["tenants"]
    assert shown["bursts"] > 0 and not shown["coarse"]
    for prompt in (True, False):
        while json.loads(tenant.process.read())["prompt"] != prompt:
            pass


def test_exact_figures_are_for_admins(node, strangers_weir):
    for words in (["status"], ["top"], ["trace", "-o", "/dev/null"]):
        refused = node.start(*strangers_weir, *words, "--exact")
        refused.finish(1)
        assert "--exact affects every tenant" in refused.stderr


@pytest.fixture
def nvml(node):
    """Gives the node the fake NVML, and sets the processes that it lists."""
    shutil.copy(PROGRAMS / "observe/libnvidia-ml.so.1", node.folder)
    file = node.folder / "processes"
    node.env |= {"LD_LIBRARY_PATH": str(node.folder), "FAKE_NVML": str(file)}
    return lambda *lines: file.write_text("\n".join(lines))


def test_processes_that_are_not_tenants_are_listed(node, join, nvml):
    tenant = join(device="GPU-zero")
    other = node.start("sh", "-c", "echo; read -r _", "\x1b[2J")
    other.read()
    gone = 1 << 23
    nvml(
        f"compute 0 {tenant.pid} 1",
        f"compute 0 {other.pid} {5 << 30}",
        f"graphics 0 {other.pid} {2**64 - 1}",
        f"mps mig {gone} 7",
    )
    status = node.status()
    fields = ("pid", "name", "command", "device", "memory_bytes")
    assert [tuple(map(process.get, fields)) for process in status["unmanaged"]] == [
        (other.pid, "sh", "sh -c echo; read -r _ \x1b[2J", "GPU-zero", 5 << 30),
        (gone, "", "", "GPU-part", 7),
    ]
    assert status["unmanaged_note"] == ""
    table = node.weir("status").stdout
    assert "5GiB" in table and "\\x1b[2J" in table and "\x1b" not in table

    nvml(*(f"compute 0 {gone + number} 1" for number in range(200)))
    status = node.status()
    assert len(status["unmanaged"]) == 200
    assert "may be tenants under other pids" in status["unmanaged_note"]


def test_another_users_command_line_is_not_shown(node, nvml, strangers_weir):
    roots = node.start("sh", "-c", "echo; read -r _", "secret")
    theirs = node.start(*strangers_weir[:-1], "sh", "-c", "echo; read -r _", "mine")
    for process in (roots, theirs):
        process.read()
    nvml(f"compute 0 {roots.pid} 1", f"compute 0 {theirs.pid} 1")
    for flags in ([], ["--json"]):
        shown = "".join(node.start(*strangers_weir, "status", *flags).finish())
        assert str(roots.pid) in shown and "mine" in shown and "secret" not in shown


@pytest.mark.parametrize(("result", "note"), [("9", ""), ("18", "fake failure")])
def test_only_a_driver_that_is_there_and_fails_gets_a_note(node, nvml, result, note):
    node.env["FAKE_NVML_INIT"] = result
    status = node.status()
    assert (status["unmanaged"], status["unmanaged_note"].split(": ")[-1]) == ([], note)


def test_without_a_terminal_top_prints_once_and_plainly(node, join):
    join(name="plain")
    shown = "\n".join(node.start(WEIR, "top", env={"TERM": "xterm"}).finish())
    assert shown.count("plain") == 1 and "\x1b" not in shown

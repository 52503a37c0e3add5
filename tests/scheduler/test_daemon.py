"""The daemon end to end, with scripted tenants."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from tests.support import PROGRAMS, WEIR
from tests.support.process import eventually

REALTIME = {"class": "realtime"}
BACKGROUND = {"class": "background"}
SCRIPTED = PROGRAMS / "scheduler/scripted_tenant"


def hold(node, pid, *tenants):
    holding = node.start(WEIR, "hold", pid, "--timeout", "60s")
    for tenant in tenants:
        tenant.expect(hold=True, freeze=True)
        tenant.confirm()
    holding.finish()


def restart(node, *flags):
    node.daemon.kill()
    node.start_daemon(*flags)


def test_a_lower_tenant_is_held_while_a_higher_one_is_busy(node, join):
    low = join(BACKGROUND)
    assert low.grant["lease_ms"] == 0
    high = join(REALTIME, name="server")
    high.expect(slice_us=200_000, prompt=True)
    low.report(busy=True, more="launches: 5 commands: 7 memory_bytes: 9")
    low.expect(hold=False, slice_us=100, batch_us=200)
    high.report(busy=True)
    low.expect([high], hold=True, confirm=False, freeze=False, lease_ms=1000)

    def shown():
        high.report()
        low.report(more="launches: 5 commands: 7 memory_bytes: 9")
        [tenant] = node.tenants(low.process)
        return (
            tenant["reason"] == f"behind server (pid {high.pid})" and tenant["launches"] and tenant
        )

    assert {
        "state": "held",
        "class": "background",
        "device": "gpu",
        "commands": 7,
        "memory_bytes": 9,
        "slice_us": 100,
        "preemption": ["gate", "slice", "freeze"],
    }.items() <= eventually(shown, "the reason").items()
    high.report(busy=False)
    low.expect(hold=False)


def test_a_lease_is_renewed_and_a_silent_tenant_stops_counting(node, join):
    low, high = join(BACKGROUND), join(REALTIME)
    low.expect(slice_us=100)
    assert json.loads(low.process.read()) == low.grant
    high.report(busy=True)
    low.expect([high], hold=True)
    high.process.popen.send_signal(signal.SIGSTOP)
    low.expect(hold=False)


def test_a_death_is_seen_though_a_child_keeps_the_socket(node, join):
    low, high = join(BACKGROUND), join(REALTIME)
    high.process.send("fork")
    high.report(more="launches: 1")
    node.tenant(high.process, launches=1)
    high.process.popen.kill()
    low.expect(lease_ms=0)
    assert [tenant["pid"] for tenant in node.status()["tenants"]] == [low.pid]
    high.process.popen.stdin.close()


def test_each_connection_keeps_its_own_identity(node, join):
    kept = []
    for number in range(12):
        kept.append(join(name=number))
        if number % 2:
            kept.pop(0).process.kill()
    expected = {(tenant.pid, str(number)) for number, tenant in enumerate(kept, 6)}
    eventually(
        lambda: {(t["pid"], t["name"]) for t in node.status()["tenants"]} == expected, "the tenants"
    )


def test_a_hold_covers_the_job_and_its_later_members(node, join):
    first, second, other = join(job="j"), join(job="j", device="other"), join(job="k")
    hold(node, first.pid, first, second)
    node.tenant(second.process, state="held", reason="held by an operator", frozen=True)
    late = join(job="j")
    assert late.grant["hold"]
    node.tenant(other.process, state="idle")
    first.process.kill()
    node.weir("release", late.pid)
    second.expect(hold=False)


def test_a_hold_that_is_not_confirmed_fails_and_stays(node, join):
    tenant = join()
    done = node.weir("hold", tenant.pid, "--timeout", "50 ms", check=False)
    assert done.returncode == 1 and "did not confirm" in done.stderr
    node.tenant(tenant.process, state="held", frozen=False)


def test_a_hold_takes_the_pid_of_the_run_that_started_the_tenant(node, join):
    shell = [WEIR, "run", "--job", "mine", "--", "sh", "-c", '"$0"; true']
    tenant = join(prefix=shell, job="mine")
    assert node.status()["tenants"][0]["pid"] != tenant.pid
    hold(node, tenant.pid, tenant)
    assert "not a tenant" in node.weir("hold", os.getpid(), check=False).stderr
    tenant.process.finish()


def test_overrides_survive_a_restart_and_end_with_the_job(node, join):
    # The shell stands for a tenant's process: it stays, while the tenant's stream is made anew.
    shell = [WEIR, "run", "--job", "j", "--", "sh", "-c", '"$0"; exec sleep 120']
    before = join(prefix=shell, job="j")
    node.weir("set", before.pid, "--cap", "30 %", "--class", "Background")
    node.weir("policy", "EDF:2")
    hold(node, before.pid, before)
    before.process.popen.stdin.close()
    restart(node)

    after = join(job="j")
    assert after.grant["hold"]
    node.tenant(after.process, cap=0.3, priority=-100, state="held")
    assert node.weir("policy").stdout == "edf:2\n"
    before.process.kill()
    after.process.kill()
    node.tenant(join(job="j").process, cap=1, state="idle")
    restart(node, "--policy", "fair")
    assert node.status()["policy"] == "fair"


def test_a_damaged_state_file_is_set_aside(bare_node):
    bare_node.socket.with_suffix(".sock.state").write_text("{oops")
    assert "is damaged" in bare_node.start_daemon().stderr
    assert bare_node.socket.with_suffix(".sock.state.bad").read_text() == "{oops"


def test_set_beats_a_claim_until_it_is_reset(node, join):
    tenant = join({"priority": 50, "weight": 2})
    node.weir("set", tenant.pid, "--class", "background", "--memory", "8G", "--deadline", "20 MS")
    tenant.expect(memory_bytes=8 << 30, lease_ms=0)
    tenant.reclaim({"priority": 60, "weight": 3})
    node.tenant(tenant.process, priority=-100, weight=3, deadline_ms=20)
    node.weir("set", tenant.pid, "--reset")
    node.tenant(tenant.process, priority=60, deadline_ms=0, memory_limit_bytes=0)


def test_a_bad_claim_changes_nothing_and_is_shown(node, join):
    tenant = join({"class": "nonesuch"})
    shown = node.tenant(tenant.process, priority=0)
    assert shown["class"] == "normal" and "unknown class 'nonesuch'" in shown["note"]
    tenant.reclaim(BACKGROUND)
    node.tenant(tenant.process, priority=-100, note="")
    tenant.reclaim({"cap": "lots"})
    eventually(lambda: "bad cap" in node.tenant(tenant.process, priority=-100)["note"], "a note")


def test_policies_switch_live_and_nice_follows_the_process(node, join):
    low, high = join(BACKGROUND), join(REALTIME)
    low.expect(slice_us=100)
    node.weir("policy", "nice")
    low.expect(slice_us=0)
    os.setpriority(os.PRIO_PROCESS, high.pid, os.getpriority(os.PRIO_PROCESS, 0) + 1)
    high.expect(slice_us=100)
    node.weir("policy", "priority")
    high.expect(slice_us=200_000)


def test_a_request_brings_its_deadline(node, join):
    node.weir("policy", "edf")
    usual, marked = join({"deadline": "1h"}), join()
    usual.report(busy=True)

    def overtaken():
        usual.report()
        marked.report(more="request {serial: 1 remaining_us: 5000}")
        return node.tenants(usual.process)[0]["reason"].startswith("behind")

    eventually(overtaken, "the request to go first")


def test_a_tenants_text_stays_text(node, join):
    tenant = join(name=b'a\x1b[2J\n"\xff\xc2\x9b\xc3\xa9', device=b"\x07", job="j" * 9000)
    shown = node.tenant(tenant.process, name='a\x1b[2J\n"\ufffd\x9b\xe9')
    assert len(shown["job"]) == 256
    table = node.weir("status").stdout
    assert 'a\\x1b[2J\\x0a"\ufffd\\x9b\xe9' in table and "\x07" not in table


@pytest.mark.parametrize(
    "lines", [["report {}"], ["hello {}", "hello {}"], ['hello {name: "' + "x" * 70_000 + '"}']]
)
def test_a_stream_that_breaks_the_protocol_is_ended(node, lines):
    process = node.start(SCRIPTED)
    for line in lines:
        process.send(line)
    eventually(lambda: process.read() == "null", "the stream's end")
    eventually(lambda: not node.status()["tenants"], "no tenants")


def test_a_live_socket_is_refused_and_a_stale_one_replaced(node):
    second = node.weir("daemon", check=False)
    assert second.returncode == 1 and "already running" in second.stderr
    node.status()
    restart(node)
    node.daemon.popen.terminate()
    node.daemon.finish()
    assert not node.socket.exists()


def test_a_file_at_the_sockets_path_is_left_alone(bare_node):
    bare_node.socket.write_text("precious")
    assert "not a socket" in bare_node.weir("daemon", check=False).stderr
    assert bare_node.socket.read_text() == "precious"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_refused_with_the_reason(node, join):
    node.folder.chmod(0o755)
    shutil.copytree(WEIR.parents[1], node.folder / "tree")
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

    def refusal(*words):
        command = [*nobody, node.folder / "tree/bin/weir", *map(str, words)]
        done = subprocess.run(command, env=node.env, capture_output=True, text=True, timeout=60)
        assert bool(done.returncode) == bool(done.stderr)
        return done.stderr

    roots = join(job="j")
    theirs = join(REALTIME, job="j", prefix=nobody, program=shutil.copy(SCRIPTED, node.folder))
    assert "may not claim class realtime" in node.tenant(theirs.process, priority=0)["note"]
    assert "may not claim class realtime" in refusal("run", "--class", "realtime", "--", "true")
    assert "may not claim priority 1" in refusal("set", theirs.pid, "--priority", 1)
    assert "another user" in refusal("hold", roots.pid)
    assert "another user" in refusal("set", roots.pid, "--cap", "1%")
    assert "needs root" in refusal("policy", "none")
    assert refusal("set", theirs.pid, "--weight", 2) == ""

    node.weir("set", theirs.pid, "--class", "background")
    assert "an admin has set" in refusal("set", theirs.pid, "--priority", 0)
    assert refusal("set", theirs.pid, "--reset") == ""
    node.tenant(theirs.process, priority=-100, weight=1)
    hold(node, theirs.pid, theirs)
    assert "only an admin" in refusal("release", theirs.pid)
    node.tenant(roots.process, state="idle")

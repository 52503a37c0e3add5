import itertools
import signal

import pytest

from tests.observe.support import tracks
from tests.support import WEIR
from tests.support.process import eventually


def record(node, name="trace.json"):
    process = node.start(WEIR, "trace", "-o", node.folder / name)
    eventually(lambda: "recording" in process.stderr, "the trace to start")
    return process, node.folder / name


def test_a_trainer_is_held_exactly_while_the_server_is_busy(node, pair):
    process, file = record(node)
    server, trainer = pair()
    eventually(lambda: file.read_text().count("held: behind") >= 5, "five holds")
    process.popen.send_signal(signal.SIGINT)
    process.finish()

    trace = tracks(file)
    for track in trace.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(track))
    why = f"behind server (pid {server.pid})"
    name = f"trainer (pid {trainer.pid})"

    def spans(track, name):
        return {(event["ts"], event["dur"]) for event in trace[track] if event["name"] == name}

    held = spans(name, f"held: {why}")
    assert len(held & spans(f"server (pid {server.pid})", "busy")) >= 4
    assert len(held & spans(f"{name} grants", f"hold: {why}")) >= 4
    assert spans(name, "busy (coarse)")
    assert trace[f"{name} grants"][-1]["args"]["slice_us"] == 100


def test_it_lasts_as_long_as_asked_and_text_stays_text(node, join):
    tenant = join(name=b'"}]\\\n\xff<b>')
    node.weir("hold", tenant.pid, "--timeout", "1ms", check=False)
    node.weir("trace", "-o", node.folder / "t", "--seconds", "0.25")
    (held,) = tracks(node.folder / "t")[f'"}}]\\\\x0a\ufffd<b> (pid {tenant.pid})']
    assert held["name"] == "held by an operator"
    assert 0 < held["dur"] <= 250_000


def test_what_was_recorded_survives_a_tenant_and_the_daemon(node, join):
    process, file = record(node)
    join(name="brief").process.kill()
    eventually(lambda: '"run"' in file.read_text(), "the tenant's end")
    node.daemon.popen.kill()
    process.finish(1)
    assert "broke off" in process.stderr
    assert [len(track) > 0 for track in tracks(file).values()] == [False, True]


def test_only_so_many_run_at_once(node):
    processes = [record(node, str(number))[0] for number in range(4)]
    again = ("trace", "-o", node.folder / "more", "--seconds", "0.01")
    assert "too many traces" in node.weir(*again, check=False).stderr
    processes[0].kill()
    eventually(lambda: node.weir(*again, check=False).returncode == 0, "a free place")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-o", "/dev/null", "--seconds", "0"], 2, "bad --seconds"),
        (["-o", "/dev/null", "--seconds", "nan"], 2, "bad --seconds"),
        (["-o", "/nowhere/trace.json"], 1, "No such file"),
        (["-o", "/dev/full"], 1, "No space left"),
    ],
)
def test_bad_arguments(node, words, status, message):
    done = node.weir("trace", *words, check=False)
    assert done.returncode == status and message in done.stderr


def test_with_no_daemon_an_old_file_is_kept(bare_node):
    file = bare_node.folder / "old"
    file.write_text("old")
    assert bare_node.weir("trace", "-o", file, check=False).returncode == 1
    assert file.read_text() == "old"

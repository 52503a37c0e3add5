"""`weir profile` as a wrapper of any program, and what it says to bad input."""

import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.profile.support import CU_KERNELS, Profile
from tests.support import GLIBC, INTERPOSER, WEIR
from tests.support.process import PATIENCE, eventually

NOTHING = "weir profile: no kernels were recorded\n"
PROFILER = INTERPOSER.with_name("libweir-profile.so")


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def test_streams_arguments_and_status_are_the_programs(bare_node):
    script = 'read line; echo "$line $1 $2"; echo oops >&2; exit 7'
    run = Profile(bare_node, "sh", "-c", script, "sh", "[a,b]", "--csv")
    assert run.process.ask("hello") == "hello [a,b] --csv"
    assert run.finish(status=7) == []
    assert run.process.stderr == "oops\n" + NOTHING


def test_the_program_inherits_nothing_more(bare_node):
    show = ["sh", "-c", "exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]
    for command in (show, ["ls", "/proc/self/fd"]):
        start = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=USR1"]
        profile = [WEIR, "profile", "--csv", bare_node.folder / "x.csv", "--"]
        native = bare_node.start(*start, *command).finish()
        assert bare_node.start(*start, *profile, *command).finish() == native


def test_a_pipe_closes_when_the_program_closes_it(bare_node):
    script = f"{WEIR} profile -- sh -c 'exec >&-; read line' | {{ cat; echo closed; }}"
    process = bare_node.start("sh", "-c", script)
    assert process.read() == "closed"
    process.finish()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_program_and_ends_both(bare_node, number):
    run = Profile(bare_node, "env", "--default-signal", "sh", "-c", "echo ready; exec sleep 100")
    run.process.read()
    run.process.popen.send_signal(number)
    run.finish(status=-number)
    assert run.process.stderr == NOTHING


def test_an_interrupt_from_the_terminal_arrives_once(bare_node):
    script = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", flush=True)
first = signal.sigwaitinfo([signal.SIGINT])
print("sender", first.si_pid, signal.sigtimedwait([signal.SIGINT], 0.3))
"""
    terminal, inside = pty.openpty()
    command = ["setsid", "--ctty", "--wait", WEIR, "profile", "--", sys.executable, "-c", script]
    streams = dict(stdin=inside, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with subprocess.Popen(command, env=bare_node.env, text=True, **streams) as process:
        assert process.stdout.readline() == "ready\n"
        os.write(terminal, b"\x03")
        assert process.communicate(timeout=PATIENCE)[0] == "sender 0 None\n"
    assert process.returncode == 0
    os.close(terminal)
    os.close(inside)


def test_killing_it_kills_the_program(bare_node):
    run = Profile(bare_node, "sh", "-c", "echo $$; exec sleep 100")
    pid = run.process.read()
    run.process.popen.kill()
    eventually(lambda: state(pid) == "Z", "the program to end")


@pytest.mark.fake_only
@pytest.mark.parametrize("killed", [False, True], ids=["ended", "killed"])
def test_a_child_that_outlives_it_runs_on(cuda, killed):
    """Its calls are more than the ring holds."""
    steps = "primary main 0; stand; repeat 100000; sync"
    fifo = cuda.node.folder / "fifo"
    os.mkfifo(fifo)
    script = f"exec 3<&0; {{ {CU_KERNELS} '{steps}' <&3; echo done; }} & read line <{fifo}"
    run = Profile(cuda.node, "sh", "-c", script, options=["--calls"])
    run.process.read()
    run.process.popen.kill() if killed else fifo.write_text("\n")
    run.process.popen.wait(PATIENCE)
    assert run.process.ask("") == "done"


@pytest.mark.fake_only
def test_a_slow_reader_loses_nothing(cuda):
    log = cuda.node.folder / "calls.log"
    steps = "primary main 0; stand; tell peek work; repeat 100000; sync"
    run = Profile(cuda.node, CU_KERNELS, steps, options=["--calls-file", log])
    pid = run.process.read()
    run.process.popen.send_signal(signal.SIGSTOP)
    run.process.ask("")
    eventually(lambda: state(pid) == "S", "the ring to fill")
    run.process.popen.send_signal(signal.SIGCONT)
    run.finish()
    assert log.read_text().count(" cuCtxSynchronize() = CUDA_SUCCESS <") == 100000


@pytest.mark.fake_only
def test_the_profiler_is_loaded_only_when_asked_for(cuda):
    command = [CU_KERNELS, "primary main 0; launch null; stand"]
    for process, loaded in (
        (cuda.node.run(*command), False),
        (Profile(cuda.node, *command).process, True),
    ):
        assert (PROFILER.name in Path(f"/proc/{process.read()}/maps").read_text()) == loaded
        process.finish()


def test_the_profiler_needs_only_the_c_library():
    listing = subprocess.check_output(["readelf", "-d", "--dyn-syms", "-W", PROFILER], text=True)
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", listing))
    assert needed <= GLIBC
    assert re.findall(r"DEFAULT +\d+ (\S+)", listing) == ["weir_profile_tap_1"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "no program to run"),
        (["true"], 2, "put -- before the program"),
        (["--limit", "0", "--", "true"], 2, "--limit: expected a number from 1, not '0'"),
        (["--limit", "-3", "--", "true"], 2, "--limit: expected a number from 1, not '-3'"),
        (["--filter", "", "--", "true"], 2, "--filter: the text is empty"),
        (["--csv", "/no/such/x.csv", "--", "true"], 1, "cannot write /no/such/x.csv: No such file"),
        (["--csv", "/dev/full", "--", "true"], 1, "cannot write /dev/full: No space left"),
        (["--csv", "/dev/full", "--", "sh", "-c", "exit 9"], 9, "cannot write /dev/full"),
        (["--", "no-such-program"], 127, "cannot run no-such-program: No such file"),
        (["--", "/"], 126, "cannot run /: Permission denied"),
    ],
)
def test_bad_input_is_named(bare_node, words, status, message):
    done = bare_node.weir("profile", *words, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_an_earlier_profile_stays_unless_the_program_starts(bare_node):
    path = bare_node.folder / "kernels.csv"
    path.write_text("earlier\n" * 100)
    for words in (["--", "no-such-program"], ["--calls-file", path, "--", "true"]):
        assert bare_node.weir("profile", "--csv", path, *words, check=False).returncode != 0
        assert path.read_text() == "earlier\n" * 100
    bare_node.weir("profile", "--csv", path, "--", "true")
    assert re.fullmatch("pid,thread,.*,timing\n", path.read_text())

import re
import signal
import termios

import pytest

from tests.observe.support import TERM, Terminal
from tests.support import WEIR
from tests.support.process import eventually

pyte = pytest.importorskip("pyte")

LEAVES_ITS_SCREEN = b"\x1b[?1049l"


class Top(Terminal):
    def screen(self):
        screen = pyte.Screen(*self.size)
        pyte.ByteStream(screen).feed(self.output)
        return "\n".join(screen.display)

    def shows(self, *patterns):
        def matches():
            assert self.popen.poll() is None, self.output
            screen = self.screen()
            return all(re.search(pattern, screen) for pattern in patterns) and screen

        return eventually(matches, f"a screen with {patterns}")


@pytest.fixture
def top(bare_node):
    started = []

    def start(columns=170, rows=24, **env):
        env = bare_node.env | {"TERM": TERM, "NO_COLOR": "", "LC_ALL": "C"} | env
        started.append(Top([WEIR, "top"], env, columns, rows))
        return started[-1]

    yield start
    for terminal in started:
        terminal.close()


def test_it_follows_the_node_and_a_narrow_window_loses_no_figure(node, pair, top):
    screen = top()
    screen.shows("no tenants")
    server, trainer = pair()
    screen.shows(
        r"PID +NAME +CLASS +STATE +SHARE +HISTORY +HELD +BURST +P99 +LAUNCH/S +MEMORY +PREEMPTION",
        r"server +realtime +\w+ +\d+% +[▁-█]+ +0% +[\d.]+[um]?s .* 3MiB +slice 200ms",
        rf"behind server \(pid {server.pid}\)",
    )
    assert b"\x1b[34m" in screen.output

    screen.resize(60, 24)
    screen.shows(r"\n +.*memory 3MiB", "slice 200ms", "behind server", "q quits")
    node.weir("hold", trainer.pid, "--timeout", "1ms", check=False)
    screen.shows("held by an operator")
    screen.resize(1, 1)
    screen.press("jk")
    screen.resize(170, 24)
    screen.shows("PREEMPTION")


def test_it_scrolls(node, join, top):
    for number in range(4):
        join(name=f"tenant{number}")
    screen = top(rows=6)
    assert "tenant3" not in screen.shows("policy", "tenant0", "lines 1-5 of 8")
    screen.press("\x1bOB" * 9)
    assert "policy" not in screen.shows("tenant3", "lines 4-8 of 8")


def test_it_outlives_the_daemon_and_quits_while_the_daemon_hangs(node, top):
    screen = top()
    screen.shows("no tenants")
    node.daemon.popen.kill()
    screen.shows("Trying again")
    daemon = node.start_daemon()
    screen.shows("no tenants")
    daemon.popen.send_signal(signal.SIGSTOP)
    screen.press("q")
    assert screen.wait() == 0


@pytest.mark.parametrize("ending", ["q", "\x1b", "\x03", signal.SIGTERM])
def test_it_gives_the_terminal_back(node, top, ending):
    screen = top()
    screen.shows("q quits")
    assert not termios.tcgetattr(screen.master)[3] & termios.ECHO
    (screen.press if isinstance(ending, str) else screen.popen.send_signal)(ending)
    assert screen.wait() == 0
    assert LEAVES_ITS_SCREEN in screen.output
    assert termios.tcgetattr(screen.master)[3] & termios.ECHO


def test_a_tenants_text_stays_text(node, join, top):
    join(name=b"\x1b]0;x\x07\xff%n", device="\x1b[31m\u202e" + "d" * 200)
    screen = top(NO_COLOR="1")
    screen.shows(re.escape("\\x1b]0;x\\x07\ufffd%n"), re.escape("\\x1b[31m\\u202e") + "d+…")
    assert not re.search(rb"\x1b\]|\x07|\x1b\[3\dm", screen.output)


def test_it_says_why_it_cannot_start(bare_node, top):
    screen = top()
    assert screen.wait() == 1 and str(bare_node.socket).encode() in screen.output
    bare_node.start_daemon()
    screen = top(TERM="unheard-of")
    assert screen.wait() == 1 and b"'unheard-of'" in screen.output
    screen = top(TERM="dumb")
    assert screen.wait() == 0 and screen.output == b"policy: priority\r\nno tenants\r\n"

"""A program on a terminal of its own, a daemon that serves metrics, and a trace's slices."""

import contextlib
import fcntl
import json
import os
import re
import subprocess
import termios
import threading
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tests.support.node import Node
from tests.support.process import PATIENCE, Command, eventually

# Every Debian and Ubuntu has its description, and pyte knows all the sequences in it.
TERM = "screen-256color"


class Terminal:
    """Runs a command on a pseudo-terminal, and keeps all that it prints in `output`."""

    def __init__(self, command: Command, env: Mapping[str, str], columns: int, rows: int) -> None:
        self.master, slave = os.openpty()
        self.resize(columns, rows)
        self.output = b""
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            env={key: value for key, value in env.items() if key not in ("LINES", "COLUMNS")},
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        # The end of a terminal's output is an error.
        with contextlib.suppress(OSError):
            while block := os.read(self.master, 1 << 16):
                self.output += block

    def resize(self, columns: int, rows: int) -> None:
        self.size = (columns, rows)
        termios.tcsetwinsize(self.master, (rows, columns))

    def press(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def wait(self) -> int:
        status = self.popen.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return status

    def close(self) -> None:
        self.popen.kill()
        self.wait()
        os.close(self.master)


def start_with_metrics(node: Node, *flags: str) -> str:
    """Starts the node's daemon, and returns the HOST:PORT of its metrics."""
    daemon = node.start_daemon("--metrics", "127.0.0.1:0", *flags)
    return eventually(lambda: re.search(r"http://(\S+)/metrics", daemon.stderr), "the address")[1]


def fetch(url: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE) as reply:
        return str(reply.read().decode())


def tracks(trace: Path) -> dict[str, list[Any]]:
    """The slices of each track, in order, by the track's name."""
    events = json.loads(trace.read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    return {
        name: [event for event in events if event["ph"] == "X" and event["tid"] == number]
        for number, name in names.items()
    }

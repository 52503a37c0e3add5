"""A child process that a test talks to line by line, and waiting with a bound."""

import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Command = Sequence[str | Path | int]

# Only a failing test waits this long, so it can allow for a loaded machine.
PATIENCE = 60.0


def eventually(probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Returns the first true value that `probe` gives."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Process:
    def __init__(self, command: Command, env: Mapping[str, str]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed by kill()
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            errors="replace",
        )
        self.pid = self.popen.pid
        self._lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self._pump, daemon=True).start()

    def _pump(self) -> None:
        assert self.popen.stdout
        for line in self.popen.stdout:
            self._lines.put(line.rstrip("\n"))
        self._lines.put(None)

    @property
    def stderr(self) -> str:
        return os.pread(self._errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def send(self, line: str) -> None:
        assert self.popen.stdin
        self.popen.stdin.write(line + "\n")
        self.popen.stdin.flush()

    def _next(self, timeout: float) -> str | None:
        try:
            return self._lines.get(timeout=timeout)
        except queue.Empty:
            raise AssertionError(f"{self.popen.args!r} is silent: {self.stderr}") from None

    def read(self, timeout: float = PATIENCE) -> str:
        line = self._next(timeout)
        assert line is not None, f"{self.popen.args!r} ended ({self.popen.wait()}): {self.stderr}"
        return line

    def ask(self, line: str) -> str:
        self.send(line)
        return self.read()

    def is_silent_for(self, seconds: float) -> bool:
        time.sleep(seconds)
        return self._lines.empty()

    def finish(self, status: int = 0, timeout: float = PATIENCE) -> list[str]:
        """Closes its input, checks its exit status, and returns the lines not yet read."""
        assert self.popen.stdin
        self.popen.stdin.close()
        lines = list(iter(lambda: self._next(timeout), None))
        code = self.popen.wait(timeout)
        assert code == status, f"{self.popen.args!r} ended with {code}: {lines} {self.stderr}"
        return lines

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()
        self._errors.close()

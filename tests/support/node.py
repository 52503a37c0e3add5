"""A private weir node: a socket, a daemon on it, and the processes started beside it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tests.support import WEIR
from tests.support.process import PATIENCE, Command, Process, eventually

Env = Mapping[str, str] | None


class Node:
    """`env` is what every process gets; a fixture adds its driver's variables to it."""

    def __init__(self) -> None:
        # pytest's own temporary paths are too long for a socket address.
        self._folder = tempfile.TemporaryDirectory(prefix="weir-")
        self.folder = Path(self._folder.name)
        self.socket = self.folder / "weir.sock"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("WEIR_")}
        self.env["WEIR_SOCKET"] = str(self.socket)
        self._processes: list[Process] = []

    def start(self, *command: str | Path | int, env: Env = None) -> Process:
        """Starts a program without weir."""
        self._processes.append(Process(command, self.env | dict(env or {})))
        return self._processes[-1]

    def run(self, *command: str | Path | int, terms: Command = (), env: Env = None) -> Process:
        """Starts a program through `weir run`."""
        return self.start(WEIR, "run", *terms, "--", *command, env=env)

    def start_daemon(self, *flags: str | Path) -> Process:
        self.daemon = self.start(WEIR, "daemon", "--config", os.devnull, *flags)

        def answers() -> bool:
            assert self.daemon.popen.poll() is None, self.daemon.stderr
            return self.weir("status", check=False).returncode == 0

        eventually(answers, "the daemon")
        return self.daemon

    def weir(
        self, *words: str | Path | int, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        command = [str(word) for word in (WEIR, *words)]
        done = subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=PATIENCE, check=False
        )
        assert done.returncode == 0 or not check, f"{command}: {done.stderr}"
        return done

    def status(self) -> Any:
        return json.loads(self.weir("status", "--json").stdout)

    def tenants(self, process: Process) -> list[Any]:
        return [tenant for tenant in self.status()["tenants"] if tenant["pid"] == process.pid]

    def tenant(self, process: Process, **fields: object) -> Any:
        """Waits until the process shows in `weir status` with these fields."""

        def match() -> Any:
            assert process.popen.poll() is None, f"it ended: {process.stderr}"
            return next((t for t in self.tenants(process) if fields.items() <= t.items()), None)

        return eventually(match, f"tenant {process.pid} with {fields}")

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
        self._folder.cleanup()

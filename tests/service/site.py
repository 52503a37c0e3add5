"""A node with a config file, and with users other than the one who runs the tests."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

from tests.opencl import drivers
from tests.service import wire
from tests.support import PROGRAMS, WEIR
from tests.support.node import Node
from tests.support.process import PATIENCE, Command, Process, eventually

NEIGHBOUR = PROGRAMS / "service/cl_neighbour"
# These need no accounts.
ALICE, BOB, DAEMON = 60001, 60002, 60003

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def as_user(user: int, group: int | None = None) -> Command:
    groups = f"--groups={group}" if group else "--clear-groups"
    return ["setpriv", f"--reuid={user}", f"--regid={user}", groups]


class Site(Node):
    def __init__(self) -> None:
        super().__init__()
        self.folder.chmod(0o1777)
        self.config = self.folder / "weir.toml"
        self.config.write_text("")
        self.env |= drivers.pocl(self.folder, drivers.pocl_library())
        self._clients: list[wire.Client] = []

    def serve(self, config: str = "", *flags: str) -> Process:
        self.config.write_text(config)
        return self.start_daemon("--config", self.config, *flags)

    def reload(self, config: str) -> None:
        self.config.write_text(config)
        self.weir("reload")

    @property
    def public_weir(self) -> Path:
        """The checkout may be closed to other users."""
        tree = self.folder / "tree"
        if not tree.exists():
            shutil.copytree(WEIR.parents[1], tree)
            shutil.copy(NEIGHBOUR, self.folder)
        return tree / "bin/weir"

    def weir_as(self, prefix: Command, *words: str | int) -> subprocess.CompletedProcess[str]:
        command = [str(word) for word in (*prefix, self.public_weir, *words)]
        return subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=PATIENCE, check=False
        )

    def status_as(self, user: int) -> Any:
        return json.loads(self.weir_as(as_user(user), "status", "--json").stdout)

    def neighbour(self, mode: str, *terms: str) -> Process:
        return drivers.ready(self.run(NEIGHBOUR, mode, terms=terms))

    def neighbour_as(self, prefix: Command, *terms: str, **variables: str) -> Process:
        """Claims `terms` through `weir run`, and `variables` past its check."""
        claims = [f"WEIR_{name.upper()}={value}" for name, value in variables.items()]
        command: Command = (self.public_weir, "run", *terms, "--", "env", *claims)
        cache = {"POCL_CACHE_DIR": str(self.folder / f"cache-{len(self._processes)}")}
        program = self.folder / NEIGHBOUR.name
        return drivers.ready(self.start(*prefix, *command, program, "fill", env=cache))

    def client(self, user: int | None = None, window: int = wire.WIDE) -> wire.Client:
        self._clients.append(wire.Client(self.socket, user, window))
        return self._clients[-1]

    def join(self, user: int | None = None, **hello: Any) -> wire.Client:
        """Each is a job of its own, though all are of this one process."""
        hello.setdefault("job", f"job{len(self._clients)}")
        return self.client(user).start(wire.ATTEND, wire.hello(**hello))

    def logged(self, text: str) -> None:
        eventually(lambda: text in self.daemon.stderr, f"the daemon to log {text!r}")

    def end_processes(self) -> None:
        while self._processes:
            self._processes.pop().kill()

    def close(self) -> None:
        for client in self._clients:
            client.socket.close()
        super().close()

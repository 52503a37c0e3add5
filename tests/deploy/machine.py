"""A Debian system with a real systemd, booted in namespaces of its own. It needs root."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tests.cuda.support import Tenant
from tests.deploy.packages import output
from tests.support import PROGRAMS, ROOT
from tests.support.process import PATIENCE, Process, eventually

TENANT = "/srv/tests/cuda/tenant"
ENV = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"}


def own_cgroup() -> Path:
    mount = output("findmnt", "--types=cgroup2", "--noheadings", "--output=TARGET").split()[0]
    return Path(mount + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


class Machine:
    """The test programs are in /srv/tests there, and each of `shared` in /srv/NAME."""

    def __init__(self, tree: Path, scratch: Path, **shared: Path) -> None:
        self._cgroup = Path(tempfile.mkdtemp(prefix="weir-test-", dir=own_cgroup()))
        self._cgroup.chmod(0o755)
        enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(self._cgroup)]
        unshare = ["unshare", "--pid", "--kill-child", "--mount-proc", "--cgroup", "--net"]
        boot = [ROOT / "tests/deploy/boot.sh", tree, scratch]
        binds = [
            f"--bind-ro={at}:/srv/{name}" for name, at in {"tests": PROGRAMS, **shared}.items()
        ]
        self._processes = [Process([*enter, *unshare, *boot, *binds], os.environ)]
        self._enter: list[str] = []

    def wait_for_boot(self) -> None:
        def init() -> list[str]:
            assert self._processes[0].popen.poll() is None, self._processes[0].stderr
            lists = self._cgroup.glob("payload/init.scope/cgroup.procs")
            return [pid for pids in lists for pid in pids.read_text().split()]

        self._enter = ["nsenter", "--all", "--target", eventually(init, "systemd")[0]]
        eventually(lambda: self.succeeds("systemctl is-active multi-user.target"), "the boot")

    def run(self, script: str, status: int = 0, stdin: str = "") -> str:
        return output(
            *self._enter, "sh", "-ec", script, status=status, env=ENV, input=stdin
        ).strip()

    def succeeds(self, script: str) -> bool:
        command = [*self._enter, "sh", "-ec", script]
        done = subprocess.run(command, env=ENV, capture_output=True, timeout=PATIENCE, check=False)
        return done.returncode == 0

    def write(self, path: str, text: str) -> None:
        self.run(f"mkdir -p $(dirname {path}); cat >{path}", stdin=text)

    def show(self, unit: str, name: str) -> str:
        return self.run(f"systemctl show --value --property={name} {unit}")

    def start(
        self, unit: str, user: str, *properties: str, prefix: str = "", program: str = TENANT
    ) -> Tenant:
        """Starts a scripted CUDA program as a service, and has it make a context."""
        properties += (f"User={user}", "Environment=LD_LIBRARY_PATH=/srv/tests/fake-cuda")
        command = ["systemd-run", "--quiet", "--pipe", "--collect", f"--unit={unit}"]
        command += [f"--property={text}" for text in properties]
        command += [*prefix.split(), program]
        self._processes.append(Process([*self._enter, *command], ENV))
        tenant = Tenant(self._processes[-1], PATIENCE)
        tenant.do("primary main 0")
        tenant.pid = int(self.show(unit, "MainPID"))
        return tenant

    def sees(self, tenant: Tenant, **fields: object) -> Any:
        """Waits until the tenant shows in `weir status` with these fields."""
        wanted = {"pid": tenant.pid, **fields}

        def match() -> Any:
            tenants = json.loads(self.run("weir status --json || echo {}")).get("tenants", [])
            return next((each for each in tenants if wanted.items() <= each.items()), None)

        return eventually(match, f"a tenant with {wanted}")

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        events = self._cgroup / "cgroup.events"
        eventually(lambda: "populated 0" in events.read_text(), "the machine to end")
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            os.rmdir(folder)

"""The shipped tree works from any folder, and can be replaced while jobs run."""

import shutil

import pytest

from tests.cuda.support import TENANT, Tenant
from tests.support import ROOT

pytestmark = pytest.mark.fake_only

DIST = ROOT / "dist"


def start(cuda, weir, steps):
    tenant = Tenant(cuda.node.start(weir, "run", "--", TENANT), cuda.patience)
    tenant.do(steps)
    return tenant


def libraries(tenant):
    with open(f"/proc/{tenant.pid}/maps") as maps:
        return {line.split(maxsplit=5)[5].strip() for line in maps if "libweir" in line}


def test_it_is_under_30_mib():
    assert 0 < sum(path.stat().st_size for path in DIST.rglob("*") if path.is_file()) < 30 << 20


@pytest.mark.parametrize("folder", ["moved", "with a space"])
def test_it_runs_from_any_folder_and_through_a_link(cuda, node, tmp_path, folder):
    tree = shutil.copytree(DIST, tmp_path / folder)
    (tmp_path / "weir").symlink_to(tree / "bin/weir")
    tenant = start(cuda, tmp_path / "weir", "primary main 0")
    node.tenant(tenant.process)
    assert libraries(tenant) == {f"{tree}/lib/weir/libweir{part}.so" for part in ("", "-link")}
    cuda.holds_next_launch(tenant)


def test_an_upgrade_under_running_jobs(cuda, bare_node, tmp_path):
    node = bare_node
    tree = shutil.copytree(DIST, tmp_path / "weir")
    old_daemon = node.start(tree / "bin/weir", "daemon")
    working = start(cuda, tree / "bin/weir", "primary main 0")
    starting = start(cuda, tree / "bin/weir", "init")
    working.begin("repeat 0; launch null work 8 50; sync")
    working.advances()

    # As a package manager does: new files take the old ones' names.
    shutil.rmtree(tree)
    shutil.copytree(DIST, tree)
    old_daemon.popen.terminate()
    old_daemon.popen.wait()
    working.advances(by=100)
    node.start_daemon()

    assert all(name.endswith("(deleted)") for name in libraries(working))
    working.ask("stop")
    working.completes()
    starting.do("primary main 0")
    for tenant in (working, starting):
        node.tenant(tenant.process)
        cuda.holds_next_launch(tenant)
        tenant.finish()

"""What the .deb and the tarball hold. test_systemd.py installs them."""

import json
import os
import re
import stat
import tarfile

import pytest

from tests.cuda.conftest import cuda  # noqa: F401 - a fixture
from tests.cuda.support import TENANT, Tenant
from tests.deploy.packages import files, output
from tests.support import ROOT, WEIR

pytestmark = pytest.mark.fake_only

UNIT = "usr/lib/systemd/system/weir.service"


@pytest.fixture(scope="module")
def tarball_tree(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    output("tar", "-xf", packages.tarball, "-C", folder)
    [tree] = folder.iterdir()
    return tree


def test_both_hold_all_of_dist_and_the_manual(unpacked, tarball_tree):
    wanted = files(ROOT / "dist") | {"share/man/man1/weir.1.gz", "share/doc/weir/deploying.md"}
    wanted |= {f"share/doc/weir/{page.name}" for page in ROOT.glob("*.md")}
    assert wanted <= files(unpacked / "usr")
    assert wanted <= files(tarball_tree)


def test_the_notices_go_with_them(unpacked):
    notices = (unpacked / "usr/share/doc/weir/copyright").read_text()
    for package in ("libabsl-dev", "libgrpc++-dev", "libncurses-dev", "libprotobuf-dev"):
        assert (
            "Copyright" in notices.partition(f"======== {package} ")[2].partition("\n======== ")[0]
        )


def test_the_wheel_is_the_one_in_dist(packages):
    shipped = ROOT / "dist/share/weir/python" / packages.wheel.name
    assert packages.wheel.read_bytes() == shipped.read_bytes()


def test_the_control_files(packages, unpacked):
    version, depends = output(
        "dpkg-deb", "-W", "--showformat=${Version}\n${Depends}", packages.deb
    ).splitlines()
    assert f"weir {version}" == output(WEIR, "--version").strip() + "-1"
    assert re.findall(r"\blib[^,]*", depends) == ["libc6 (>= 2.17)"]
    conffiles = (unpacked / "DEBIAN/conffiles").read_text().split()
    assert set(conffiles) == {f"/etc/{name}" for name in files(unpacked / "etc")}
    output("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=unpacked)


def test_only_root_can_change_what_every_program_loads(packages):
    for line in output("dpkg-deb", "--contents", packages.deb).splitlines():
        mode, owner = line.split()[:2]
        assert (owner, mode[1:]) in {("root/root", "rwxr-xr-x"), ("root/root", "rw-r--r--")}, line
    with tarfile.open(packages.tarball) as archive:
        assert {(entry.uid, entry.mode) for entry in archive} == {(0, 0o755), (0, 0o644)}


def test_the_config_is_valid(unpacked):
    output(WEIR, "daemon", "--check", "--config", unpacked / "etc/weir/weir.toml")


def test_the_unit_is_valid_and_hardened(tarball_tree, tmp_path, unpacked):
    output(tarball_tree / "install.sh", tmp_path)
    unit = tmp_path / "lib/systemd/system/weir.service"
    assert f"ExecStart={tmp_path}/bin/weir daemon" in unit.read_text()
    env = os.environ | {"SYSTEMD_UNIT_PATH": f"{os.environ['WEIR_DEBIAN']}/lib/systemd/system"}
    verdict = output("sh", "-c", 'systemd-analyze verify --man=no "$0" 2>&1', unit, env=env)
    assert "weir" not in verdict
    # The threshold is in tenths.
    output(
        "systemd-analyze", "security", "--offline=true", "--threshold=25", unpacked / UNIT, env=env
    )


def test_the_installer_replaces_files_under_a_running_job(cuda, node, tarball_tree, tmp_path):  # noqa: F811
    install = ["sh", "-c", 'umask 077; exec "$@"', "sh", tarball_tree / "install.sh", tmp_path]
    output(*install)
    libraries = tmp_path / "lib/weir"
    before = libraries.stat().st_ino, (libraries / "libweir.so").stat().st_ino
    tenant = Tenant(node.start(tmp_path / "bin/weir", "run", "--", TENANT), cuda.patience)
    tenant.do("primary main 0")
    node.tenant(tenant.process)

    output(*install)

    assert libraries.stat().st_ino == before[0]
    assert (libraries / "libweir.so").stat().st_ino != before[1]
    assert files(tmp_path) == files(tarball_tree) - {"install.sh"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o755, 0o644}
    cuda.holds_next_launch(tenant)
    mounts = json.loads((tmp_path / "share/weir/cdi.json").read_text())["containerEdits"]["mounts"]
    assert {"hostPath": str(libraries), "containerPath": "/usr/lib/weir"}.items() <= mounts[
        0
    ].items()


@pytest.mark.parametrize("prefix", ["relative", "/with a space", "/a:b"])
def test_the_installer_refuses_a_prefix_that_cannot_be_preloaded(tarball_tree, tmp_path, prefix):
    prefix = prefix.replace("/", f"{tmp_path}/")
    assert "absolute path" in output(tarball_tree / "install.sh", prefix, status=2)
    assert not any(tmp_path.iterdir())


def test_slurm_tasks_join_as_one_job(cuda, node, unpacked):  # noqa: F811
    def prolog(env):
        """Does what Slurm does with a TaskProlog's output."""
        text = output(unpacked / "usr/lib/weir/slurm-task-prolog", env=env)
        return env | dict(re.findall(r"^export (\w+)=(.*)$", text, re.MULTILINE))

    batch = prolog({"PATH": "", "SLURM_JOB_ID": "42", "LD_PRELOAD": "libm.so.6"})
    assert batch["LD_PRELOAD"] == f"libm.so.6:{unpacked}/usr/lib/weir/libweir.so"
    assert prolog(batch) == batch
    first, second = (cuda.joined(terms=None, env=batch) for _ in range(2))
    node.weir("hold", first.pid)
    node.tenant(second.process, state="held", job="slurm-42")

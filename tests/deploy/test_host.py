"""./dev on machines that are made up of stand-ins for the commands that it asks."""

import os
import shutil

import pytest

from tests.deploy.packages import output
from tests.support import ROOT

pytestmark = pytest.mark.fake_only

REAL = "awk bash cat cut dirname du env mktemp readlink realpath rm tail wc"
GOOD = {
    "apt-get": 'echo "$*" >>"$HOME/installs"',
    "df": "echo; echo disk 0 0 99000000",
    "dpkg-query": "printf installed",
    "getconf": "echo glibc 2.35",
    "id": "echo 1000",
    "python3": "true",
    "uname": "echo Linux x86_64",
}


def refusal(folder, changes, cache="cache"):
    """What `./dev demo` says. It must have installed nothing."""
    (folder / "bin").mkdir()
    for name in REAL.split():
        (folder / "bin" / name).symlink_to(shutil.which(name))
    for name, script in (GOOD | changes).items():
        if script:
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / "bin" / name).chmod(0o755)
    env = {"PATH": str(folder / "bin"), "HOME": str(folder), "WEIR_CACHE": str(folder / cache)}
    said = output(ROOT / "dev", "demo", status=1, env=env)
    assert os.listdir(folder) == ["bin"]
    return said


def test_it_names_all_that_is_missing_at_once(tmp_path):
    machine = {
        "apt-get": None,
        "df": "echo; echo disk 0 0 2048",
        "getconf": None,
        "python3": "echo Python 3.8.10; exit 1",
        "uname": "echo Linux aarch64",
    }
    lines = refusal(tmp_path, machine, cache="a cache").splitlines()[1:]
    wanted = ["aarch64", "glibc", "Python 3.8.10", "apt-get", "cache path", "2 MiB free"]
    assert [word in line for word, line in zip(wanted, lines, strict=True)] == [True] * 6


def test_it_names_the_packages_that_it_has_no_right_to_install(tmp_path):
    said = refusal(tmp_path, {"dpkg-query": "exit 1", "python3": None})
    assert "root or sudo, to install: python3-venv ca-certificates dpkg-dev\n" in said


def test_it_stops_if_sudo_refuses(tmp_path):
    assert "sudo refused" in refusal(tmp_path, {"dpkg-query": "exit 1", "sudo": "exit 1"})


def test_a_host_with_no_debian_mirror_learns_one_from_debootstrap(tmp_path):
    """The host's only source is a folder, with a package that has just debootstrap's default."""
    package, archive = tmp_path / "package", tmp_path / "archive"
    for folder in (package / "DEBIAN", package / "usr/sbin", archive):
        folder.mkdir(parents=True)
    (package / "usr/sbin/debootstrap").write_text('DEF_MIRROR="file:/mirror"\n')
    fields = "Package: debootstrap\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n"
    (package / "DEBIAN/control").write_text(fields)
    (package / "DEBIAN").chmod(0o755)
    output("dpkg-deb", "--build", package, archive)
    (archive / "Packages").write_text(output("dpkg-scanpackages", ".", cwd=archive))
    (tmp_path / "sources.list").write_text(f"deb [trusted=yes] copy:{archive} ./\n")
    (tmp_path / "apt.conf").write_text(f'Dir::Etc "{tmp_path}";\n')
    env = os.environ | {"APT_CONFIG": str(tmp_path / "apt.conf"), "WEIR_DEBIAN_MIRROR": ""}
    script = 'source tools/setup.sh; debian_mirror "$0"'
    said = output("bash", "-euc", script, tmp_path / "work", cwd=ROOT, env=env)
    assert said == "file:/mirror\n"

"""The RPM, in a real rpm. test_systemd.py runs its scriptlets."""

import filecmp
import os

import pytest

from tests.deploy.packages import RPM, build, files, output

pytestmark = [
    pytest.mark.fake_only,
    pytest.mark.skipif(os.geteuid() != 0, reason="only root can give rpm another root"),
]


def rpm(root, *words):
    return output(RPM, "--root", root, "--dbpath=/var/lib/rpm", *words)


@pytest.fixture
def root(packages, tmp_path):
    rpm(tmp_path / "root", "--install", "--nodeps", "--noscripts", packages.rpm)
    return tmp_path / "root"


def test_it_has_the_files_of_the_deb(root, unpacked):
    in_deb = {name for name in files(unpacked) if not name.startswith("DEBIAN/")}
    in_deb.remove("usr/share/doc/weir/changelog.Debian.gz")
    places = {name.replace("zsh/vendor-completions", "zsh/site-functions"): name for name in in_deb}
    listing = rpm(root, "--query", "weir", "--queryformat=[%{FILEMODES:perms} %{FILENAMES}\n]")
    listed = {line.split()[1][1:] for line in listing.splitlines() if line.startswith("-")}
    assert listed == places.keys()
    for ours, theirs in places.items():
        assert filecmp.cmp(root / ours, unpacked / theirs, shallow=False), ours
        assert (root / ours).stat().st_mode == (unpacked / theirs).stat().st_mode, ours
    owners = rpm(root, "--query", "weir", "--queryformat=[%{FILEUSERNAME}:%{FILEGROUPNAME}\n]")
    assert set(owners.split()) == {"root:root"}


def test_it_needs_no_library_but_glibc(root):
    needs = rpm(root, "--query", "--requires", "weir").splitlines()
    assert [need for need in needs if ".so" in need] == ["libc.so.6(GLIBC_2.17)(64bit)"]


def test_the_config_outlasts_an_upgrade_and_is_saved_on_removal(root, tmp_path):
    flags = rpm(root, "--query", "weir", "--queryformat=[%{FILEFLAGS:fflags} %{FILENAMES}\n]")
    assert {line for line in flags.splitlines() if " /etc/" in line and "." in line} == {
        "cn /etc/cdi/weir.json",
        "cn /etc/weir/weir.toml",
    }
    (root / "etc/weir/weir.toml").write_text("# ours\n")
    rpm(root, "--upgrade", "--nodeps", "--noscripts", build(tmp_path / "newer", revision=2).rpm)
    assert rpm(root, "--query", "weir").endswith("-2.x86_64\n")
    assert (root / "etc/weir/weir.toml").read_text() == "# ours\n"
    rpm(root, "--erase", "--nodeps", "--noscripts", "weir")
    assert {name for name in files(root) if "weir" in name} == {"etc/weir/weir.toml.rpmsave"}

"""All of dist/ runs on glibc 2.17."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tests.cuda.conftest import cuda  # noqa: F401 - a fixture
from tests.cuda.support import BACKGROUND, TENANT
from tests.deploy.packages import output
from tests.support import GLIBC, WEIR

pytestmark = pytest.mark.fake_only

DIST = WEIR.parents[1]
OLD = Path(os.environ.get("WEIR_TOOLCHAIN", ""), "x86_64-conda-linux-gnu/sysroot/lib64")


def binaries(tree):
    found = [path for path in tree.rglob("*") if path.is_file()]
    return sorted(path for path in found if path.read_bytes().startswith(b"\x7fELF"))


@pytest.mark.parametrize("binary", binaries(DIST), ids=lambda path: path.name)
def test_it_needs_nothing_but_glibc_2_17(binary):
    dynamic = output("readelf", "--dynamic", "--version-info", binary)
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= GLIBC
    assert not re.search(r"\((RPATH|RUNPATH)\)", dynamic)
    for version in re.findall(r"Name: (\S+) +Flags", dynamic):
        assert re.fullmatch(r"GLIBC_2\.[\d.]+", version)
        assert int(version.split(".")[1]) <= 17, version


@pytest.fixture
def old_tree(bare_node, monkeypatch):
    """A copy of dist/ and of the tenant, whose programs name the old loader and its libraries."""
    tree = shutil.copytree(DIST, bare_node.folder / "old")
    shutil.copy(TENANT, tree)
    loader = [
        "--set-interpreter",
        OLD / "ld-linux-x86-64.so.2",
        "--force-rpath",
        "--set-rpath",
        OLD,
    ]
    for binary in binaries(tree):
        if binary.suffix != ".so":
            output("patchelf", *loader, binary)
    monkeypatch.setattr("tests.support.node.WEIR", tree / "bin/weir")
    return tree


def glibc_of(pid):
    """The folders that the process has the C library's files from."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    return set(re.findall(r" (/\S+)/(?:ld|libc|libdl|libm|libpthread|librt)[-.]", maps))


def test_it_schedules_on_glibc_2_17(old_tree, cuda, node):  # noqa: F811
    tenant = cuda.joined(program=old_tree / TENANT.name, terms=BACKGROUND)
    assert (OLD / "libc.so.6").resolve().name == "libc-2.17.so"
    assert glibc_of(tenant.pid) == glibc_of(node.daemon.pid) == {str(OLD.resolve())}
    cuda.holds_next_launch(tenant)
    node.tenant(tenant.process, launches=1, **{"class": "background"})
    tenant.finish()

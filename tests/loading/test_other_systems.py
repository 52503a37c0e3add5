"""No program fails to start under weir. One that weir cannot schedule runs unscheduled."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cuda.support import TENANT, Tenant
from tests.loading.test_guest import LINK, exports, output
from tests.profile.support import CU_KERNELS
from tests.support import INTERPOSER, PROGRAMS, WEIR

pytestmark = pytest.mark.fake_only

PORTABLE = Path(__file__).parent / "programs/portable.c"
OLD_KERNEL = PROGRAMS / "loading/old_kernel"


@pytest.fixture(scope="module")
def debian():
    if "WEIR_DEBIAN" not in os.environ:
        pytest.skip("the other C libraries come with ./dev")
    return Path(os.environ["WEIR_DEBIAN"])


@pytest.fixture(scope="module")
def musl(debian):
    """Its one file is both the C library and the loader."""
    return debian / "lib/x86_64-linux-musl/libc.so"


@pytest.fixture(scope="module")
def for_musl(debian, musl, tmp_path_factory):
    """portable.c as a program, a static program and a library."""
    folder = tmp_path_factory.mktemp("musl")
    parts = debian / "usr/lib/x86_64-linux-musl"
    gcc = ["gcc", "-nostdinc", "-nostdlib", f"-isystem{debian}/usr/include/x86_64-linux-musl"]
    start, end = [parts / "crt1.o", parts / "crti.o"], parts / "crtn.o"
    for name, words in {
        "dynamic": [*start, musl, end, "-no-pie", f"-Wl,--dynamic-linker={musl}"],
        "static": [*start, parts / "libc.a", "-lgcc", end, "-static"],
        "library": [musl, "-DLIBRARY", "-fPIC", "-shared"],
    }.items():
        subprocess.run([*gcc, PORTABLE, *words, "-o", folder / name], check=True)
    return folder


def observe(process):
    """Returns what portable.c printed, and whether the interposer was in it."""
    lines = list(iter(process.read, "done"))
    loaded = INTERPOSER.name in Path(f"/proc/{process.pid}/maps").read_text()
    assert process.finish(status=7) == [] and process.stderr == ""
    return lines, loaded


def test_musl_can_resolve_all_that_it_needs(musl):
    # musl takes these names to mean itself, and has no file of any other.
    needed = re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", INTERPOSER))
    assert [name for name in needed if not re.match(r"lib(c|dl|m|pthread|rt)\.", name)] == []

    strong = set(re.findall(r" U (\w+)", output("nm", "-D", INTERPOSER)))
    assert "malloc" in strong
    # musl 1.2.4 dropped the large-file aliases, and 1.1.24 added secure_getenv.
    in_every_musl = {name for name in exports(musl) if not re.search(r"64(_r)?$", name)}
    assert strong - (in_every_musl - {"secure_getenv"}) == set(), "see hook/c_library.h"

    relocations = set(re.findall(r"R_X86_64_(\w+)", output("readelf", "-rW", INTERPOSER)))
    assert relocations <= {"64", "DTPMOD64", "GLOB_DAT", "JUMP_SLOT", "RELATIVE", "TPOFF64"}


def test_it_sets_up_no_cpp_streams_or_locales():
    """Their constructor would run in every program, and it takes the C library to be glibc."""
    assert "stdin" not in re.findall(r" U (\w+)", output("nm", "-D", INTERPOSER))


@pytest.mark.parametrize(
    "parent", [[], ["sh", "-c", 'exec "$@"', "sh"]], ids=["itself", "after a glibc program"]
)
def test_a_musl_program_runs_as_it_would_alone(node, for_musl, parent):
    command = [*parent, for_musl / "dynamic", for_musl / "library"]
    native, _ = observe(node.start(*command))
    assert {"by dlsym: 41", "by symbol: 42", "child: 0, 3 bytes; -1, errno 25"} < set(native)
    assert observe(node.run(*command)) == (native, True)


def test_a_musl_program_runs_under_the_profiler(bare_node, for_musl):
    command = [for_musl / "dynamic", for_musl / "library"]
    native = bare_node.start(*command).finish(status=7)
    assert bare_node.start(WEIR, "profile", "--", *command).finish(status=7) == native


def test_a_static_program_runs(node, for_musl):
    native, _ = observe(node.start(for_musl / "static"))
    assert observe(node.run(for_musl / "static")) == (native, False)


def test_a_32_bit_program_runs(node, debian):
    """The C library is a program too: it prints its version."""
    command = [debian / "lib32/ld-linux.so.2", debian / "lib32/libc.so.6"]
    try:
        native = node.start(*command).finish()
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert native and node.run(*command).finish() == native


@pytest.mark.parametrize("own_defaults", [False, True], ids=["preloaded", "with-own-defaults"])
def test_a_program_with_address_sanitizer_runs_and_is_still_checked(node, tmp_path, own_defaults):
    source = tmp_path / "overflow.c"
    source.write_text(
        "#include <stdlib.h>\nint main(int n) { return *((char*)calloc(1, 8) + 4 * n) + 5; }\n"
        + own_defaults * 'const char* __asan_default_options() { return "verbosity=0"; }'
    )
    subprocess.run(["gcc", "-fsanitize=address", source, "-o", tmp_path / "overflow"], check=True)
    env = {"ASAN_OPTIONS": "detect_leaks=0 exitcode=9"}
    if not own_defaults:
        env["LD_PRELOAD"] = str(INTERPOSER)
    start = node.run if own_defaults else node.start
    sound, faulty = (start(tmp_path / "overflow", *words, env=env) for words in ([], ["x"]))
    sound.finish(status=5)
    faulty.finish(status=9)
    assert sound.stderr == "" and "heap-buffer-overflow" in faulty.stderr


@pytest.mark.parametrize("damage", ["missing", "not a library", "another version"])
def test_without_its_link_library_a_program_runs_unscheduled(cuda, node, tmp_path, damage):
    shutil.copy(INTERPOSER, tmp_path)
    if damage == "not a library":
        (tmp_path / LINK.name).write_text("text")
    elif damage == "another version":
        other = LINK.read_bytes().replace(b"weir_link_attend", b"weir_link_absent")
        assert other != LINK.read_bytes()
        (tmp_path / LINK.name).write_bytes(other)
    tenant = cuda.tenant(terms=None, env={"LD_PRELOAD": str(tmp_path / INTERPOSER.name)})
    tenant.do("launch null work 100; sync")
    assert tenant.completes() == 100
    assert node.status()["tenants"] == []
    tenant.finish()
    assert tenant.process.stderr == ""


@pytest.fixture
def old_kernel():
    if subprocess.run([OLD_KERNEL, "true"], check=False).returncode != 0:
        pytest.skip("this machine allows no system call filters")
    return OLD_KERNEL


def test_a_program_is_scheduled_on_an_old_kernel(cuda, node, old_kernel):
    tenant = Tenant(node.start(old_kernel, WEIR, "run", "--", TENANT), cuda.patience)
    tenant.do("primary main 0")
    node.tenant(tenant.process)
    cuda.holds_next_launch(tenant)
    tenant.finish()


def test_a_program_is_profiled_on_an_old_kernel(cuda, old_kernel):
    steps = "primary main 0; launch null work 3; sync"
    process = cuda.node.start(old_kernel, WEIR, "profile", "--", CU_KERNELS, steps)
    process.finish()
    assert process.stderr.startswith("weir profile: 3 launches")

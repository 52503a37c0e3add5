"""A look-up gives under weir what it gives without it, beside other preload libraries too."""

import itertools
import re

import pytest

from tests.cuda.support import TENANT
from tests.support import INTERPOSER, PROGRAMS

pytestmark = pytest.mark.fake_only

LIBRARIES = {
    "weir": INTERPOSER,
    "first": PROGRAMS / "loading/first.so",
    "second": PROGRAMS / "loading/second.so",
}
ORDERS = ["weir first second", "first weir second", "first second weir"]


def preload(names):
    return {"LD_PRELOAD": ":".join(str(LIBRARIES[name]) for name in names.split())}


def facts(cuda, mode, names):
    program = cuda.start(PROGRAMS / "loading/lookups", mode, terms=None, env=preload(names))
    lines = program.finish()
    assert program.stderr == ""
    # Where weir hides its own export, dlerror gives the right reason under another file's name.
    return [re.sub(r"\S+(?=: undefined symbol: c[ul][A-Z])", "FILE", line) for line in lines]


@pytest.mark.parametrize("order", ["weir", *ORDERS])
@pytest.mark.parametrize("driver", ["absent", "local", "global"])
def test_dlsym_gives_the_native_answers(cuda, driver, order):
    native = facts(cuda, driver, order.replace("weir", ""))
    assert any("cuInit: found" in line for line in native) == (
        driver != "absent" or order != "weir"
    )
    assert facts(cuda, driver, order) == native


def test_cugetprocaddress_gives_the_native_answers(cuda):
    native = facts(cuda, "proc", "")
    assert len({line.partition(":")[2] for line in native}) > 15
    assert facts(cuda, "proc", "weir") == native


@pytest.mark.parametrize("order", ORDERS)
def test_each_wrapper_and_weir_see_each_launch_once(cuda, node, order):
    tenant = cuda.joined(terms=None, route="linked", env=preload(order))
    for thread in range(4):
        tenant.begin(f"@{thread} use main; stream s{thread}; launch s{thread} work{thread} 250")
    assert [tenant.completes(f"work{thread}") for thread in range(4)] == [250] * 4
    cuda.holds_next_launch(tenant)
    node.tenant(tenant.process, launches=1001, state="idle")
    assert sorted(tenant.process.finish()) == [
        f"{name}.so saw 1 inits, 1001 launches" for name in ("first", "second")
    ]


@pytest.mark.parametrize(("route", "order"), itertools.product(["dlsym", "proc"], ORDERS[::2]))
def test_a_look_up_in_the_driver_passes_the_wrappers_but_not_weir(cuda, node, route, order):
    tenant = cuda.joined(terms=None, route=route, env=preload(order))
    cuda.holds_next_launch(tenant)
    assert tenant.process.finish() == []


def test_run_keeps_the_programs_own_preload(cuda, node):
    program = cuda.start(TENANT, route="linked", env=preload("first"))
    program.send("primary main 0; launch null work 3; sync")
    node.tenant(program, launches=3)
    assert program.finish() == ["ok", "first.so saw 1 inits, 3 launches"]

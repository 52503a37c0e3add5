"""`--memory` under OpenCL."""

import pytest

from tests.opencl import drivers
from tests.opencl.conftest import mock, pocl, pocl7  # noqa: F401

# ruff: noqa: F811

PROGRAM = drivers.BIN / "cl_allocate"
ALLOCATION_FAILURE = "-4"
OUT_OF_RESOURCES = "-5"
INVALID_BUFFER_SIZE = "-61"


@pytest.fixture
def nvidia(node):
    node.env |= drivers.nvidia(node.folder)
    return node


def limited(node):
    program = node.run(PROGRAM, terms=["--memory", "64MiB"])
    program.read()
    return program


def ask(program, *lines):
    return [program.ask(line) for line in lines]


@pytest.mark.parametrize(
    ("driver", "kind", "error"),
    [
        ("pocl", "buffer", ALLOCATION_FAILURE),
        ("pocl", "image", ALLOCATION_FAILURE),
        ("pocl", "svm", ALLOCATION_FAILURE),
        ("pocl", "queued-svm", ALLOCATION_FAILURE),
        ("pocl7", "buffer", ALLOCATION_FAILURE),
        ("pocl7", "usm", OUT_OF_RESOURCES),
        ("mock", "arm", ALLOCATION_FAILURE),
        ("mock", "usm", OUT_OF_RESOURCES),
        pytest.param("nvidia", "buffer", ALLOCATION_FAILURE, marks=pytest.mark.gpu_only),
    ],
)
def test_past_the_limit_an_allocation_fails_and_the_program_goes_on(request, driver, kind, error):
    node = request.getfixturevalue(driver)
    program = limited(node)
    assert ask(program, f"{kind} 50", f"{kind} 15", f"{kind} 14") == ["0", error, "0"]
    node.tenant(program, memory_bytes=64 << 20)
    assert "refused at its memory limit" in node.tenant(program)["note"]
    too_large = INVALID_BUFFER_SIZE if kind in ("buffer", "usm") else error
    assert ask(program, "free", "free", f"{kind} 65", f"{kind} 64") == ["0", "0", too_large, "0"]


def test_the_device_has_the_limits_size_before_and_after_the_program_joins(pocl):
    program = pocl.run(PROGRAM, terms=["--memory", "64MiB"])
    assert [program.read(), program.ask("sizes")] == ["64 64", "64 64"]


def test_without_a_limit_queries_are_the_drivers_own(pocl):
    pocl.env["POCL_MEMORY_LIMIT"] = "1"
    assert pocl.run(PROGRAM).read() == pocl.start(PROGRAM).read()


def test_views_of_a_buffer_cost_nothing(pocl):
    program = limited(pocl)
    assert ask(program, "buffer 64", "view", "buffer 1") == ["0", "0", ALLOCATION_FAILURE]
    assert ask(program, "free", "free", "free", "buffer 64") == ["0"] * 4


def test_a_buffer_over_shared_memory_costs_nothing_and_a_copy_of_it_does(pocl):
    program = limited(pocl)
    assert ask(program, "svm 40", "over-svm 40", "copy-of-svm 40") == ["0", "0", ALLOCATION_FAILURE]


def test_a_release_that_weir_defers_does_not_fail_the_next_allocation(mock):
    program = limited(mock)
    mock.tenant(program)
    mock.weir("hold", program.pid)
    assert ask(program, "buffer 64", "use", "free") == ["0"] * 3
    program.send("buffer 64")
    assert program.is_silent_for(0.3)
    mock.weir("release", program.pid)
    assert program.read() == "0"

"""Programs that nobody here wrote give the same results natively, under weir, and beside a rival.

The slow ones need what third_party.sh installs.
"""

import os
import re
import time
from pathlib import Path

import pytest

from tests.opencl import drivers
from tests.support import libraries_from

pytestmark = pytest.mark.timeout(3600)

ROUTINES = ["axpy", "dot", "nrm2", "amax", "gemv", "ger", "trsv", "gemm", "omatcopy"]


def installed(variable):
    if variable not in os.environ:
        pytest.skip("run tests/opencl/third_party.sh")
    return Path(os.environ[variable])


def assert_same(outcomes, native):
    for (command, status, found), (_, native_status, expected) in zip(
        outcomes, native, strict=True
    ):
        assert found == expected, command
        assert status == native_status, command


def same_three_ways(node, commands, results, env=None):
    """Runs the commands each way, and returns what `results` picks from their output."""

    def run_all(start, evidence=None):
        outcomes = []
        seen = evidence is None
        for command in commands:
            program = start(*command, env=env)
            while not seen and program.popen.poll() is None:
                seen = any(tenant[evidence] > 0 for tenant in node.tenants(program))
                time.sleep(0.01)
            status = program.popen.wait(timeout=1500)
            outcomes.append((command, status, results("\n".join(program.finish(status)))))
        assert seen, f"weir status never showed any {evidence}"
        return outcomes

    native = run_all(node.start)
    assert_same(run_all(node.run, "pid"), native)
    drivers.start_rival(node)
    assert_same(run_all(node.run, "held_seconds"), native)
    return [result for _, _, found in native for result in found]


def tally(name, outcomes):
    print(f"\n{name}:", {outcome: outcomes.count(outcome) for outcome in sorted(set(outcomes))})


@pytest.mark.parametrize(
    "routine", ["swap", *(pytest.param(name, marks=pytest.mark.slow) for name in ROUTINES)]
)
def test_clblast(pocl, routine):
    counts = same_three_ways(
        pocl,
        [[f"clblast_test_x{routine}", "-q"]],
        re.compile(r"(\d+) test\(s\) (passed|skipped|failed)").findall,
    )
    outcomes = [outcome for count, outcome in counts for _ in range(int(count))]
    tally(f"CLBlast {routine}", outcomes)
    assert "passed" in outcomes


@pytest.mark.parametrize(
    "test",
    [
        "kernel-latency",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("global-bandwidth", "transfer-bandwidth", "compute-sp")
        ),
    ],
)
def test_clpeak(pocl, test):
    """Its figures are speeds, so this compares which of them it arrives at."""
    figures = re.compile(r"^ +(\w.*?) +: +\d+\.\d\d\b", re.MULTILINE).findall
    assert same_three_ways(pocl, [["clpeak", f"--{test}"]], figures)


@pytest.mark.slow
def test_piglit(pocl):
    root = installed("WEIR_PIGLIT")
    programs = sorted([*root.glob("bin/cl-api-*"), *root.glob("bin/cl-custom-*")])
    outcomes = same_three_ways(
        pocl,
        [[program] for program in programs],
        re.compile(r'PIGLIT: \{"result": "(\w+)"').findall,
        env=libraries_from(root / "lib"),
    )
    tally(f"piglit, {len(programs)} programs", outcomes)
    assert outcomes.count("pass") > len(programs) / 2


@pytest.mark.slow
@pytest.mark.parametrize("module", ["wrapper", "enqueue_copy", "clmath"])
def test_pyopencl(pocl, module):
    root = installed("WEIR_PYOPENCL")
    pytest_run = [root / "bin/python", "-m", "pytest", "-c", os.devnull, "-p", "no:cacheprovider"]
    found = same_three_ways(
        pocl,
        [[*pytest_run, "-v", root / f"test/test_{module}.py"]],
        re.compile(r"::(test_\w+).* (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)").findall,
    )
    outcomes = [outcome for _, outcome in found]
    tally(f"PyOpenCL {module}", outcomes)
    assert outcomes.count("PASSED") > len(outcomes) / 3

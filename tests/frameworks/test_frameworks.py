"""Programs on real frameworks run under weir as they do without it, and weir misses none of it.

    python3 -m pytest tests/frameworks --gpu

The runs of all selected cases share the machine's cores, so this needs no `-n`. The table goes to
the folder FRAMEWORKS_REPORT (build/frameworks), as Markdown and as JSON with every detail.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from lab.bench.crew import ask_card
from tests.frameworks import report, trial
from tests.frameworks.cases import CASES, build_recorder
from tests.support import ROOT

SET_SECONDS = 150

pytestmark = [
    pytest.mark.gpu_only,
    pytest.mark.timeout(SET_SECONDS + 90),
    pytest.mark.parametrize("name", CASES),
]


@pytest.fixture(scope="module")
def rows(request, tmp_path_factory):
    selected = {
        item.callspec.params["name"] for item in request.session.items if item.path == request.path
    }
    cases = {name: case for name, case in CASES.items() if name in selected}
    deadline = time.monotonic() + SET_SECONDS
    device = ask_card("uuid")

    def run(how, command):
        if command.exception():
            return trial.Outcome(error=f"it does not build: {command.exception()}")
        return trial.attempt(how, command.result(), deadline)

    with (
        ThreadPoolExecutor(len(cases) + 1) as builds,
        ThreadPoolExecutor(os.cpu_count() + 2) as runs,
    ):
        recorder = builds.submit(build_recorder, tmp_path_factory.mktemp("recorder"))
        started = {}
        for name, case in cases.items():
            command = builds.submit(case.prepare, tmp_path_factory.mktemp(name))
            hows = [
                trial.natively,
                partial(trial.alone, recorder=None if case.profiles_itself else recorder.result),
                partial(trial.beside_a_rival, device=device),
            ]
            started[name] = [runs.submit(run, how, command) for how in hows]
    done = {
        name: report.Row(cases[name].title, *(future.result() for future in futures))
        for name, futures in started.items()
    }
    folder = Path(os.environ.get("FRAMEWORKS_REPORT", ROOT / "build/frameworks"))
    report.write(folder, list(done.values()))
    return done


def test_the_results_are_native_under_weir_alone(rows, name):
    if difference := rows[name].difference(rows[name].alone):
        pytest.fail(difference, pytrace=False)


def test_the_results_are_native_beside_a_rival(rows, name):
    if difference := rows[name].difference(rows[name].rival):
        pytest.fail(difference, pytrace=False)
    assert rows[name].rival.seen_held, "the rival never held it"


def test_weir_counts_the_launches_that_a_profiler_does(rows, name):
    alone = rows[name].alone
    if not alone.profiled_launches:
        pytest.fail("the run ended before anything was profiled", pytrace=False)
    assert alone.weir_launches == alone.profiled_launches, alone.profiled_calls


def test_nothing_starts_while_it_is_held(rows, name):
    if rows[name].alone.ran_while_held is None:
        pytest.fail("the run ended before anything was profiled", pytrace=False)
    assert rows[name].alone.ran_while_held[:5] == []

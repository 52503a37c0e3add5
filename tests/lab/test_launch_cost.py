"""The launch benchmark runs to its end."""

import re

import pytest

from tests.cuda.conftest import cuda  # noqa: F401
from tests.support import PROGRAMS


@pytest.mark.cuda
@pytest.mark.fake_only
def test_it_reports_warm_and_cold_launches(cuda, node):  # noqa: F811
    lines = node.run(PROGRAMS / "bench/launch_cost").finish()
    shape = r"(.*) takes [1-9]\d* ns, and weir adds -?\d+ ns"
    assert [re.fullmatch(shape, line)[1] for line in lines] == ["a launch", "a cold launch"]

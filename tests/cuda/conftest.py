"""Other folders get the fixture with `from tests.cuda.conftest import cuda`."""

import pytest

from tests.cuda.support import Cuda


def pytest_configure(config):
    config.addinivalue_line("markers", "xdist_group: runs in turn under `--dist loadgroup`")


@pytest.fixture
def cuda(request, bare_node):
    """The fake driver, or with --gpu the real one. Name it before `node` for the daemon to see."""
    driver = Cuda(bare_node, real=request.config.getoption("--gpu"))
    yield driver
    assert driver.complaints() == []

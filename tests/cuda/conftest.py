"""Other folders get the fixture with `from tests.cuda.conftest import cuda`."""

import pytest

from tests.cuda.support import Cuda


def pytest_configure(config):
    config.addinivalue_line("markers", "xdist_group: runs in turn under `--dist loadgroup`")


def pytest_collection_modifyitems(config, items):
    """A test that hangs must not use up a rented GPU."""
    for item in items:
        if config.getoption("--gpu") and item.get_closest_marker("cuda"):
            item.add_marker(pytest.mark.timeout(25))


@pytest.fixture
def cuda(request, bare_node):
    """The fake driver, or with --gpu the real one. Name it before `node` for the daemon to see."""
    driver = Cuda(bare_node, real=request.config.getoption("--gpu"))
    yield driver
    if driver.real:
        # Shown with a failure, which may not be cheap to repeat.
        print(bare_node.weir("status", "--json", check=False).stdout)
    assert driver.complaints() == []

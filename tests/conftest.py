import pytest

from tests.support.node import Node


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the real CUDA driver, not the fake")
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    gpu = config.getoption("--gpu")
    unwanted = {"fake_only" if gpu else "gpu_only"}
    if not config.getoption("--slow"):
        unwanted.add("slow")
    dropped = [item for item in items if unwanted & {mark.name for mark in item.iter_markers()}]
    config.hook.pytest_deselected(items=dropped)
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture
def bare_node():
    """A node whose daemon has not been started."""
    node = Node()
    yield node
    node.close()


@pytest.fixture
def node(bare_node):
    bare_node.start_daemon()
    return bare_node

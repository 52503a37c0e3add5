import pytest

from tests.opencl import drivers


def use_pocl(node, version):
    node.env |= drivers.pocl(node.folder, drivers.pocl_library(version))
    return node


@pytest.fixture
def pocl(node):
    """A node on PoCL 3."""
    return use_pocl(node, "3")


@pytest.fixture
def pocl7(node):
    return use_pocl(node, "7")


@pytest.fixture(params=["3", "7"], ids=["pocl", "pocl7"])
def each_pocl(node, request):
    return use_pocl(node, request.param)


@pytest.fixture
def mock(node):
    node.env |= drivers.vendors(node.folder, drivers.MOCK)
    return node

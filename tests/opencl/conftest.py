import pytest

from tests.opencl import drivers


def use_pocl(node, version):
    library = drivers.pocl_library(version)
    if library is None:
        pytest.skip("the second PoCL needs a conda client")
    node.env |= drivers.pocl(node.folder, library)
    return node


@pytest.fixture
def pocl(node):
    """A node on the distribution's PoCL."""
    return use_pocl(node, "system")


@pytest.fixture
def pocl7(node):
    return use_pocl(node, "7")


@pytest.fixture(params=["system", "7"], ids=["pocl", "pocl7"])
def each_pocl(node, request):
    return use_pocl(node, request.param)


@pytest.fixture
def mock(node):
    node.env |= drivers.vendors(node.folder, drivers.MOCK)
    return node

import pytest

from tests.opencl import drivers


@pytest.fixture
def pocl(node):
    node.env |= drivers.pocl(node.folder, drivers.pocl_library())
    return node

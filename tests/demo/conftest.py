import pytest

from tests.demo.support import processes_using, use_vendors
from tests.opencl.drivers import pocl_library
from tests.support.process import eventually


@pytest.fixture(scope="session")
def pocl_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("pocl")


@pytest.fixture(autouse=True)
def scratch(request, bare_node, pocl_cache):
    """TMPDIR, which every test must leave empty and unused. PoCL is the only OpenCL vendor."""
    folder = bare_node.folder / "tmp"
    folder.mkdir()
    bare_node.env |= {"TMPDIR": str(folder), "POCL_CACHE_DIR": str(pocl_cache)}
    if not request.node.get_closest_marker("gpu_only"):
        use_vendors(bare_node, pocl=pocl_library())
    yield folder

    def strays():
        daemon = getattr(bare_node, "daemon", None)
        return processes_using(folder).keys() - {daemon and daemon.pid}

    eventually(lambda: not strays(), "every process to end")
    assert list(folder.iterdir()) == []

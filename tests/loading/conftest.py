from functools import partial

import pytest

from tests.cuda.conftest import cuda  # noqa: F401 - a fixture
from tests.support import PROGRAMS


@pytest.fixture
def host(cuda):  # noqa: F811
    """Starts programs/host.cc, with the arguments of `Cuda.tenant`."""
    return partial(cuda.tenant, program=PROGRAMS / "loading/host")

import pytest

from tests.service.site import Site


@pytest.fixture
def site():
    """Its daemon has not been started."""
    site = Site()
    yield site
    site.close()

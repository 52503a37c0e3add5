import pytest

from tests.deploy.packages import build, output


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    return build(tmp_path_factory.mktemp("packages"))


@pytest.fixture(scope="session")
def unpacked(packages, tmp_path_factory):
    """The .deb's files, with its control files in DEBIAN/."""
    root = tmp_path_factory.mktemp("deb") / "root"
    output("dpkg-deb", "--raw-extract", packages.deb, root)
    return root

import pytest

from tests.app.served import Served


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("service") / "my data µ 100%") as served:
        yield served


@pytest.fixture
def http(served):
    return served.http

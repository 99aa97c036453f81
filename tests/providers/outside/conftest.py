import pytest

from tests.support.outside import Etcd, Knot
from tests.support.server import eventually
from tests.support.stack import Stack
from tests.support.web import Web


@pytest.fixture
def knot(tmp_path_factory):
    with Knot(tmp_path_factory.mktemp("knot")) as running:
        yield running


@pytest.fixture
def etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd")) as running:
        yield running


@pytest.fixture
def web():
    with Web() as running:
        yield running


@pytest.fixture
def stack(served):
    """Name it after the services that it uses, so that it is deleted while they run."""
    made = Stack(served.native())
    yield made
    if made.id and made.show()["status"] != "DELETE_COMPLETE":
        eventually(lambda: "PROGRESS" not in made.show()["status"])
        made.down()
    assert served.log().count("Traceback") == served.log().count("ValueError: Test Resource")

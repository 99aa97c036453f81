"""These need the test cloud, whose clouds.yaml $TESTCLOUD names: see `make test-openstack`."""

import pytest

from tests.support.contract import crashing_server
from tests.support.stack import Stack
from tests.testcloud.project import Project
from tests.testcloud.wire import Wire


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    stoker = crashing_server(folder, OS_CLIENT_CONFIG_FILE=str(folder / "clouds.yaml"))
    yield stoker
    stoker.close()


@pytest.fixture
def project():
    made = Project(furnished=True)
    yield made
    made.close()


@pytest.fixture
def stack(server, project):
    """It must leave nothing in the cloud."""
    before = project.add_to(server.folder / "clouds.yaml").census()
    made = Stack(server.native(), project.name, project.name)
    yield made
    if made.id and made.show()["status"] != "DELETE_COMPLETE":
        made.down()
    assert project.census() - before == set()
    assert "providers/openstack" not in server.log() and " ERROR " not in server.log()


@pytest.fixture
def cloud(engine, project, tmp_path, monkeypatch):
    """The project, as the cloud of the engine in this process. Only what is `kept` may stay."""
    before = project.add_to(tmp_path / "clouds.yaml").census()
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    engine.runtime.default_cloud, engine.patience = project.name, 120
    project.wire = Wire(monkeypatch)
    project.kept = set()
    yield project
    project.wire.rules.clear()
    project.wire.fields.clear()
    if engine.id and engine.stack.deleted_at is None:
        engine.down()
    assert project.census() - before == project.kept

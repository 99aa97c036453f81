import os

import pytest
from hypothesis import HealthCheck, settings

from stoker.engine.runtime import clock
from tests.operating.counter import Counter
from tests.support.agent import Agent
from tests.support.engine import Engine
from tests.support.postgres import Postgres
from tests.support.receiver import Receiver
from tests.support.server import Stoker

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """Of an empty database, of each kind in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/db"
    return request.getfixturevalue("postgres").new_database()


def _chosen_database(request):
    """STOKER_TEST_DB=postgresql moves the engine's and the API's tests there."""
    if os.environ.get("STOKER_TEST_DB") == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return None


@pytest.fixture
def engine(tmp_path, caplog, request):
    running = Engine(tmp_path, _chosen_database(request))
    yield running
    running.stop()
    crashes = [r.getMessage() for r in caplog.get_records("call") if r.levelname == "ERROR"]
    assert not crashes, crashes[0]
    assert not running.world.outrages


@pytest.fixture(autouse=True)
def _real_time():
    yield
    clock.set_offset(0)


@pytest.fixture
def world(engine):
    return engine.world


@pytest.fixture
def agent(engine):
    with Agent(engine) as running:
        yield running


@pytest.fixture
def counter():
    with Counter() as running:
        yield running


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def stoker(tmp_path):
    """The command, with no server running yet."""
    command = Stoker(tmp_path)
    yield command
    command.close()


@pytest.fixture(scope="module")
def served(tmp_path_factory, request):
    """The command, with a server that the module's tests share."""
    command = Stoker(tmp_path_factory.mktemp("served"))
    if url := _chosen_database(request):
        command.env["STOKER_DB"] = url
    command.serve()
    yield command
    command.close()


def pytest_sessionfinish(session):
    """A skipped test proves nothing, so it fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats.get("skipped") and session.exitstatus == 0:
        session.exitstatus = 1

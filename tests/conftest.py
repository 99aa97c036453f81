import pytest
from hypothesis import HealthCheck, settings

from tests.support.agent import Agent
from tests.support.engine import Engine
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


@pytest.fixture
def engine(tmp_path, caplog):
    running = Engine(tmp_path)
    yield running
    running.stop()
    crashes = [r.getMessage() for r in caplog.get_records("call") if r.levelname == "ERROR"]
    assert not crashes, crashes[0]
    assert not running.world.outrages


@pytest.fixture
def world(engine):
    return engine.world


@pytest.fixture
def agent(engine):
    with Agent(engine) as running:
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
def served(tmp_path_factory):
    """The command, with a server that the module's tests share."""
    command = Stoker(tmp_path_factory.mktemp("served")).serve()
    yield command
    command.close()


def pytest_sessionfinish(session):
    """A skipped test proves nothing, so it fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats.get("skipped") and session.exitstatus == 0:
        session.exitstatus = 1

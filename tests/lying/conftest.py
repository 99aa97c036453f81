import pytest

from tests.lying.history import History
from tests.lying.simulation import Simulation


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        made = Simulation(tmp_path_factory.mktemp("lying"), monkeypatch)
        yield made
        made.close()


@pytest.fixture
def history(simulation, caplog):
    """One whose steps the test chooses."""
    yield History(simulation, 0)
    assert not caplog.get_records("call")

import pytest

from tests.providers.local.rig import Rig, alive, eventually


@pytest.fixture
def rig(tmp_path):
    """A cloud in an awkward folder. Every test ends by proving that deleting leaves nothing."""
    home = tmp_path / ("a long, odd: name " * 6).strip()
    home.mkdir(mode=0o700)
    rig = Rig(home)
    yield rig
    keeper = rig.keeper_pid()
    try:
        rig.down()
        assert rig.cloud.ledger.read().by_id == {}
        assert list(rig.settings.state_dir.glob("servers/*")) == []
        eventually(lambda: not alive(keeper))
    finally:
        if rig.keeper_pid():
            rig.reboot()

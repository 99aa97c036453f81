from tests.support.splitting import rename_move_and_split
from tests.support.stack import Stack


def test_a_stack_is_renamed_moved_and_split_and_loses_nothing(stoker):
    rename_move_and_split(stoker.serve(), Stack(stoker.native()))
    assert stoker.json("list") == []
    assert not list((stoker.home / "clouds" / "local").glob("volumes/*"))
    assert "Traceback" not in stoker.log()

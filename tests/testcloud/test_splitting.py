from tests.support.splitting import rename_move_and_split


def test_a_stack_is_renamed_moved_and_split_and_loses_nothing(server, stack):
    rename_move_and_split(server, stack)

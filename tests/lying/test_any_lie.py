"""Random stacks, updates, signals, failures and kills, on a cloud that lies.

STOKER_TEST_HISTORIES is how many there are, and STOKER_TEST_SEED the seed of the first.
"""

import os

import pytest

from tests.lying.history import History

FIRST = int(os.environ.get("STOKER_TEST_SEED", "0"))
COUNT = int(os.environ.get("STOKER_TEST_HISTORIES", "12"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_no_lie_makes_stoker_do_harm_or_hide_it(simulation, seed, caplog):
    history = History(simulation, seed)
    try:
        broken_rules = history.run()
    finally:
        print(history.story())
    assert not broken_rules
    assert not caplog.text

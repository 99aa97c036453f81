"""The requests that a project's idle stacks make, on the cloud in memory and in simulated time."""

import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.lying.crowd import Crowd

POLLS, PERIOD, MOST_TIMES = 6, 28.5, 3


def per_minute(crowd, stacks):
    while len(crowd.trusts) < stacks:
        crowd.add()
    crowd.rest(35)
    before = time.process_time()
    made = crowd.rest(POLLS * PERIOD).total() * 60 / (POLLS * PERIOD)
    each = (time.process_time() - before) * 1000 / POLLS / stacks
    assert {root.health for root in crowd.roots()} == {"converged"}
    print(f"{stacks} idle stacks of one server, each with its trust: {made:.1f} requests a minute")
    print(f"  and {each:.1f} ms of processor time for each poll of a stack")
    return made


def main(stacks=200):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        crowd = Crowd(Path(folder), monkeypatch)
        one, many = per_minute(crowd, 1), per_minute(crowd, stacks)
        crowd.close()
    print(f"{many / one:.1f} times (at most {MOST_TIMES})")
    return many / one > MOST_TIMES


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

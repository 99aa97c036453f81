"""What ten times as many resources cost, and what a server and `stoker validate` cost at rest."""

import statistics
import subprocess
import sys
import time

from benchmarks import stacks
from tests.support.server import BIN, EXAMPLES

MOST_TIMES, MOST_MEGABYTES, MOST_IDLE_MEGABYTES, MOST_START = 12, 400, 130, 2


def one(shape, size):
    with stacks.serving() as stoker:
        stacks.create(http := stoker.http(), "warm", shape(10))
        return stacks.create(http, "s", shape(size)), stacks.megabytes(stoker)


def growth():
    for shape in (stacks.flat, stacks.chained, stacks.grouped):
        runs = [(one(shape, 1000), one(shape, 10_000)) for _ in range(3)]
        small, large = (statistics.median(run[n][0] for run in runs) for n in (0, 1))
        memory = max(run[1][1] for run in runs)
        print(f"{shape.__name__}: {small:.2f} s for 1,000 and {large:.2f} s for 10,000,", end=" ")
        print(f"{large / small:.1f} times, in {memory:.0f} MB")
        yield large / small <= MOST_TIMES and memory < MOST_MEGABYTES


def peers():
    with stacks.serving() as stoker:
        seconds = stacks.create(stoker.http(), "s", stacks.peers(1000))
        print(f"1,000 peers: {seconds:.1f} s, in {stacks.megabytes(stoker):.0f} MB")
        yield stoker.json("outputs", "s") == {"known": ["m999"] * 1000}


def at_rest():
    with stacks.serving() as stoker:
        stacks.create(stoker.http(), "s", stacks.flat(1))
        memory = stacks.megabytes(stoker, "VmRSS")
    print(f"an idle server: {memory:.0f} MB")
    yield memory < MOST_IDLE_MEGABYTES


def start():
    def timed(*command):
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began

    validate = BIN / "stoker", "validate", EXAMPLES / "web" / "web.yaml"
    bare = sys.executable, "-c", "import yaml, click, httpx, rich.console"
    least = sys.executable, "-c", "import yaml, click"
    runs = [[timed(*command) for command in (validate, bare, least)] for _ in range(21)]
    ours, theirs, fewest = map(statistics.median, zip(*runs, strict=True))
    print(f"stoker validate: {ours:.3f} s; Python with PyYAML, Click, httpx and Rich:", end=" ")
    print(f"{theirs:.3f} s, and with the first two: {fewest:.3f} s")
    yield ours <= MOST_START * theirs


if __name__ == "__main__":
    chosen = [globals()[name] for name in sys.argv[1:]] or [growth, peers, at_rest, start]
    sys.exit(not all([met for part in chosen for met in part()]))  # noqa: C419

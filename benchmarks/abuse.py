"""How long a small stack takes to create while the server refuses an abusive request."""

import statistics
import sys
import tempfile
import time

from tests.operating.abuse import CASES, NONE, capped_server, while_others_move
from tests.support.heat import HeatStack

MOST = 50
"""An abusive request may hold the others up for the time of this many creates on an idle server."""


def idle_create(http):
    began = time.perf_counter()
    HeatStack(http, f"resources: {{n: {NONE}}}")
    return time.perf_counter() - began


def seconds_for_each_create(stoker, content):
    """If no stack was made before the refusal, this is the time of the refusal."""
    answer, made = while_others_move(stoker, lambda: stoker.http().post("/stacks", content=content))
    assert answer.status_code in (400, 413), answer.text[:1000]
    return answer.elapsed.total_seconds() / max(made, 1)


def main():
    with tempfile.TemporaryDirectory() as folder, capped_server(folder) as stoker:
        http = stoker.http()
        idle = statistics.median(idle_create(http) for _ in range(21))
        ratios = {
            case: seconds_for_each_create(stoker, content()) / idle
            for case, (content, _) in CASES.items()
        }
    print(f"a small stack takes {idle * 1000:.0f} ms on an idle server")
    for case, ratio in ratios.items():
        print(f"{ratio:6.1f} times that (at most {MOST}) beside {case}")
    return max(ratios.values()) > MOST


if __name__ == "__main__":
    sys.exit(main())

"""The share of a core that it takes to watch 10,000 idle stacks at the default interval."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks import stacks
from tests.support.server import eventually

STACKS, INTERVAL, MOST = 10_000, 30, 0.25
TEMPLATE = stacks.hot({"thing": {"type": "Bench::Still", "properties": {"size": 1}}})


def main():
    with stacks.serving("--plugin-dir", Path(__file__).parent / "plugins") as stoker:
        http = stoker.http()

        def metric(name, **labels):
            families = text_string_to_metric_families(http.get(f"{stoker.url}/metrics").text)
            samples = (sample for family in families for sample in family.samples)
            return sum(
                s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
            )

        def sample():
            looks = metric("stoker_calls_total", method="observe")
            return time.monotonic(), metric("process_cpu_seconds_total"), looks

        def make(number):
            body = {"stack_name": f"s{number}", "template": TEMPLATE}
            http.post("/stacks", json=body).raise_for_status()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(make, range(STACKS)))
        eventually(lambda: metric("stoker_stacks", health="converged") == STACKS, 600, 1)
        time.sleep(2 * INTERVAL + 5)  # by when the finished passes have been tidied away
        before, _, after = sample(), time.sleep(2 * INTERVAL), sample()
        seconds, cpu, looks = (b - a for a, b in zip(before, after, strict=True))
        print(f"{STACKS:,} stacks, {looks:,.0f} looks in {seconds:.0f} s:", end=" ")
        print(f"{cpu / seconds:.3f} of a core, in {stacks.megabytes(stoker, 'VmRSS'):.0f} MB")
    return cpu / seconds > MOST or looks < 2 * STACKS


if __name__ == "__main__":
    sys.exit(main())

"""The same stacks on Stoker and on Heat without its sleep, in one run.

The case `controller` is from the public corpus, and runs only where $SHARED has that.
"""

import gzip
import json
import os
import statistics
import subprocess
import sys

import httpx

from benchmarks import chart, stacks
from conformance.outside import PEER, SHARED, TOOLS
from tests.support.server import CHECKOUT
from tools.replay.bundles import request_body

HEAT = "http://127.0.0.1:18004/v1/demo"
HEAT_SETTINGS = {"HEAT_PEER_NO_SLEEP": "1", "HEAT_PEER_DB": "sqlite", "HEAT_PEER_THREADS": "200"}
CASES = {"single": 4, "flat100": 100, "chain100": 100, "group100": 100, "many20x10": 25}
LEAST = CASES | {"controller": 20}
TRIPLEO = SHARED / "corpus" / "tripleo.json.gz"
READS = ("show", "list-nested")


def controller():
    """The request for TripleO's Controller role."""
    cases = json.loads(gzip.decompress(TRIPLEO.read_bytes()))
    case = max(cases, key=lambda case: len(case["environment"].get("resource_registry", ())))
    return request_body(case, SHARED / "corpus")


def measure(endpoint, repeat):
    flags = ["--json", "--repeat", str(repeat), "--cases", *CASES]
    command = [sys.executable, TOOLS / "heatbench", endpoint, *flags]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    found = {(each["case"], each["step"]): each["wall_s"] for each in report["results"]}
    if not TRIPLEO.exists():
        return found
    body, headers = controller(), {"X-Auth-Token": "none", "Accept": "application/json"}
    with httpx.Client(base_url=endpoint, headers=headers, trust_env=False, timeout=900) as http:
        runs = [stacks.create(http, f"role-{os.getpid()}-{n}", body) for n in range(min(repeat, 3))]
    return found | {("controller", "create"): statistics.median(runs)}


def main():
    with stacks.serving() as stoker:
        ours = measure(f"{stoker.url}/v1/demo", 7)
    subprocess.run(
        [sys.executable, TOOLS / "heat_peer", "start", PEER],
        check=True,
        env=os.environ | HEAT_SETTINGS,
    )
    try:
        theirs = measure(HEAT, 1)
    finally:
        subprocess.run([sys.executable, TOOLS / "heat_peer", "stop", PEER], check=True)
    ratios = {key: theirs[key] / ours[key] for key in ours}
    writes = {key: ratio for key, ratio in ratios.items() if key[1] not in READS}
    missed = [key for key, ratio in writes.items() if ratio < LEAST[key[0]]]
    print(f"{'case':<11}{'step':<13}{'Stoker s':>9}{'Heat s':>9}{'ratio':>7}")
    for key, ratio in ratios.items():
        short = f"  under {LEAST[key[0]]}" if key in missed else ""
        print(f"{key[0]:<11}{key[1]:<13}{ours[key]:>9.3f}{theirs[key]:>9.2f}{ratio:>7.1f}{short}")
    rows = [(*key, ours[key], theirs[key]) for key in writes]
    (CHECKOUT / "docs" / "speed.svg").write_text(chart.draw(rows))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

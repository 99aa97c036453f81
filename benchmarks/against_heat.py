"""The same stacks on Stoker and on Heat without its sleep, in one run. Needs $SHARED."""

import json
import os
import subprocess
import sys
import tempfile

from conformance.outside import PEER, TOOLS
from tests.support.server import Stoker

HEAT = "http://127.0.0.1:18004/v1/demo"
COMPARED, LEAST = ("flat100", "chain100", "group100"), 30
READS = ("show", "list-nested")
HEAT_SETTINGS = {"HEAT_PEER_NO_SLEEP": "1", "HEAT_PEER_DB": "sqlite", "HEAT_PEER_THREADS": "200"}


def measure(endpoint, *flags):
    command = [sys.executable, TOOLS / "heatbench", endpoint, "--json", *flags]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {(each["case"], each["step"]): each["wall_s"] for each in report["results"]}


def main():
    with tempfile.TemporaryDirectory() as folder:
        stoker = Stoker(folder).serve("--auth", "none")
        try:
            cases = ("single", *COMPARED, "many20x10", "flat1000")
            ours = measure(f"{stoker.url}/v1/demo", "--repeat", "5", "--cases", *cases)
        finally:
            stoker.close()
    subprocess.run([TOOLS / "heat-peer", "start", PEER], check=True, env=os.environ | HEAT_SETTINGS)
    try:
        theirs = measure(HEAT, "--cases", *COMPARED)
    finally:
        subprocess.run([TOOLS / "heat-peer", "stop", PEER], check=True)
    ratios = {key: theirs[key] / ours[key] for key in theirs}
    print(f"{'case':<11}{'step':<13}{'Stoker s':>9}{'Heat s':>9}{'ratio':>7}")
    for key, seconds in ours.items():
        heat = f"{theirs[key]:>9.2f}{ratios[key]:>7.0f}" if key in ratios else ""
        print(f"{key[0]:<11}{key[1]:<13}{seconds:>9.3f}{heat}")
    return min(ratio for (_, step), ratio in ratios.items() if step not in READS) < LEAST


if __name__ == "__main__":
    sys.exit(main())

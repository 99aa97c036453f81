"""The same resources from the command line, with Stoker and with OpenTofu, in one run.

Neither needs a cloud: they are `OS::Heat::Value` and `terraform_data`. Stoker's server is running,
and each time is that of the whole command. $TOFU names the program, if it is not on the path.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import yaml

from benchmarks import stacks
from tests.support.server import BIN, Stoker

RUNS = 5
LEAST = {1: 0.5, 100: 1.2, 1000: 4}
"""How many times faster Stoker should be, by the number of resources."""
STEPS = ("create", "plan", "delete")
CHAINS, LENGTH, MOST_OVER = 200, 5, 1.2


def timed(command, folder, env):
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=env, input=b"", capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return time.perf_counter() - began


def with_stoker(stoker, resources):
    (stoker.folder / "t.yaml").write_text(yaml.safe_dump(stacks.hot(resources)))
    commands = (["up", "s", "t.yaml"], ["plan", "s", "t.yaml"], ["down", "s", "--yes"])
    return [timed([BIN / "stoker", *each], stoker.folder, stoker.env) for each in commands]


def with_opentofu(program, values):
    env = os.environ | {"CHECKPOINT_DISABLE": "1", "TF_IN_AUTOMATION": "1"}
    blocks = (f'resource "terraform_data" "{k}" {{ input = "{v}" }}\n' for k, v in values.items())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.tf").write_text("".join(blocks))
        timed([program, "init"], folder, env)
        commands = (["apply", "-auto-approve"], ["plan"], ["destroy", "-auto-approve"])
        return [timed([program, *each], folder, env) for each in commands]


def compare(stoker, program, size):
    """The runs take turns, and no two have the same values. True if an aim is missed."""
    ours, theirs, missed = [], [], False
    for _ in range(RUNS):
        values = {f"r{n}": f"{uuid.uuid4().hex[:8]}-{n}" for n in range(size)}
        ours.append(with_stoker(stoker, {name: stacks.value(v) for name, v in values.items()}))
        theirs.append(with_opentofu(program, values))
    for index, step in enumerate(STEPS):
        own, other = (statistics.median(run[index] for run in runs) for runs in (ours, theirs))
        short = f"  under {LEAST[size]}" if other / own < LEAST[size] else ""
        print(f"{size:>9,}  {step:<8}{own:>9.3f}{other:>11.3f}{other / own:>7.2f}{short}")
        missed |= bool(short)
    return missed


def slow_resources(stoker):
    """Each takes a second, so the critical path is one second for each link of a chain."""
    delay = {"type": "OS::Heat::Delay", "properties": {"min_wait": 1}}
    resources = {
        f"r{chain}_{link}": delay | {"depends_on": [f"r{chain}_{link - 1}"] * bool(link)}
        for chain in range(CHAINS)
        for link in range(LENGTH)
    }
    seconds = statistics.median(with_stoker(stoker, resources)[0] for _ in range(3))
    print(f"{len(resources):,} of a second each, in chains of {LENGTH}: {seconds:.2f} s,", end=" ")
    print(f"{seconds / LENGTH:.2f} times the critical path")
    return seconds / LENGTH > MOST_OVER


def main():
    if not (program := shutil.which(os.environ.get("TOFU", "tofu"))):
        return "OpenTofu is missing: install it, as from conda-forge's opentofu, or set TOFU"
    print(
        subprocess.run([program, "version"], capture_output=True, text=True).stdout.split("\n")[0]
    )
    print(f"{'resources':>9}  {'step':<8}{'Stoker s':>9}{'OpenTofu s':>11}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        stoker = Stoker(folder).serve()
        try:
            missed = [compare(stoker, program, size) for size in LEAST]
            return slow_resources(stoker) or any(missed)
        finally:
            stoker.close()


if __name__ == "__main__":
    sys.exit(main())

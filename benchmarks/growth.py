"""What ten times the work costs, in processor time or on disk, for work that once grew faster.

Name cases on the command line to run only those. The engine runs in this process, on SQLite.
"""

import contextlib
import functools
import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.stacks import hot, value
from stoker.graph.model.blueprint import Blueprint, Bundle
from stoker.graph.planner.plan import validate
from tests.hot.rig import CATALOG, HEAD, Checked
from tests.support.engine import Engine
from tests.support.receiver import Receiver

MOST_TIMES, MOST_SECONDS = 15, 2


@contextlib.contextmanager
def running():
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(Path(folder))
        try:
            yield engine
        finally:
            engine.stop()


def seconds_for(engine, request, *arguments, **more):
    """The engine's processor time for an operation, without that of waiting for it."""
    before = time.process_time()
    request(*arguments, **more)
    before -= time.thread_time()
    while engine.stack.status == "IN_PROGRESS":
        time.sleep(0.2)
    assert engine.status.endswith("COMPLETE"), engine.stack.reason
    return time.process_time() - time.thread_time() - before


def group(size, member, **more):
    properties = {"count": size, "resource_def": member}
    return {"type": "OS::Heat::ResourceGroup", "properties": properties, **more}


def wrong_references(size):
    """Each resource names another with a typing mistake."""
    resources = {f"server_{n}": value({"get_resource": f"srever_{n}"}) for n in range(size)}
    before = time.process_time()
    errors = Checked(hot(resources)).errors
    assert all("did you mean" in error.hint for error in errors)
    return time.process_time() - before


def included_file(size):
    """Each member holds the same file of 1 MB. The result is the size of the database."""
    text = "".join(f"{n:9}\n" for n in range(100_000))
    template = hot({"group": group(size, value({"get_file": "large.txt"}))})
    with running() as engine:
        seconds_for(engine, engine.begin, template, files={"large.txt": text})
        return sum(path.stat().st_size for path in engine.home.glob("stoker.db*")) / 1e6


def hooks(size):
    """Each member waits for a webhook, whose receiver answers at once."""
    with running() as engine, Receiver() as receiver:
        hook = {"events": ["post-create"], "url": receiver.url, "scope": "members"}
        template = hot({"group": group(size, value("%index%"), hooks=[hook])})
        return seconds_for(engine, engine.begin, template)


def joining_peers(size):
    """Members join one at a time, and each is told the names of those that are there."""
    member = hot(
        {"name": value({"get_param": "index"}), "config": value({"get_param": "peers"})},
        parameters={"index": {"type": "string"}, "peers": {"type": "json"}},
        outputs={"name": {"value": {"get_attr": ["name", "value"]}}},
    )
    given = {"index": "m%index%", "peers": {"get_attr": ["group", "name"]}}
    definition = {"type": "member.yaml", "properties": given}
    policy, files = {"rolling_update": {"max_batch_size": 1}}, {"member.yaml": json.dumps(member)}
    with running() as engine:
        first, grown = (
            hot({"group": group(n, definition, update_policy=policy)}) for n in (1, size)
        )
        seconds_for(engine, engine.begin, first, files=files)
        return seconds_for(engine, engine.begin, grown, files=files)


def local_records(size):
    """Security groups are made on the local cloud, and deleted."""
    template = hot({"group": group(size, {"type": "OS::Neutron::SecurityGroup"})})
    with running() as engine:
        made = seconds_for(engine, engine.begin, template)
        return made + seconds_for(engine, engine.requests.delete, engine.stack)


def local_ports(size):
    """Ports are made on one network of the local cloud, and deleted."""
    network = {"network": {"get_resource": "net"}}
    subnet = {"type": "OS::Neutron::Subnet", "properties": network | {"cidr": "10.0.0.0/16"}}
    ports = group(size, {"type": "OS::Neutron::Port", "properties": network}, depends_on="subnet")
    template = hot({"net": {"type": "OS::Neutron::Net"}, "subnet": subnet, "ports": ports})
    with running() as engine:
        made = seconds_for(engine, engine.begin, template)
        return made + seconds_for(engine, engine.requests.delete, engine.stack)


CASES = {
    wrong_references: (70, "s"),
    included_file: (10, "MB"),
    hooks: (100, "s"),
    joining_peers: (10, "s"),
    local_records: (100, "s"),
    local_ports: (50, "s"),
}


def grows_in_proportion(case):
    size, unit = CASES[case]
    case(2)  # so that no import is counted
    small, large = case(size), case(10 * size)
    print(f"{case.__name__}: {small:.2f} {unit} for {size}, and {large:.2f} {unit} for", end=" ")
    print(f"{10 * size:,}: {large / small:.1f} times (at most {MOST_TIMES})", flush=True)
    return large / small <= MOST_TIMES


def refusals():
    """The processor time that it takes to refuse each."""
    endless = {"yaql": {"expression": "sequence().where($ < 0).first()", "data": 1}}
    lines = HEAD + "resources:\n" + "  name: {type: a}\n" * 800_000
    text, slowest = "".join(f"    - a line of text number {n:9}\n" for n in range(390_000)), 0
    for what, template in {
        "15 MB of too many items": HEAD + f"a: [{'[],' * 5_000_000}]",
        "15 MB with a syntax error at its end": lines + "\t",
        "15 MB with an unknown last section": f"{HEAD}outputs:\n o:\n  value:\n{text}wrong: 1",
        "an endless yaql": hot({"endless": value(endless)}),
    }.items():
        before = time.process_time()
        assert validate(Blueprint(Bundle(template, "main.yaml", {}, (), [], {})), CATALOG).reports
        slowest = max(slowest, seconds := time.process_time() - before)
        print(f"{what}: refused in {seconds:.1f} s (at most {MOST_SECONDS})", flush=True)
    return slowest <= MOST_SECONDS


if __name__ == "__main__":
    every = {case.__name__: functools.partial(grows_in_proportion, case) for case in CASES}
    every["refusals"] = refusals
    sys.exit(not all([every[name]() for name in sys.argv[1:] or every]))  # noqa: C419

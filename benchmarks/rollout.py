"""What a rolling update of ten times as many members costs the server in CPU."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

from benchmarks import stacks

MOST_TIMES = 15
ONE_BY_ONE = {"rolling_update": {"max_batch_size": 1}}


def group_of(size, member):
    properties = {"count": size, "resource_def": member}
    group = {"type": "OS::Heat::ResourceGroup", "properties": properties}
    refs = {"value": {"get_attr": ["group", "refs"]}}
    return stacks.hot({"group": group | {"update_policy": ONE_BY_ONE}}, outputs={"refs": refs})


def updated(size, release):
    member = {"type": "OS::Heat::TestResource", "properties": {"value": release}}
    return {"template": group_of(size, member)}


def replaced(size, release):
    """Each member is a nested template, in which one resource is replaced."""
    secret = {"type": "OS::Heat::RandomString", "properties": {"salt": {"get_param": "release"}}}
    inner = stacks.hot({"secret": secret}, parameters={"release": {"type": "string"}})
    member = {"type": "member.yaml", "properties": {"release": release}}
    return {"template": group_of(size, member), "files": {"member.yaml": json.dumps(inner)}}


def in_a_pool(size, **properties):
    template = group_of(size, {"type": "Bench::Server", "properties": properties})
    template["resources"]["group"]["relationships"] = [{"in_pool": "pool"}]
    template["resources"]["pool"] = {"type": "Bench::Server"}
    return {"template": template}


def linked_and_replaced(size, release):
    """Each new member gets a link, and passes the health gate."""
    return in_a_pool(size, image=release)


def linked_and_resized(size, release):
    return in_a_pool(size, flavor=release)


def cpu_seconds(stoker):
    fields = Path(f"/proc/{stoker.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def one(stoker, shape, size, release):
    http, name, before = stoker.http(), f"{shape.__name__}{size}", cpu_seconds(stoker)
    (stack,) = http.get("/stacks", params={"name": name}).json()["stacks"]
    http.put(f"/stacks/{name}/{stack['id']}", json=shape(size, release)).raise_for_status()
    while True:
        time.sleep(0.5)
        (stack,) = http.get("/stacks", params={"name": name}).json()["stacks"]
        if stack["stack_status"] != "UPDATE_IN_PROGRESS":
            assert stack["stack_status"] == "UPDATE_COMPLETE", stack["stack_status_reason"]
            return cpu_seconds(stoker) - before


def growth(shape):
    with stacks.serving("--plugin-dir", Path(__file__).with_name("plugins")) as stoker:
        for size in (50, 500):
            stacks.create(stoker.http(), f"{shape.__name__}{size}", shape(size, "first"))
        runs = [[one(stoker, shape, size, release) for size in (50, 500)] for release in "abc"]
    small, large = map(statistics.median, zip(*runs, strict=True))
    print(f"{shape.__name__} one by one: {small:.2f} s of CPU for 50 members and", end=" ")
    print(f"{large:.2f} s for 500, {large / small:.1f} times")
    return large / small <= MOST_TIMES


if __name__ == "__main__":
    shapes = (updated, replaced, linked_and_replaced, linked_and_resized)
    sys.exit(not all(list(map(growth, shapes))))

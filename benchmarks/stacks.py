"""Templates of any size, and timing them through the API."""

import contextlib
import json
import tempfile
import time
from pathlib import Path

from tests.support.server import Stoker


def value(of):
    return {"type": "OS::Heat::Value", "properties": {"value": of}}


def hot(resources, **more):
    return {"heat_template_version": "2021-04-16", "resources": resources, **more}


def flat(size):
    return {"template": hot({f"r{n}": value(n) for n in range(size)})}


def chained(size):
    links = {f"r{n}": value({"get_attr": [f"r{n - 1}", "value"]}) for n in range(1, size)}
    return {"template": hot({"r0": value("first"), **links})}


def grouped(size):
    group = {"count": size, "resource_def": value("%index%")}
    return {"template": hot({"group": {"type": "OS::Heat::ResourceGroup", "properties": group}})}


def peers(size):
    """Each member is told the names of all."""
    member = hot(
        {"name": value({"get_param": "index"}), "config": value({"get_param": "peers"})},
        parameters={"index": {"type": "string"}, "peers": {"type": "json"}},
        outputs={
            "name": {"value": {"get_attr": ["name", "value"]}},
            "known": {"value": {"get_attr": ["config", "value", size - 1]}},
        },
    )
    given = {"index": "m%index%", "peers": {"get_attr": ["group", "name"]}}
    group = {"count": size, "resource_def": {"type": "member.yaml", "properties": given}}
    template = hot(
        {"group": {"type": "OS::Heat::ResourceGroup", "properties": group}},
        outputs={"known": {"value": {"get_attr": ["group", "known"]}}},
    )
    return {"template": template, "files": {"member.yaml": json.dumps(member)}}


@contextlib.contextmanager
def serving(*flags):
    with tempfile.TemporaryDirectory() as folder:
        stoker = Stoker(folder).serve("--auth", "none", *flags)
        try:
            yield stoker
        finally:
            stoker.close()


def create(http, name, body):
    """Seconds from the request until the stack is listed as complete."""
    content, began = json.dumps({"stack_name": name, **body}), time.perf_counter()
    made = http.post("/stacks", content=content, headers={"Content-Type": "application/json"})
    assert made.status_code == 201, made.text[:1000]
    while True:
        (stack,) = http.get("/stacks", params={"name": name}).json()["stacks"]
        seconds = time.perf_counter() - began
        if stack["stack_status"] != "CREATE_IN_PROGRESS":
            assert stack["stack_status"] == "CREATE_COMPLETE", stack["stack_status_reason"]
            return seconds
        time.sleep(min(1, max(0.01, seconds / 50)))


def megabytes(stoker, which="VmHWM"):
    status = Path(f"/proc/{stoker.process.pid}/status").read_text()
    return int(status.split(f"{which}:")[1].split()[0]) / 1024

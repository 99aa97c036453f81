"""The same random edit of a public template through the test cloud's Heat and through Stoker."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from conformance.edits import edited, seeds
from conformance.testcloud.parameters import KEY
from tests.support.server import eventually
from tests.testcloud.project import Project

_NOT_CREATED = "the unedited template failed"
_VARYING = {
    "ID": r"[0-9a-f]{8}-?([0-9a-f]{4}-?){3}[0-9a-f]{12}",
    "MAC": r"([0-9a-f]{2}:){5}[0-9a-f]{2}",
    r"\1.N": r"(\d+\.\d+\.\d+)\.\d+",
    "NAME": r"edited-[\w-]+",
    "TIME": r"\d{4}-\d\d-\d\dT[\d:.]+",
}


class Outcome(NamedTuple):
    failure: str
    """Why the update was refused, or failed."""
    kept: dict
    """Each resource's name, with whether it has the id that it had."""
    outputs: dict
    left: set
    """What one delete has left."""


def run(case, project, ask):
    """`ask` sends a request to an engine's Heat API."""
    ids = {name: getattr(project, name) for name in ("public", "network", "subnet")}
    given = {"files": case.files, "parameters": case.parameters(**ids), "timeout_mins": 4}
    project.do("POST", "compute os-keypairs", {"keypair": {"name": "mine", "public_key": KEY}})
    before = project.census()
    made = ask("POST", "stacks", {"stack_name": "edited", "template": case.before, **given})
    assert made.status_code < 300, made.text
    at = f"stacks/edited/{ask('GET', 'stacks').json()['stacks'][0]['id']}"

    def ended(action):
        def shown():
            stack = ask("GET", f"{at}?resolve_outputs=False").json()["stack"]
            return stack["stack_status"] in (f"{action}_COMPLETE", f"{action}_FAILED") and stack

        stack = eventually(shown, 300, pause=1)
        return stack["stack_status_reason"] if "FAILED" in stack["stack_status"] else ""

    def resources():
        found = ask("GET", f"{at}/resources").json()["resources"]
        return {each["resource_name"]: each["physical_resource_id"] for each in found}

    try:
        if failure := ended("CREATE"):
            return Outcome(f"{_NOT_CREATED}: {failure}", {}, {}, set())
        old, answer = resources(), ask("PUT", at, {"template": case.after, **given})
        assert answer.status_code in (202, 400), answer.text
        failure = ended("UPDATE") if answer.status_code == 202 else answer.text[:400]
        kept = {name: old.get(name) == new for name, new in resources().items()}
        outputs = ask("GET", at).json()["stack"].get("outputs") or ()
    finally:
        ask("DELETE", at)
        ended("DELETE")
    values = {each["output_key"]: steady(each["output_value"]) for each in outputs}
    return Outcome(failure, kept, values, {kind for kind, _ in project.census() - before})


def steady(value):
    """The value, without what differs between any two deployments."""
    if isinstance(value, dict):
        return {steady(key): steady(item) for key, item in value.items()}
    if isinstance(value, list):
        return [steady(item) for item in value]
    for name, pattern in _VARYING.items() if isinstance(value, str) else ():
        value = re.sub(pattern, name, value)
    return value


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", seeds(14))
def test_an_edit_ends_as_it_does_in_heat(server, project, seed):
    case, heats, http = edited(seed), Project(furnished=True), server.http(project.name)
    project.add_to(server.folder / "clouds.yaml")

    def to_heat(method, path, body=None):
        return heats.ask(method, f"orchestration {path}", body)

    def to_stoker(method, path, body=None):
        if method == "POST":  # only Stoker's own route can name a cloud
            url = str(server.native(project.name).base_url).rstrip("/")
            return http.post(url, json=body | {"cloud": project.name})
        return http.request(method, path, json=body)

    try:
        with ThreadPoolExecutor() as pool:
            runs = [
                pool.submit(run, case, *each) for each in ((heats, to_heat), (project, to_stoker))
            ]
            heat, stoker = (each.result() for each in runs)
    finally:
        heats.close()
    print("OUTCOME", json.dumps([seed, str(case), heat, stoker], default=sorted))
    assert not stoker.left and not stoker.failure.startswith(_NOT_CREATED)
    if not heat.failure:
        assert (stoker.failure, stoker.kept, stoker.outputs) == ("", heat.kept, heat.outputs)

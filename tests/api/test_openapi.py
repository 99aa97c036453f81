import re

import httpx
import jsonschema
import openapi_spec_validator
import pytest

from stoker.api.app import ENDPOINTS
from tests.support.heat import template
from tests.support.server import eventually

ROOT = "/stoker/v1"
STACK = """
resources:
  group:
    type: OS::Heat::AutoScalingGroup
    properties: {min_size: 1, max_size: 3, resource: {type: OS::Heat::RandomString}}
  handle: {type: OS::Heat::WaitConditionHandle}
"""


@pytest.fixture(scope="module")
def document(served):
    return httpx.get(f"{served.url}{ROOT}/openapi.json", trust_env=False).json()


def test_it_is_valid_and_has_every_route_and_no_other(document):
    openapi_spec_validator.validate(document)
    described = {
        ((ROOT + path).rstrip("/"), method.upper())
        for path, item in document["paths"].items()
        for method in item.keys() - {"parameters"}
    }
    assert described == {
        (e.path, m) for e in ENDPOINTS for m in e.methods if e.path.startswith(ROOT)
    }


def test_answers_have_the_fields_that_it_describes_and_no_others(served, document):
    http, body = served.http(), {"stack_name": "s", "template": template(STACK)}

    def resolved(part):
        found = document
        for step in part["$ref"].split("/")[1:]:
            found = found[step]
        return found

    def ask(method, route, status, body=None, resource="group"):
        route = "/projects/{project}/stacks" + route
        url = served.url + ROOT + route.format(project="default", name="s", resource=resource)
        answer = http.request(method, url, json=body)
        assert answer.status_code == status, answer.text
        responses = document["paths"][route][method]["responses"]
        response = responses.get(str(status), responses["default"])
        schema = (resolved(response) if "$ref" in response else response)["content"]
        schema = schema["application/json"]["schema"]
        schema = schema | {"unevaluatedProperties": route.endswith("/export")}  # Heat's format
        jsonschema.validate(answer.json(), schema | {"components": document["components"]})
        return answer.json()

    ask("post", "/{name}/plan", 200, body)
    ask("post", "", 400, {"stack_name": "s", "template": template("resources: {a: {}}")})
    ask("post", "", 202, body)
    eventually(lambda: served.health("s") == "converged")
    ask("post", "/{name}/resources/{resource}/scale", 202, {"size": 2})
    ask("post", "/{name}/resources/{resource}/signal", 202, resource="handle")
    ask("get", "", 200)
    for route in (
        "",
        "/plan-delete",
        "/outputs",
        "/graph",
        "/events",
        "/timeline",
        "/descriptions",
    ):
        ask("get", "/{name}" + route, 200)
    ask("get", "/{name}/resources/{resource}", 200)
    ask("get", "/{name}/resources/{resource}", 404, resource="none")
    for route in ("drift", "pause", "resume"):
        ask("post", f"/{{name}}/{route}", 200)
    ask("get", "/{name}/import", 200)
    adopt = {"adopt_stack_data": ask("get", "/{name}/export", 200), "dry_run": True}
    ask("post", "/{name}/import", 200, adopt)
    ask("post", "/{name}/plan", 200, body | {"template": template(STACK.replace("3", "4"))})
    ask("put", "/{name}", 202, body)
    for route in ("history", "diff"):
        ask("get", f"/{{name}}/{route}", 200)
    ask("post", "/{name}/plan-revert", 200, {"revision": 1})
    ask("post", "/{name}/revert", 404, {"revision": 9})
    ask("post", "/{name}/revert", 202, {})
    ask("delete", "/{name}", 202)


def test_the_released_operations_keep_their_ids(document):
    released = """
        version openapi listStacks createStack showStack updateStack deleteStack plan planDelete
        isImported importStack exportStack cancel drift pause resume outputs graph events timeline
        showResource scale signal showServer issueTicket redeemTicket postSignal putSignal
        answerHook answerRequest metadata
    """
    items = document["paths"].values()
    operations = [item[method] for item in items for method in item.keys() - {"parameters"}]
    assert set(released.split()) <= {each["operationId"] for each in operations}
    assert all(each["summary"] for each in operations)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([], "The body must be a JSON object, not a list"),
        ({"stack_name": None}, "No stack name specified"),
        ({"template": None}, "No template specified"),
        ({"template": 1}, '"template" must be a string or a map, not a number'),
        ({"files": []}, '"files" must be a map, not a list'),
        ({"environment_files": [1]}, '"environment_files" must be a list of strings'),
        ({"tags": {}}, '"tags" must be a string or a list, not a map'),
        ({"cloud": "\0"}, '"cloud" must be at most 255 characters, with no NUL'),
        ({"timeout_mins": -1}, "Only a non-negative integer is acceptable by 'timeout_mins'."),
        ({"repair": 1}, 'Unrecognized value "1" for "repair", acceptable values are: true, false.'),
    ],
)
def test_a_body_that_does_not_fit_its_model_is_refused_in_heats_words(served, body, message):
    valid = {"stack_name": "unfit", "template": template(STACK)}
    url = f"{served.url}{ROOT}/projects/default/stacks"
    answer = served.http().post(url, json=valid | body if body else body)
    assert (answer.status_code, answer.json()["error"]["message"]) == (400, message)


def test_a_body_may_hold_nulls_other_keys_and_flags_as_text(served):
    loose = {"files": None, "unheard_of": 1, "existing": "False", "timeout_mins": "5"}
    answer = served.native().post("/loose/plan", json=loose | {"template": template(STACK)})
    assert answer.status_code == 200 and answer.json()["stack"] is None


def test_the_dashboard_serves_its_own_files_alone(served):
    for path in ("..%2F__init__.py", "%2Fetc%2Fpasswd", "vendor"):
        assert httpx.get(f"{served.url}/ui/{path}", trust_env=False).status_code == 404
    page = httpx.get(f"{served.url}/ui", trust_env=False, follow_redirects=True).text
    assert "app.js" in page and not re.search("https?:", page)

"""What holds on every route: no 5xx, no way in without the token, no sight of other projects."""

import json
import re
from urllib.parse import quote

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stoker.api.app import ENDPOINTS
from tests.support.heat import HeatStack, template

ROUTES = [(method, endpoint.path) for endpoint in ENDPOINTS for method in endpoint.methods]
TEMPLATE = """
parameters: {p: {type: string, default: only-ours}}
resources:
  r: {type: OS::Heat::WaitConditionHandle}
  g: {type: OS::Heat::ResourceGroup, properties: {resource_def: {type: OS::Heat::None}}}
  c: {type: OS::Heat::SoftwareConfig, properties: {config: {get_param: p}}}
  d:
    type: OS::Heat::SoftwareDeployment
    properties: {config: {get_resource: c}, server: a-server, signal_transport: NO_SIGNAL}
outputs: {o: {value: {get_param: p}}, token: {value: {get_attr: [r, token]}}}
"""
KEYS = """stack_name template template_name template_url files environment environment_files
parameters clear_parameters timeout_mins disable_rollback tags converge repair existing cloud
adopt_stack_data resources resource_id name group config inputs outputs options config_id server_id
action status input_values output_values mark_unhealthy resource_status_reason unset_hook size
remove check suspend resume cancel_update rollback type properties resource_registry limit marker
sort_keys sort_dir nested_depth with_detail with_attr with_count show_nested show_deleted after
Action AWSAccessKeyId Signature StackName LogicalResourceId heat configs deployments
resolve_outputs support_status template_type resource_status heat_template_version id data"""
keys = st.sampled_from(KEYS.split())
texts = st.text(max_size=8) | st.sampled_from(["true", "-1", "9" * 30, "(", "\0", "a,b", "x" * 300])
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts | keys,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys | texts, inner, max_size=3),
    max_leaves=8,
)
VALID = {"stack_name": "made", "template": template(TEMPLATE), "size": 2, "server_id": "s"}
bodies = st.one_of(
    st.binary(max_size=20),
    anything.map(json.dumps),
    st.dictionaries(keys, anything, max_size=3).map(json.dumps),
    st.dictionaries(keys, anything, min_size=1, max_size=2).map(lambda d: json.dumps(VALID | d)),
)


def populate(served, project):
    """A stack, and for each place in a path the name of something that exists."""
    stack = HeatStack(served.http(project), TEMPLATE)
    token, snapshot = stack.wait()["token"], stack.send("POST", "/snapshots", name="n")["id"]
    stack.wait()
    ids = {
        r["resource_name"]: r["physical_resource_id"] for r in stack.get("/resources")["resources"]
    }
    event = stack.get("/resources/r/events")["events"][0]["id"]
    names = {"project": project, "name": stack.name, "id": stack.id, "resource": "r", "output": "o"}
    names |= {"snapshot": snapshot, "event": event, "instance": ids["r"], "server": "a-server"}
    names |= {"hook": "a-hook", "box": "a-request", "file": "app.js"}
    names |= {"arn": f":openstack:heat::{project}:stacks/{stack.name}/{stack.id}/resources/r"}
    names |= {"type": "OS::Heat::Value", "version": "heat_template_version.pike", "token": token}
    return stack, names | {"software_configs": ids["c"], "software_deployments": ids["d"]}


def filled(path, names):
    path = re.sub(r"(software_\w+)/\{id\}", r"\1/{\1}", path.replace(":path", ""))
    names = names | {"resource": "g"} if path.endswith("/scale") else names
    return path.format(**{key: quote(value, safe="") for key, value in names.items()})


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_no_request_gets_a_5xx(served, method, path):
    stack, names = populate(served, "fuzzed")
    places = st.sampled_from(re.findall(r"\{(\w+)", path) or ["none"])

    @settings(max_examples=20 if method == "GET" else 40)
    @given(
        bodies,
        st.dictionaries(keys, texts, max_size=2),
        st.none() | st.none() | st.tuples(places, texts),
    )
    def send(body, query, odd):
        url = served.url + filled(path, names | dict([odd] if odd else []))
        headers = {"X-Auth-Token": names["token"]} if "{instance}" in path else {}
        answer = stack.http.request(method, url, params=query, content=body, headers=headers)
        assert answer.status_code < 500, served.log()[-3000:]

    send()
    assert "a pass failed" not in served.log(), served.log()[-3000:]


def test_only_open_routes_answer_without_the_token(served):
    _, names = populate(served, "locked")
    with httpx.Client(base_url=served.url, trust_env=False) as http:
        statuses = {
            (m, path): http.request(m, filled(path, names)).status_code for m, path in ROUTES
        }
    answered = {path for (_, path), status in statuses.items() if status not in (401, 403)}
    probes, pages = {"/healthz", "/readyz", "/metrics"}, {"/ui", "/ui/{file:path}"}
    assert answered == {"/", "/versions", "/v1", "/v1/", "/stoker/v1/openapi.json"} | probes | pages


def test_another_project_sees_and_changes_nothing(served):
    stack, names = populate(served, "ours")
    body = VALID | {"check": None, "mark_unhealthy": True, "config_id": names["software_configs"]}
    parts = ("", "/resources", "/events", "/snapshots", "/export")
    before = [stack.get(part) for part in parts]
    for method, path in ROUTES:
        for name in (stack.name, stack.id):
            url = served.url + filled(path, names | {"project": "theirs", "name": name})
            answer = stack.http.request(method, url, json=body | {"template": template("{}")})
            if answer.status_code < 400:
                ours = (
                    "only-ours",
                    stack.id,
                    names["software_configs"],
                    names["software_deployments"],
                )
                assert not [each for each in ours if each in answer.text + str(answer.headers)], url
    assert [stack.get(part) for part in parts] == before
    assert stack.http.get(f"/software_deployments/{names['software_deployments']}").is_success

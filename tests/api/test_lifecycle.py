import json

import httpx
import pytest

from tests.support.heat import HeatStack, template
from tests.support.server import eventually

KEPT = """
parameters: {word: {type: string, default: one}}
resources:
  secret: {type: OS::Heat::RandomString}
  net: {type: OS::Neutron::Net}
  group:
    type: OS::Heat::AutoScalingGroup
    properties: {min_size: 1, max_size: 5, resource: {type: OS::Heat::RandomString}}
  up:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1
  word: {type: OS::Heat::Value, properties: {value: {get_param: word}}}
outputs:
  kept: {value: [{get_resource: secret}, {get_resource: net}, {get_attr: [group, refs_map]}]}
  word: {value: {get_attr: [word, value]}}
  url: {value: {get_attr: [up, signal_url]}}
  size: {value: {get_attr: [group, current_size]}}
"""


@pytest.fixture
def http(served):
    return served.http()


def post(url, **options):
    return httpx.post(url, trust_env=False, **options).status_code


def test_a_scaling_url_needs_nothing_but_its_own_token(http):
    stack = HeatStack(http, KEPT)
    url = stack.wait()["url"]
    alert = {"version": "4", "receiver": "stoker", "alerts": [{"labels": {"alertname": "Busy"}}]}
    assert post(url[:-1] + "x") == 401
    assert post(url, json={"unset_hook": "pre-update"}) == 403
    assert [
        post(url),
        *(post(url, json=alert | {"status": s}) for s in ("firing", "resolved")),
    ] == [200] * 3
    eventually(lambda: stack.get()["stack"]["health"] == "converged")
    assert stack.wait("CREATE_COMPLETE")["size"] == 3


def test_what_is_abandoned_can_be_adopted_whole(http):
    stack = HeatStack(http, KEPT, parameters={"word": "two"}, tags="a,b")
    post(stack.wait()["url"])
    eventually(lambda: stack.wait()["size"] == 2)
    before, data = stack.wait(), stack.send("DELETE", "/abandon")
    stack.wait("DELETE_COMPLETE")
    adopted = HeatStack(http, None, "ADOPT_COMPLETE", adopt_stack_data=json.dumps(data))
    after = adopted.wait()
    assert after | {"url": before["url"]} == before
    assert adopted.get()["stack"]["tags"] == ["a", "b"]
    assert post(after["url"]) == 200
    eventually(lambda: adopted.wait()["size"] == 3)


def test_a_failed_adoption_that_is_rolled_back_deletes_nothing(http):
    stack = HeatStack(http, KEPT)
    data = stack.get("/export")
    data["template"]["resources"]["late"] = {"type": "OS::Heat::None", "depends_on": "net"}
    failed = HeatStack(http, None, "", adopt_stack_data=data, disable_rollback=False)
    eventually(lambda: failed.get()["stack"]["stack_status"] == "ROLLBACK_COMPLETE")
    stack.send("POST", "/actions", check=None)
    stack.wait("CHECK_COMPLETE")


def test_a_snapshot_brings_back_the_template_and_its_values(http):
    stack = HeatStack(http, KEPT)
    before, snapshot = stack.wait(), stack.send("POST", "/snapshots", name="first")["id"]
    stack.wait("SNAPSHOT_COMPLETE")
    stack.send("PATCH", status=202, parameters={"word": "two"})
    assert stack.wait()["word"] == "two"
    assert before["kept"][0] not in json.dumps(stack.get("/snapshots"))
    stack.send("POST", f"/snapshots/{snapshot}/restore", status=202)
    assert stack.wait("RESTORE_COMPLETE") == before
    history = http.get(http.base_url.join(f"/stoker/v1/projects/default/stacks/{stack.id}/history"))
    restored = history.json()["revisions"][-1]
    assert restored["summary"] == "back to a snapshot: the parameter word"
    stack.send("DELETE", f"/snapshots/{snapshot}", status=204)
    stack.send("GET", f"/snapshots/{snapshot}", status=404)


def test_a_busy_stack_refuses_actions_that_need_it_at_rest(http):
    stack = HeatStack(
        http, "resources: {r: {type: OS::Heat::Delay, properties: {min_wait: 600}}}", "PROGRESS"
    )
    for method, path, body in (("POST", "/actions", {"suspend": None}), ("DELETE", "/abandon", {})):
        assert stack.send(method, path, 409, **body)["error"]["type"] == "ActionInProgress"
    stack.send("DELETE", status=204)
    stack.wait("DELETE_COMPLETE")


def test_a_nested_stack_can_be_deleted_and_the_next_update_makes_it_again(http):
    stack = HeatStack(http, KEPT)
    nested = stack.get("/resources/group")["resource"]["links"][-1]["href"]
    assert http.put(nested, json={"template": template("{}")}).status_code == 400
    assert http.delete(nested).status_code == 204
    eventually(lambda: http.get(nested).json()["stack"]["stack_status"] == "DELETE_COMPLETE")
    stack.send("PATCH", status=202, parameters={})
    assert stack.wait("UPDATE_COMPLETE")["size"] == 1


@pytest.mark.parametrize("lacking", ["OS::Manila::ShareNetwork", "OS::Keystone::Role"])
def test_a_type_of_heat_that_cannot_be_made_here_is_refused_as_unavailable(http, lacking):
    source = template(f"resources: {{it: {{type: {lacking}}}}}")
    refused = http.post("/stacks", json={"stack_name": "lacking", "template": source})
    error = refused.json()["error"]
    assert (refused.status_code, error["type"]) == (400, "ResourceTypeUnavailable")
    assert lacking in error["message"] and http.get("/stacks/lacking").status_code == 404


def test_cloudformations_formats_stacks_and_wait_conditions(http):
    inner = {
        "HeatTemplateFormatVersion": "2012-12-12",
        "Parameters": {"Word": {"Type": "String"}},
        "Outputs": {"Twice": {"Value": {"Fn::Join": ["-", [{"Ref": "Word"}] * 2]}}},
    }
    nested = {"TemplateURL": "inner.json", "Parameters": {"Word": "a"}}
    outer = {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Resources": {
            "Handle": {"Type": "AWS::CloudFormation::WaitConditionHandle"},
            "Wait": {
                "Type": "AWS::CloudFormation::WaitCondition",
                "Properties": {"Handle": {"Ref": "Handle"}, "Timeout": "60"},
            },
            "Inner": {"Type": "AWS::CloudFormation::Stack", "Properties": nested},
        },
        "Outputs": {
            "url": {"Value": {"Ref": "Handle"}},
            "data": {"Value": {"Fn::GetAtt": ["Wait", "Data"]}},
            "inner": {"Value": {"Fn::GetAtt": ["Inner", "Outputs.Twice"]}},
        },
    }
    stack = HeatStack(
        http, None, "PROGRESS", template=outer, files={"inner.json": json.dumps(inner)}
    )
    url = eventually(lambda: stack.get("/outputs/url")["output"]["output_value"])
    assert post(url, json={"Status": "SUCCESS"}) == 400
    assert (
        post(url, json={"Status": "SUCCESS", "Reason": "up", "Data": "d", "UniqueId": "1"}) == 200
    )
    assert stack.wait() == {"url": url, "data": '{"1": "d"}', "inner": "a-a"}


def test_a_hidden_value_shows_nowhere(served, http):
    marker = "marker-7f3a9c"
    hidden = """
    parameters: {secret: {type: string, hidden: true}}
    resources:
      first: {type: OS::Heat::None}
      group:
        type: OS::Heat::ResourceGroup
        properties:
          resource_def:
            type: OS::Heat::TestResource
            properties: {value: {list_join: ["", [{get_resource: first}, {get_param: secret}]]}}
      broken:
        type: OS::Heat::RandomString
        properties: {length: {get_attr: [group, resource.0.output]}}
    """
    text = hidden.replace("{get_attr: [group, resource.0.output]}", "{get_param: secret}")
    fixed = hidden.replace("length:", "salt:")
    stack = HeatStack(http, hidden, "CREATE_FAILED", parameters={"secret": marker})
    refused = stack.send("PUT", status=400, template=template(text), parameters={"secret": marker})
    events = stack.get("/events?nested_depth=3")
    seen = [refused, events, stack.get(), stack.get("/environment"), http.get("/stacks").json()]
    seen += [http.get(event["links"][0]["href"]).json() for event in events["events"]]
    seen += [stack.get("/resources?nested_depth=3"), served.log()]
    seen += [stack.send("PATCH", "/preview?show_nested=true", template=template(fixed))]
    seen += [
        str(served.run(command, stack.name, status=None))
        for command in ("show", "events", "plan", "drift")
    ]
    assert "is not an integer" in stack.get()["stack"]["stack_status_reason"]
    assert marker not in json.dumps(seen)
    files = [path for path in served.home.rglob("*") if path.is_file()]
    assert [path for path in files if marker.encode() in path.read_bytes()] == []


def test_a_deployments_update_clears_what_it_gives_as_empty_and_keeps_the_rest(http):
    config = http.post("/software_configs", json={"name": "c"}).json()["software_config"]["id"]
    made = http.post("/software_deployments", json={"server_id": "s", "config_id": config})
    url = f"/software_deployments/{made.json()['software_deployment']['id']}"

    def after(**body):
        assert http.put(url, json=body).is_success
        return http.get(url).json()["software_deployment"].items()

    full = {"input_values": {"a": 1}, "output_values": {"b": 2}, "status_reason": "why"}
    assert after(**full) >= full.items()
    assert after(**dict.fromkeys(full), status="FAILED") >= full.items()
    empty = {"input_values": {}, "output_values": {}, "status_reason": ""}
    kept = {"config_id": config, "status": "FAILED"}
    assert after(**empty, config_id="", status="") >= (empty | kept).items()


def test_a_groups_template_has_the_properties_of_members_that_are_templates(served):
    member = "parameters: {flavor: {type: string}, word: {type: string, hidden: true}}"
    stack = HeatStack(
        served.http(),
        """
        resources:
          group:
            type: OS::Heat::AutoScalingGroup
            properties:
              min_size: 1
              max_size: 1
              resource: {type: member.yaml, properties: {flavor: small, word: sesame}}
        """,
        files={"member.yaml": template(member)},
    )
    nested = stack.get("/resources/group")["resource"]["links"][-1]["href"]
    (shown,) = stack.http.get(f"{nested}/template").json()["resources"].values()
    assert shown["properties"] == {"flavor": "small", "word": "******"}

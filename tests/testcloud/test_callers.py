"""The callers of a production Heat that are not a person with a password."""

import json

import httpx
import openstack
import pytest

from tests.support.server import eventually
from tests.support.stack import Stack, template
from tests.testcloud.operator import InHeatsPlace
from tests.testcloud.project import Client, Project, admin
from tests.testcloud.test_keystone import NET, stack_of, trusts

SCALED = """
group:
  type: OS::Heat::AutoScalingGroup
  properties: {min_size: 1, max_size: 9, resource: {type: OS::Heat::None}}
policy:
  type: OS::Heat::ScalingPolicy
  properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: 1}
alarm:
  type: OS::Aodh::EventAlarm
  properties:
    event_type: a
    alarm_actions: [{str_replace: {template: trust+url, params: {url: {get_attr: [policy, signal_url]}}}}]
"""
FLAVOR = "f: {type: OS::Nova::Flavor, properties: {ram: 1, vcpus: 1}}"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    stoker = InHeatsPlace(tmp_path_factory.mktemp("callers"))
    yield stoker.serve("--public-url", "https://stoker.example.test")
    assert "Traceback" not in stoker.log()
    stoker.close()


def trust_token(project):
    """As Magnum has: that of a user of its own, whom the project's user trusts."""
    trustee = Project()
    trust = {
        "trustor_user_id": project.connection.current_user_id,
        "trustee_user_id": trustee.connection.current_user_id,
        "project_id": project.id,
        "impersonation": True,
        "roles": [{"name": "member"}],
    }
    made = project.do("POST", "identity OS-TRUST/trusts", {"trust": trust})
    auth = {k: v for k, v in trustee.entry["auth"].items() if k != "project_id"}
    return openstack.connect(
        load_yaml_config=False, auth=auth | {"trust_id": made["id"]}
    ).auth_token


def credential_token(user, **more):
    where = f"identity users/{user.connection.current_user_id}/application_credentials"
    made = user.do("POST", where, {"application_credential": {"name": "c", **more}})
    auth = {
        "application_credential_id": made["id"],
        "application_credential_secret": made["secret"],
    }
    auth["auth_url"] = user.entry["auth"]["auth_url"]
    return Client({"auth_type": "v3applicationcredential", "auth": auth}).token


@pytest.mark.parametrize("token_of", [trust_token, credential_token])
def test_a_delegated_token_reads_updates_and_deletes_with_the_stacks_trust(shared, token_of):
    project = Project()
    before, stack = project.census(), stack_of(shared, project)
    stack.up(template(NET))
    (own,) = trusts(project)
    stack.http = shared.native(project.id, token_of(project))
    stack.up(template(NET.replace("ours", "renamed")))
    assert project.get(f"network networks/{stack.ids()['net']}")["name"] == "renamed"
    assert own in trusts(project)
    refused = stack.http.post(
        str(stack.http.base_url)[:-1], json={"stack_name": "n", "template": template({})}
    )
    assert refused.status_code == 400 and "needs a trust" in refused.text
    stack.down()
    assert project.census() == before
    eventually(lambda: own not in trusts(project), pause=0.2)


def test_a_delegated_token_borrows_neither_an_admins_trust_nor_a_dead_one(shared):
    project = Project()
    boss = project.user("admin")
    (stack := stack_of(shared, project, boss)).up(template(NET))
    stack.http = shared.native(project.id, credential_token(project))
    refused = stack.http.put(stack.id, json={"existing": True})
    assert refused.status_code == 403 and "the role admin" in refused.text
    admin().do("DELETE", f"identity users/{boss.user_id}")
    refused = stack.http.delete(stack.id)
    assert refused.status_code == 400 and "no longer works" in refused.text
    assert stack.show()["status"] == "CREATE_COMPLETE"


def test_access_rules_bind_an_application_credential(shared):
    project = Project()
    rule = {"service": "orchestration", "method": "GET", "path": "/v1/*/stacks"}
    headers = {"X-Auth-Token": credential_token(project, access_rules=[rule])}
    with httpx.Client(
        base_url=f"{shared.url}/v1/{project.id}", headers=headers, trust_env=False
    ) as http:
        assert http.get("stacks").status_code == 200
        assert http.get("software_configs").status_code == 403
        assert http.post("stacks", json={}).status_code == 403


def test_an_alarm_with_a_trust_outlives_an_update_by_another_user_but_not_its_own(shared):
    project = Project()
    maker, before = project.user("member"), project.census()
    (stack := stack_of(shared, project, maker)).up(template(SCALED))
    (action,) = project.get(f"alarm alarms/{stack.ids()['alarm']}")["alarm_actions"]
    assert action.startswith("trust+https://stoker.example.test/")
    (aodhs,) = [each["id"] for each in trusts(project) if each["redelegated_trust_id"]]

    stack.http = shared.native(project.id, project.token)
    stack.up(template(SCALED.replace("event_type: a", "event_type: b")))
    stack.up()
    eventually(lambda: len(trusts(project)) == 3, pause=0.2)  # the maker's, Aodh's and the last
    auth = json.loads((shared.folder / "clouds.yaml").read_text())["clouds"]["heat"]["auth"]
    auth = {k: v for k, v in auth.items() if not k.startswith("project")} | {"trust_id": aodhs}
    headers = {"X-Auth-Token": openstack.connect(load_yaml_config=False, auth=auth).auth_token}
    url = action.replace("trust+https://stoker.example.test", shared.url)
    assert httpx.post(url, json={"current": "alarm"}, headers=headers, trust_env=False).is_success
    eventually(lambda: sum(path.startswith("group.") for path in stack.ids()) == 2)

    admin().do("DELETE", f"identity users/{maker.user_id}")
    assert "lost their rights" in str(stack.drift()["alarm"])
    stack.up(repair=True)
    stack.becomes("converged")
    stack.http = shared.native(project.id, project.user("member").token)
    stack.down()
    assert project.census() == before
    eventually(lambda: not trusts(project), 90, pause=0.5)


def test_an_admin_reaches_a_tenants_stack_by_its_id_with_the_stock_client(shared):
    project = Project()
    (stack := stack_of(shared, project)).up(template(NET))
    own = admin().connection.current_project_id
    there = {"OS_ENDPOINT": f"{shared.url}/v1/{own}", "OS_TOKEN": admin().token}
    there["OS_AUTH_TYPE"] = "admin_token"
    with shared.http(own) as http:
        http.headers["X-Auth-Token"] = admin().token
        found = http.get(f"stacks/{stack.id}")
        assert (
            found.headers["location"]
            == f"{shared.url}/v1/{project.id}/stacks/{stack.name}/{stack.id}"
        )
        assert http.get(f"stacks/{stack.name}/{stack.id}/resources").json()["resources"]
        assert http.get(f"stacks/{stack.name}").status_code == 404
    shared.run("stack", "delete", "--yes", stack.id, program="openstack", env=there)
    stack.wait("DELETE_COMPLETE")


def test_only_an_admin_is_offered_the_types_for_admins(shared):
    project = Project()
    with shared.http(project.id) as http:
        for user, allowed in ((project, False), (project.user("admin"), True)):
            http.headers["X-Auth-Token"] = user.token
            names = http.get("resource_types").json()["resource_types"]
            assert {"OS::Nova::Flavor" in names, "OS::Keystone::User" in names} == {allowed}
            nested = {
                "template": template("n: {type: n.yaml}"),
                "files": {"n.yaml": template(FLAVOR)},
            }
            for path in ("validate", "stacks/preview", *(() if allowed else ["stacks"])):
                answer = http.post(path, json={"stack_name": "s", **nested})
                assert answer.status_code == (200 if allowed else 403), answer.text
                assert allowed or "not authorized to use OS::Nova::Flavor" in answer.text


def test_a_policy_file_rules_both_apis(tmp_path):
    rules = {"stacks:delete": "role:admin", "stacks:create": "role:reader", "stacks:template": "!"}
    (tmp_path / "policy.yaml").write_text(json.dumps(rules))
    stoker, project = (
        InHeatsPlace(tmp_path).serve("--policy-file", tmp_path / "policy.yaml"),
        Project(),
    )
    try:
        (stack := Stack(stoker.native(project.id, project.user("reader").token))).up(template({}))
        http = stoker.native(project.id, project.token)
        at = f"{stoker.url}/v1/{project.id}/stacks/{stack.name}/{stack.id}"
        refused = [http.delete(at), http.delete(stack.id), http.get(f"{at}/template")]
        assert [each.status_code for each in refused] == [403] * 3
        assert "stacks:delete" in refused[1].text and http.get(at).is_success
    finally:
        stoker.close()

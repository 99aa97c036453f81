"""An operator imports from the real Heat's database, whatever state a stack is in."""

import json
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import openstack
import pytest
from keystoneclient.contrib.ec2.utils import Ec2Signer

from tests.support.server import eventually
from tests.support.stack import Stack, template
from tests.testcloud.heat import InHeat
from tests.testcloud.operator import HEAT_CONF, InHeatsPlace
from tests.testcloud.project import Project, admin
from tests.testcloud.test_keystone import body_for, every_route, trusts
from tests.testcloud.test_leaving_heat import HIDDEN, MEMBER, OUTPUTS, RESOURCES

pytestmark = pytest.mark.timeout(900)

GUESTS = """
by_token: {type: OS::Heat::DeployedServer, properties: {software_config_transport: POLL_SERVER_HEAT}}
by_key: {type: OS::Heat::DeployedServer, properties: {software_config_transport: POLL_SERVER_CFN}}
secret: {type: OS::Heat::None, metadata: {word: not-for-guests}}
config: {type: OS::Heat::SoftwareConfig, properties: {config: run}}
run:
  type: OS::Heat::SoftwareDeployment
  properties: {server: {get_resource: by_key}, config: {get_resource: config}, signal_transport: NO_SIGNAL}
handle: {type: OS::Heat::WaitConditionHandle}
cfn_handle: {type: AWS::CloudFormation::WaitConditionHandle}
listed: {type: OS::Heat::AccessPolicy, properties: {AllowedResources: [by_key]}}
user: {type: AWS::IAM::User, properties: {Policies: [{get_resource: listed}]}}
key: {type: AWS::IAM::AccessKey, properties: {UserName: {get_resource: user}}}
group:
  type: OS::Heat::AutoScalingGroup
  properties: {min_size: 1, max_size: 9, resource: {type: OS::Heat::RandomString}}
policy: &policy
  type: OS::Heat::ScalingPolicy
  properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: 1}
other_policy: *policy
"""
GUESTS_OUTPUTS = {
    "by_token": {"get_attr": ["by_token", "os_collect_config", "heat"]},
    "by_key": {"get_attr": ["by_key", "os_collect_config", "cfn"]},
    "alarm_url": {"get_attr": ["policy", "alarm_url"]},
    "cfn_handle": {"get_resource": "cfn_handle"},
    "token": {"get_attr": ["handle", "token"]},
    "endpoint": {"get_attr": ["handle", "endpoint"]},
    "key": [{"get_resource": "key"}, {"get_attr": ["key", "SecretAccessKey"]}],
}
SERVER = "image: tiny, flavor: m1.tiny, networks: [{network: private}]"


@pytest.fixture(scope="module")
def stoker(tmp_path_factory):
    served = InHeatsPlace(tmp_path_factory.mktemp("operator")).serve()
    yield served
    assert "Traceback" not in served.log() and "WARNING" not in served.log()
    served.close()


def made_by_heat(project, name, resources, ends="CREATE_COMPLETE", **more):
    heat = InHeat(project, name, template=template(resources, **more))
    heat.wait(ends)
    return heat


def update(heat, resources, ends):
    heat.project.do("PUT", heat.at, {"template": template(resources)})
    eventually(lambda: heat.show()["stack_status"] == ends, 200, pause=1)


def imported(stoker, heat):
    stack = Stack(stoker.native(heat.project.id, heat.project.token), name=heat.name)
    stack.id = heat.id
    return stack


def stack_users(heat):
    project = heat.show()["stack_user_project_id"]
    return lambda: [
        u for u in admin().list("identity users") if u.get("default_project_id") == project
    ]


class Guests:
    """What Heat has given the guests and alarms of one stack, sent to Stoker in Heat's place."""

    def __init__(self, stoker, project):
        outputs = {name: {"value": value} for name, value in GUESTS_OUTPUTS.items()}
        self.heat = made_by_heat(project, "guests", GUESTS, outputs=outputs)
        self.stoker, self.given = stoker, self.heat.outputs()
        login = {
            k: self.given["by_token"][k] for k in ("auth_url", "user_id", "password", "project_id")
        }
        self.token = openstack.connect(load_yaml_config=False, auth=login).auth_token
        self.at = f"{stoker.url}/v1/{login['project_id']}/stacks/guests/{self.heat.id}/resources"

    def send(self, method, url, token=None, **options):
        """With the Host that the URL has, as when Heat's address leads to Stoker."""
        at = urlsplit(url)
        headers = {"Host": at.netloc} | ({"X-Auth-Token": token} if token else {})
        there = self.stoker.url + at.path + f"?{at.query}" * bool(at.query)
        return httpx.request(method, there, headers=headers, trust_env=False, timeout=60, **options)

    def describe(self, resource, key=None, **tampered):
        cfn = self.given["by_key"]
        access, secret = key or (cfn["access_key_id"], cfn["secret_access_key"])
        params = {"Action": "DescribeStackResource", "StackName": "guests", "ContentType": "JSON"}
        params |= {"LogicalResourceId": resource, "AWSAccessKeyId": access, "SignatureVersion": "2"}
        at = urlsplit(cfn["metadata_url"])
        signed = {"params": params, "verb": "GET", "host": at.netloc, "path": at.path}
        params["Signature"] = Ec2Signer(secret).generate(signed)
        return self.send("GET", f"{cfn['metadata_url']}?{urlencode(params | tampered)}")

    def metadata(self, *arguments):
        (response,) = self.describe(*arguments).json().values()
        return response["DescribeStackResourceResult"]["StackResourceDetail"]["Metadata"]


@pytest.fixture(scope="module")
def guests(stoker):
    made = Guests(stoker, Project())
    assert stoker.imports(made.heat.project.id)["guests"]["result"] == "imported"
    return made


def test_a_whole_stack_arrives_as_heat_has_it_with_its_hidden_parameters(stoker, project):
    outputs = {name: {"value": {"get_attr": path}} for name, path in OUTPUTS.items()}
    source = template(RESOURCES, parameters=HIDDEN, outputs=outputs)
    before = project.census()
    heat = InHeat(
        project,
        "whole",
        template=source,
        files={"member.yaml": MEMBER},
        parameters={"word": "sesame"},
        tags="a",
    )
    eventually(lambda: project.list("orchestration software_deployments"), 200, pause=1)
    project.do("POST", f"{heat.at}/resources/run/signal", {"out": "ran", "deploy_status_code": 0})
    heat.wait("CREATE_COMPLETE")
    loose = project.do("POST", "orchestration software_configs", {"name": "loose", "config": "x"})
    theirs, things, users = heat.outputs(), project.census(), stack_users(heat)
    assert stoker.imports(project.id, "--dry-run")["whole"]["result"] == "would be imported"
    stack = imported(stoker, heat)
    assert stack.http.get(heat.id).status_code == 404

    report = stoker.imports(project.id)["whole"]
    assert report["result"] == "imported"
    assert not any(
        report[k] for k in ("changes", "drifted", "left_out", "left_over", "agents", "notes")
    )
    assert stoker.imports(project.id)["whole"]["result"] == "already imported"
    assert project.census() == things and stack.send("GET", "/outputs")["outputs"] == theirs
    assert {(path.rpartition(".")[2], key) for path, key in stack.ids().items()} == heat.resources()
    own = f"{stoker.url}/v1/{project.id}"
    shown = stack.http.get(f"{own}/stacks/whole/{heat.id}").json()["stack"]
    alike = ("stack_status", "creation_time", "tags", "parameters")
    assert [shown[k] for k in alike] == [heat.show()[k] for k in alike]
    assert (
        stack.http.get(f"{own}/software_configs/{loose['id']}").json()["software_config"]["config"]
        == "x"
    )
    assert stack.http.get(f"{own}/software_deployments/{stack.ids()['run']}").is_success

    assert len(users()) == 3 and len(trusts(project)) == 1
    stack.down()
    assert project.census() == before
    eventually(lambda: not users() and not trusts(project), pause=0.5)
    assert admin().get(f"identity projects/{heat.show()['stack_user_project_id']}") is None


def test_guests_get_the_metadata_that_heat_gave_them(guests):
    for name, ours in (
        ("by_key", guests.metadata("by_key")),
        (
            "by_token",
            guests.send("GET", f"{guests.at}/by_token/metadata", guests.token).json()["metadata"],
        ),
    ):
        theirs = guests.heat.project.get(f"{guests.heat.at}/resources/{name}/metadata")
        for each in (*ours["deployments"], *theirs["deployments"]):
            del each["creation_time"]
        assert ours == theirs and len(ours["deployments"]) == (name == "by_key")


def test_the_old_urls_and_tokens_still_signal(stoker, guests):
    stack, given = imported(stoker, guests.heat), guests.given
    size = sum(path.startswith("group.") for path in stack.ids())
    assert guests.send("POST", given["alarm_url"]).is_success
    eventually(lambda: sum(path.startswith("group.") for path in stack.ids()) == size + 1)
    said = {"Status": "SUCCESS", "Reason": "by a URL", "Data": "", "UniqueId": "1"}
    assert guests.send("PUT", given["cfn_handle"], json=said).is_success
    assert guests.send(
        "POST", given["endpoint"], given["token"], json={"reason": "by a token"}
    ).is_success
    reasons = str(stack.events())
    assert "by a URL" in reasons and "by a token" in reasons
    assert (
        guests.send(
            "POST", given["endpoint"], given["token"], json={"unset_hook": "pre-create"}
        ).status_code
        == 403
    )


def test_a_stack_users_token_opens_only_its_own_resource_on_every_route(stoker, guests):
    stack, opened = imported(stoker, guests.heat), set()
    ids, before = stack.ids(), stack.events()
    values = dict.fromkeys(("snapshot", "output", "event", "type", "version"), "x")
    values |= {"name": "guests", "id": stack.id, "config": ids["config"], "deployment": ids["run"]}
    stack.values = values
    for project in (guests.heat.project.id, guests.given["by_token"]["project_id"]):
        for resource in ("by_token", "by_key", "secret", "policy"):
            own = {"project": project, "resource": resource, "server": ids[resource]}
            for method, path, endpoint in every_route(values | own):
                answer = guests.send(method, stoker.url + path, guests.token, json=body_for(stack))
                assert "not-for-guests" not in answer.text and answer.status_code < 500
                if answer.status_code != 403:
                    opened.add((resource, method, endpoint.path.rpartition("/")[2]))
    assert opened == {
        ("by_token", "GET", "metadata"),
        ("by_token", "POST", "signal"),
        ("by_token", "GET", "{server}"),
    }
    assert {each["resource"] for each in stack.events()[len(before) :]} <= {"by_token"}


def test_a_signature_opens_only_its_own_resource_and_a_tampered_one_nothing(stoker, guests):
    stack, url = imported(stoker, guests.heat), guests.given["alarm_url"]
    before = stack.events()
    at, _, query = url.partition("?")
    params = dict(parse_qsl(query))
    flipped = params | {"Signature": params["Signature"].swapcase()}
    refused = [
        guests.send("POST", f"{at}?{urlencode(flipped)}"),
        guests.send("POST", url.replace("/policy?", "/other_policy?")),
        guests.send("POST", f"{url}&more=1"),
        guests.send("PUT", url.replace("/signal/", "/waitcondition/")),
        guests.send(
            "GET",
            f"{at.partition('/signal')[0]}/?Action=DescribeStackResource&StackName=guests&LogicalResourceId=policy&{query}",
        ),
        guests.describe("secret"),
        guests.describe("by_token"),
        guests.describe("by_key", LogicalResourceId="secret"),
        guests.describe("by_key", StackName="another"),
        guests.describe("by_key", (guests.given["by_key"]["access_key_id"], "wrong")),
        guests.describe("secret", guests.given["key"]),
    ]
    assert [each.status_code for each in refused] == [403] * len(refused)
    assert guests.metadata("by_key", guests.given["key"])["deployments"]
    values = dict.fromkeys(
        ("snapshot", "output", "event", "type", "version", "config", "deployment", "server"), "x"
    )
    values |= {
        "project": guests.heat.project.id,
        "name": "guests",
        "id": stack.id,
        "resource": "policy",
    }
    for method, path, _ in every_route(values):
        assert guests.send(method, f"{stoker.url}{path}?{query}").status_code == 401
    assert stack.events() == before


def test_a_tenant_cannot_claim_stack_users(stoker, guests):
    project = Project()
    data = {
        "id": "0" * 8 + "-0000" * 3 + "-" + "0" * 12,
        "name": "guests",
        "template": template({}),
        "resources": {},
    }
    answer = stoker.native(project.id, project.token).post(
        "guests/import", json={"adopt_stack_data": data, "heat": {}}
    )
    assert answer.status_code == 403


def test_a_user_goes_with_its_resource_and_an_abandon_leaves_all_to_heat(stoker):
    guests = Guests(stoker, project := Project())
    stoker.imports(project.id)
    stack, users, heats = imported(stoker, guests.heat), stack_users(guests.heat), trusts(project)
    count, kept = len(users()), template(GUESTS)
    del kept["resources"]["by_token"]
    stack.up(kept)
    eventually(lambda: len(users()) == count - 1, pause=0.5)
    assert guests.given["by_token"]["user_id"] not in str(users())
    assert guests.describe("by_key").is_success

    stoker.as_admin("down", "guests", "--abandon", "--project", project.id)
    eventually(lambda: trusts(project) == heats, pause=0.5)
    assert len(users()) == count - 1 and guests.describe("by_key").status_code == 403
    assert httpx.post(guests.given["alarm_url"], trust_env=False).is_success
    eventually(
        lambda: len(guests.heat.resources()) == len(template(GUESTS)["resources"]) + 2, pause=1
    )

    stoker.imports(project.id)
    assert len(guests.metadata("by_key")["deployments"]) == 1


def test_a_stack_that_heat_has_changed_is_taken_again_unless_stoker_has_too(stoker, project):
    net = "net: {type: OS::Neutron::Net, properties: {name: %s}}"
    heat = made_by_heat(project, "busy", net % "a")
    stoker.imports(project.id)
    update(heat, net % "b", "UPDATE_COMPLETE")
    assert stoker.imports(project.id)["busy"]["result"] == "imported again"
    stack = imported(stoker, heat)
    assert stack.plan(template(net % "b")) == {} and stack.show()["status"] == "UPDATE_COMPLETE"
    stack.up(template(net % "c"))
    assert stoker.imports(project.id)["busy"]["result"] == "already imported"
    update(heat, net % "d" + "\nmore: {type: OS::Heat::None}", "UPDATE_COMPLETE")
    assert "both Heat and Stoker" in stoker.imports(project.id, status=1)["busy"]["reason"]


def test_a_failed_create_is_finished_by_an_update(stoker, project):
    resources = f"""
    made: {{type: OS::Nova::Server, properties: {{{SERVER}}}}}
    bad: {{type: OS::Heat::TestResource, depends_on: made, properties: {{fail: true}}}}
    later: {{type: OS::Neutron::Net, depends_on: bad}}
    group: {{type: OS::Heat::ResourceGroup, depends_on: bad, properties: {{resource_def: {{type: OS::Neutron::Net}}}}}}
    port: {{type: OS::Neutron::Port, properties: {{network: {{get_resource: later}}}}}}
    """
    before = project.census()
    heat = made_by_heat(project, "failed", resources, "CREATE_FAILED")
    things, report = project.census(), stoker.imports(project.id)["failed"]
    stack = imported(stoker, heat)
    assert "CREATE_FAILED" in report["notes"][0] and project.census() == things
    shown, made = stack.show(), stack.ids()["made"]
    assert (shown["status"], shown["reason"]) == (
        "CREATE_FAILED",
        heat.show()["stack_status_reason"],
    )
    assert "made" not in report["changes"] and {"bad", "later", "port"} <= set(report["changes"])
    stack.up(template(resources.replace("fail: true", "fail: false")))
    assert stack.ids()["made"] == made and stack.ids()["group.0"]
    stack.down()
    assert project.census() == before


def test_what_a_failed_update_did_not_reach_is_changed_by_the_next(stoker, project):
    def resources(word, fails):
        return f"""
        early: {{type: OS::Neutron::Net, properties: {{name: {word}}}}}
        bad: {{type: OS::Heat::TestResource, depends_on: early, properties: {{fail: {fails}, value: {word}}}}}
        handle: {{type: OS::Heat::WaitConditionHandle}}
        same: {{type: OS::Nova::Server, depends_on: bad, properties: {{{SERVER}, user_data: {{get_attr: [handle, curl_cli]}}}}}}
        late: {{type: OS::Nova::Server, depends_on: bad, properties: {{{SERVER}, user_data: {word}}}}}
        group:
          type: OS::Heat::ResourceGroup
          depends_on: bad
          properties: {{resource_def: {{type: OS::Neutron::Net, properties: {{name: {word}-%index%}}}}}}
        {word}: {{type: OS::Neutron::Net, depends_on: bad}}
        port: {{type: OS::Neutron::Port, properties: {{network: {{get_resource: {word}}}}}}}
        """

    heat = made_by_heat(project, "half", resources("old", "false"))
    update(heat, resources("new", "true"), "UPDATE_FAILED")
    things, report = project.census(), stoker.imports(project.id)["half"]
    stack = imported(stoker, heat)
    assert stack.show()["status"] == "UPDATE_FAILED" and project.census() == things
    assert report["left_over"][0].startswith("old (")
    plan = stack.plan(template(resources("new", "false")))
    actions = {path: each["action"] for path, each in plan.items() if path != "group"}
    assert actions == {
        "bad": "update",
        "late": "replace",
        "group.0": "update",
        "new": "create",
        "port": "replace",
    }
    stack.up(template(resources("new", "false")))
    assert project.get(f"network networks/{stack.ids()['group.0']}")["name"] == "new-0"


def test_what_has_gone_is_said_to_have_and_a_suspended_stack_stays_so(stoker, project):
    gone = made_by_heat(project, "gone", "a: {type: OS::Neutron::Net}\nb: {type: OS::Neutron::Net}")
    project.do("DELETE", f"network networks/{dict(gone.resources())['b']}")
    asleep = made_by_heat(
        project, "asleep", f"s: {{type: OS::Nova::Server, properties: {{{SERVER}}}}}"
    )
    project.do("POST", f"{asleep.at}/actions", {"suspend": None})
    eventually(lambda: asleep.show()["stack_status"] == "SUSPEND_COMPLETE", pause=1)
    assert stoker.imports(project.id)["gone"]["drifted"] == ["b"]
    stack = imported(stoker, gone)
    assert stack.show()["health"] != "converged"
    stack.up()
    assert project.get(f"network networks/{stack.ids()['b']}")

    stack = imported(stoker, asleep)
    assert stack.show()["status"] == "SUSPEND_COMPLETE"
    at = f"{stoker.url}/v1/{project.id}/stacks/asleep/{asleep.id}/actions"
    assert stack.http.post(at, json={"resume": None}).is_success
    stack.wait("RESUME_COMPLETE")
    assert project.get(f"compute servers/{stack.ids()['s']}")["status"] == "ACTIVE"


def test_what_cannot_be_taken_is_reported_and_the_rest_is_taken(stoker, project, tmp_path):
    leaver = project.user("member")
    orphan = made_by_heat(leaver, "orphan", "a: {type: OS::Neutron::Net}")
    made_by_heat(project, "fine", "a: {type: OS::Heat::RandomString}")
    waiting = "h: {type: OS::Heat::WaitConditionHandle}\nw: {type: OS::Heat::WaitCondition, properties: {handle: {get_resource: h}, timeout: 120}}"
    InHeat(project, "busy", template=template(waiting))
    admin().do("DELETE", f"identity users/{leaver.user_id}")
    done = stoker.as_admin("import", "--heat-conf", HEAT_CONF, project.id, status=1)
    first, second, third = (
        line.partition(f"{project.id}/")[::2] for line in done.stdout.splitlines()
    )
    assert first[0] == "[1/3] " and "its user may have left" in first[1]
    assert (
        second[1] == "fine: imported, with 1 resource" and "CREATE_IN_PROGRESS in Heat" in third[1]
    )

    clouds = json.loads((stoker.folder / "clouds.yaml").read_text())
    clouds["clouds"]["there"] = project.user("admin").entry
    (stoker.folder / "clouds.yaml").write_text(json.dumps(clouds))
    stoker.run(
        "import", "--heat-conf", HEAT_CONF, orphan.id, "--url", stoker.url, "--os-cloud", "there"
    )
    orphan.project = project
    imported(stoker, orphan).becomes("converged")

    (tmp_path / "key.conf").write_text("[DEFAULT]\nauth_encryption_key = another\n")
    reports = stoker.imports("fine", "--heat-conf", tmp_path / "key.conf", status=1)
    assert "auth_encryption_key is not the key" in reports["fine"]["reason"]

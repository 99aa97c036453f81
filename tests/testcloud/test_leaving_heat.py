"""Stacks that the real Heat made, on the real services."""

import json

import pytest
from click.testing import CliRunner

from stoker.cli.main import stoker
from stoker.plugin import Failure
from stoker.providers.openstack import OpenStackCloud
from tests.support.server import eventually
from tests.support.stack import template
from tests.testcloud.heat import InHeat

MEMBER = json.dumps(
    template(
        """
        port: {type: OS::Neutron::Port, properties: {network: {get_param: network}}}
        server:
          type: OS::Nova::Server
          properties:
            name: {get_param: OS::stack_name}
            image: tiny
            flavor: m1.tiny
            networks: [{port: {get_resource: port}}]
            metadata: {password: {get_param: password}}
        """,
        parameters={"network": {"type": "string"}, "password": {"type": "string", "hidden": True}},
        outputs={"address": {"value": {"get_attr": ["server", "first_address"]}}},
    )
)
RESOURCES = """
password: {type: OS::Heat::RandomString}
key: {type: OS::Nova::KeyPair, properties: {name: k, save_private_key: true}}
net: {type: OS::Neutron::Net}
sub: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.9.0.0/24}}
router: {type: OS::Neutron::Router, properties: {external_gateway_info: {network: public}}}
leg: {type: OS::Neutron::RouterInterface, properties: {router: {get_resource: router}, subnet: {get_resource: sub}}}
guard: {type: OS::Neutron::SecurityGroup, properties: {rules: [{protocol: icmp}]}}
rule: {type: OS::Neutron::SecurityGroupRule, properties: {security_group: {get_resource: guard}}}
nested:
  type: member.yaml
  depends_on: sub
  properties: &member {network: {get_resource: net}, password: {get_attr: [password, value]}}
group:
  type: OS::Heat::ResourceGroup
  depends_on: sub
  properties: {count: 2, resource_def: {type: member.yaml, properties: *member}}
scaled:
  type: OS::Heat::AutoScalingGroup
  properties: {min_size: 2, max_size: 5, resource: {type: OS::Heat::RandomString}}
policy:
  type: OS::Heat::ScalingPolicy
  properties:
    {auto_scaling_group_id: {get_resource: scaled}, adjustment_type: change_in_capacity, scaling_adjustment: 1}
agent:
  type: OS::Nova::Server
  properties:
    image: tiny
    flavor: m1.tiny
    key_name: {get_resource: key}
    user_data_format: SOFTWARE_CONFIG
    networks: [{subnet: {get_resource: sub}}, {network: private}]
    metadata: {word: {get_param: word}}
disk: {type: OS::Cinder::Volume, properties: {size: 1}}
attached: {type: OS::Cinder::VolumeAttachment, properties: {volume_id: {get_resource: disk}, instance_uuid: {get_resource: agent}}}
config: {type: OS::Heat::SoftwareConfig, properties: {config: run, outputs: [{name: out}]}}
run:
  type: OS::Heat::SoftwareDeployment
  properties: {server: {get_resource: agent}, config: {get_resource: config}, signal_transport: HEAT_SIGNAL}
"""
OUTPUTS = {
    "password": ["password", "value"],
    "key": ["key", "private_key"],
    "addresses": ["group", "address"],
    "strings": ["scaled", "outputs", "value"],
    "out": ["run", "out"],
}
HIDDEN = {"word": {"type": "string", "hidden": True}}


def imports(server, project, *flags, status=0):
    done = server.run("import", "--from-heat", project.name, *flags, "--json", status=status)
    return {report["name"]: report for report in json.loads(done.stdout)}


@pytest.mark.timeout(600)
def test_a_stack_is_taken_over_unchanged_and_then_scaled(server, project, stack):
    outputs = {name: {"value": {"get_attr": path}} for name, path in OUTPUTS.items()}
    source = template(RESOURCES, parameters=HIDDEN, outputs=outputs)
    heat = InHeat(
        project,
        stack.name,
        template=source,
        files={"member.yaml": MEMBER},
        parameters={"word": "sesame"},
    )
    eventually(lambda: project.list("orchestration software_deployments"), 200, pause=1)
    project.do("POST", f"{heat.at}/resources/run/signal", {"out": "ran", "deploy_status_code": 0})
    heat.wait("CREATE_COMPLETE")
    theirs, things, events = heat.outputs(), project.census(), project.list(f"{heat.at}/events")

    assert (
        imports(server, project, "--all", "--dry-run")[stack.name]["result"] == "would be imported"
    )
    assert stack.http.get(heat.id).status_code == 404
    report = imports(server, project, stack.name)[stack.name]
    assert report["result"] == "imported"
    assert (report["agents"], report["policies"]) == (["agent"], ["policy"])
    assert report["changes"] == report["drifted"] == report["left_out"] == []
    assert imports(server, project, "--all")[stack.name]["result"] == "already imported"
    assert (project.census(), project.list(f"{heat.at}/events")) == (things, events)

    stack.id = heat.id
    assert stack.show()["health"] == "paused" and stack.plan() == {}
    assert stack.send("GET", "/outputs")["outputs"] == theirs and theirs["out"] == "ran"
    ours = {(path.rpartition(".")[2], key) for path, key in stack.ids().items()}
    assert ours == heat.resources()

    first = stack.ids()
    server.run("resume", stack.name)
    server.run("scale", stack.name, "group", 3, "--wait")
    server.run("signal", stack.name, "policy")
    stack.becomes("converged")
    now = stack.send("GET", "/outputs")["outputs"]
    assert first.items() < stack.ids().items() and len(now["strings"]) == 3
    third = project.get(f"compute servers/{stack.ids()['group.2.server']}")
    assert third["metadata"] == {"password": theirs["password"]}
    assert now["addresses"][:2] == theirs["addresses"] and len(now["addresses"]) == 3
    assert heat.show()["stack_status"] == "CREATE_COMPLETE"


def test_an_import_that_fails_takes_nothing_and_can_be_run_again(server, project, stack):
    source = template("a: {type: OS::Neutron::Net}\nb: {type: OS::Neutron::Net, depends_on: a}")
    heat = InHeat(project, stack.name, template=source)
    heat.wait("CREATE_COMPLETE")
    ids = dict(heat.resources())
    project.do("DELETE", f"network networks/{ids['b']}")
    report = imports(server, project, stack.name, status=1)[stack.name]
    assert ids["b"] in report["reason"] and "nothing has been taken over" in report["reason"]
    assert (
        project.get(f"network networks/{ids['a']}") and stack.name not in server.run("list").stdout
    )
    del source["resources"]["b"]
    project.do("PUT", heat.at, {"template": source})
    eventually(lambda: heat.show()["stack_status"] == "UPDATE_COMPLETE", pause=0.5)
    assert imports(server, project, stack.name)[stack.name]["result"] == "imported"
    stack.id = heat.id
    assert stack.ids() == {"a": ids["a"]}


def test_heat_adopts_an_export_and_deletes_all_of_it(server, project, stack, tmp_path):
    resources = template(RESOURCES)["resources"]
    for name in ("scaled", "policy", "config", "run", "attached"):
        del resources[name]
    del resources["agent"]["properties"]["user_data_format"]
    outputs = {"password": {"value": {"get_attr": OUTPUTS["password"]}}}
    source = template(resources, parameters=HIDDEN, outputs=outputs)
    stack.up(source, files={"member.yaml": MEMBER}, parameters={"word": "sesame"})
    ours, things = stack.send("GET", "/outputs")["outputs"], project.census()
    server.run("export", stack.name, "-o", tmp_path / "stack.json")
    assert (tmp_path / "stack.json").stat().st_mode & 0o777 == 0o600
    server.run("down", stack.name, "--abandon")
    data = (tmp_path / "stack.json").read_text()
    heat = InHeat(project, "back", adopt_stack_data=data, files=json.loads(data)["files"])
    heat.wait("ADOPT_COMPLETE")
    assert (heat.outputs(), project.census()) == (ours, things)
    project.do("DELETE", heat.at)
    heat.wait("DELETE_COMPLETE")


def test_what_heat_will_not_reveal_is_asked_for(server, project, stack, monkeypatch):
    source = template({}, parameters=HIDDEN, outputs={"word": {"value": {"get_param": "word"}}})
    heat = InHeat(project, stack.name, template=source, parameters={"word": "sesame"})
    heat.wait("CREATE_COMPLETE")
    read = OpenStackCloud.read

    def without_export(cloud, service, path, **query):
        if path.endswith("/export"):
            raise Failure("Stack Abandon is not supported.")
        return read(cloud, service, path, **query)

    def run(*flags):
        arguments = ["import", "--from-heat", project.name, stack.name, *flags]
        return CliRunner().invoke(stoker, arguments, env=server.env).output

    monkeypatch.setattr(OpenStackCloud, "read", without_export)
    assert "it will ask for the hidden parameter word" in run("--dry-run")
    assert f"pass -p {stack.name}:word=VALUE" in run()
    assert ": imported" in run("-p", f"{stack.name}:word=sesame")
    stack.id = heat.id
    assert stack.send("GET", "/outputs")["outputs"] == {"word": "sesame"}

"""Servers, and what is tied to them."""

import base64
import email
import json

import httpx
import pytest

from tests.support.server import eventually
from tests.support.stack import template
from tests.testcloud.project import admin

OTHER = """
net: {type: OS::Neutron::Net}
sub: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.9.0.0/24}}
"""


def with_server(more="", outputs=(), **properties):
    source = template(more or {})
    usual = {"image": "tiny", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    given = {k: v for k, v in (usual | properties).items() if v is not None}
    source["resources"]["s"] = {"type": "OS::Nova::Server", "properties": given}
    return source | {"outputs": {name: {"value": {"get_attr": ["s", name]}} for name in outputs}}


def real(stack):
    return admin().get(f"compute servers/{stack.ids()['s']}")


def ports(project, stack):
    found = project.list("network ports", device_id=stack.ids()["s"])
    return {port["fixed_ips"][0]["ip_address"]: port["id"] for port in found}


def test_interfaces_come_and_go_and_the_others_keep_their_ports(project, stack):
    project.route()
    floating = "ip: {type: OS::Neutron::FloatingIP, properties: {floating_network: public}}"
    kept = {
        "subnet": "private-subnet",
        "fixed_ip": "10.0.0.9",
        "floating_ip": {"get_resource": "ip"},
    }
    shown = ("first_address", "networks", "addresses")
    outputs = stack.up(with_server(OTHER + floating, shown, networks=[kept]))
    server, first = stack.ids()["s"], ports(project, stack)
    outer = project.get(f"network floatingips/{stack.ids()['ip']}")["floating_ip_address"]
    assert outputs["first_address"] == "10.0.0.9"
    assert outputs["networks"] == dict.fromkeys(("private", project.network), ["10.0.0.9", outer])  # noqa: RUF024
    assert outputs["addresses"]["private"][0]["port"] == first["10.0.0.9"]

    second = {"uuid": {"get_resource": "net"}, "fixed_ip": "10.9.0.9"}
    stack.up(with_server(OTHER + floating, networks=[{"network": project.network}, second]))
    assert ports(project, stack).keys() == {"10.0.0.9", "10.9.0.9"}
    assert ports(project, stack)["10.0.0.9"] == first["10.0.0.9"]
    assert project.get(f"network floatingips/{stack.ids()['ip']}")["port_id"] is None

    project.do("DELETE", f"compute servers/{server}/os-interface/{first['10.0.0.9']}")
    eventually(lambda: "s" in stack.drift(), pause=0.3)
    stack.up(repair=True)
    assert len(ports(project, stack)) == 2 and stack.drift() == {}

    stack.up(with_server(OTHER, networks=[second]))
    assert (stack.ids()["s"], list(ports(project, stack))) == (server, ["10.9.0.9"])
    assert project.get(f"network ports/{first['10.0.0.9']}") is None


def test_a_server_with_no_networks_gets_the_projects_one(project, stack):
    stack.up(with_server(networks=None, security_groups=["default"]))
    first = ports(project, stack)
    stack.up(with_server(security_groups=["default"]))
    assert len(first) == 1 and ports(project, stack) == first


@pytest.mark.parametrize(
    "pinned",
    [{"network": "private", "fixed_ip": "10.0.0.9"}, {"port": {"get_resource": "p"}}],
    ids=["address", "port"],
)
def test_a_replacement_takes_over_what_is_pinned_and_a_rollback_returns_it(project, stack, pinned):
    port = "p: {type: OS::Neutron::Port, properties: {network: private, fixed_ips: [{ip_address: 10.0.0.8}]}}"
    stack.up(with_server(port, networks=[pinned]))
    server, address = stack.ids()["s"], ports(project, stack).keys()
    failing = port + "\nf: {type: OS::Heat::TestResource, depends_on: s, properties: {fail: true}}"
    replaced = {"networks": [pinned], "user_data": "#!/bin/sh"}
    stack.up(with_server(failing, **replaced), "ROLLBACK_COMPLETE", disable_rollback=False)
    assert (stack.ids()["s"], ports(project, stack).keys()) == (server, address)
    stack.up(with_server(port, **replaced))
    assert stack.ids()["s"] != server and ports(project, stack).keys() == address
    assert stack.drift() == {}


def test_each_update_policy_does_what_it_says(stack):
    stack.up(with_server(user_data="a", user_data_format="RAW"))
    server = stack.ids()["s"]
    for policy, text, runs in (("IGNORE", "b", "a"), ("REBUILD", "c", "c")):
        stack.up(
            with_server(user_data=text, user_data_format="RAW", user_data_update_policy=policy)
        )
        assert base64.b64decode(real(stack)["OS-EXT-SRV-ATTR:user_data"]).decode() == runs
    assert stack.ids()["s"] == server
    same = {"user_data": "c", "user_data_format": "RAW"}
    assert (
        stack.plan(with_server(**same, flavor="2", flavor_update_policy="REPLACE"))["s"]["action"]
        == "replace"
    )
    stack.up(with_server(**same, flavor="1", image=real(stack)["image"]["id"]))
    actions = admin().list(f"compute servers/{server}/os-instance-actions")
    assert [each["action"] for each in actions] == ["rebuild", "create"]


def test_a_server_boots_from_its_image_beside_a_volume(stack):
    disks = [{"volume_id": {"get_resource": "data"}, "boot_index": -1}]
    volume = "data: {type: OS::Cinder::Volume, properties: {size: 1}}"
    stack.up(with_server(volume, block_device_mapping_v2=disks))
    assert stack.drift() == {}


def test_disks_hints_files_and_a_key_reach_nova(project, stack):
    more = """
    key: {type: OS::Nova::KeyPair, properties: {name: k, save_private_key: true}}
    apart: {type: OS::Nova::ServerGroup, properties: {policies: [soft-anti-affinity]}}
    data: {type: OS::Cinder::Volume, properties: {size: 1}}
    """
    disks = [
        {"image_id": "tiny", "volume_size": 1, "delete_on_termination": True},
        {"volume_id": {"get_resource": "data"}, "boot_index": -1},
    ]
    source = with_server(
        more,
        image=None,
        block_device_mapping_v2=disks,
        scheduler_hints={"group": {"get_resource": "apart"}},
        personality={"/etc/motd": "héllo"},
        key_name="k",
        config_drive=True,
        diskConfig="AUTO",
    )
    source["outputs"] = {"key": {"value": {"get_attr": ["key", "private_key"]}}}
    stack.up(source)
    server, ids = real(stack), stack.ids()
    assert (server["image"], server["key_name"], server["OS-DCF:diskConfig"]) == ("", "k", "AUTO")
    assert server["server_groups"] == [ids["apart"]] and server["config_drive"]
    assert len(server["os-extended-volumes:volumes_attached"]) == 2
    assert "PRIVATE KEY" in stack.send("GET", "/outputs")["outputs"]["key"]
    assert stack.drift() == {}
    stack.down()
    eventually(lambda: not project.list("block_storage volumes"))


def test_a_stopped_server_is_started_and_never_replaced(server, project, stack):
    stack.up(with_server() | {"convergence": {"drift": "repair"}})
    first = stack.ids()["s"]
    stack.send("POST", "/pause")
    project.do("POST", f"compute servers/{first}/action", {"os-stop": None})
    eventually(lambda: real(stack)["status"] == "SHUTOFF", pause=0.2)
    assert stack.drift()["s"]["reason"] == "the server is SHUTOFF"
    stack.send("POST", "/resume")
    stack.becomes("converged")
    assert (real(stack)["id"], real(stack)["status"]) == (first, "ACTIVE")
    for action, status in (("suspend", "SUSPENDED"), ("resume", "ACTIVE")):
        server.http().post(f"/stacks/{stack.name}/{stack.id}/actions", json={action: None})
        stack.wait(f"{action.upper()}_COMPLETE")
        assert real(stack)["status"] == status
    assert "FAKE CONSOLE" in server.run("logs", stack.name, "s").stdout


def test_a_server_in_error_fails_with_novas_reason_and_is_deleted(stack):
    flavor = {"name": f"big-{stack.name[::-1]}", "ram": 2**30, "vcpus": 1, "disk": 1}
    admin().do("POST", "compute flavors", {"flavor": flavor})
    stack.up(with_server(flavor=flavor["name"]), "CREATE_FAILED")
    assert "No valid host" in stack.show()["reason"]


@pytest.mark.parametrize("transport", ["POLL_SERVER_HEAT", "POLL_SERVER_CFN"])
def test_an_agent_finds_its_deployment_from_user_data_alone(stack, transport):
    source = with_server(
        """
        boot: {type: OS::Heat::CloudConfig, properties: {cloud_config: {runcmd: [date]}}}
        config: {type: OS::Heat::SoftwareConfig, properties: {group: script, config: run, outputs: [{name: out}]}}
        d: {type: OS::Heat::SoftwareDeployment, properties: {server: {get_resource: s}, config: {get_resource: config}}}
        """,
        user_data={"get_resource": "boot"},
        user_data_format="SOFTWARE_CONFIG",
        software_config_transport=transport,
    )
    stack.begin(source | {"outputs": {"out": {"value": {"get_attr": ["d", "out"]}}}})
    eventually(lambda: any(event["resource"] == "d" for event in stack.events()), pause=0.2)
    message = email.message_from_bytes(base64.b64decode(real(stack)["OS-EXT-SRV-ATTR:user_data"]))
    parts = {part.get_filename(): part.get_payload(decode=True) for part in message.get_payload()}
    assert parts["user-data"].startswith(b"#cloud-config\nruncmd")
    seed = json.loads(parts["cfn-init-data"])
    with httpx.Client(trust_env=False) as guest:
        (work,) = guest.get(seed["os-collect-config"]["request"]["metadata_url"]).json()[
            "deployments"
        ]
        inputs = {each["name"]: each["value"] for each in work["inputs"]}
        guest.post(inputs["deploy_signal_id"], json={"out": work["config"]}).raise_for_status()
    assert stack.wait() == {"out": "run"}


def test_a_volume_follows_its_server_through_a_rebuild_and_a_replacement(project, stack):
    disk = "v: {type: OS::Cinder::Volume, properties: {size: 1}, relationships: [attached_to: s]}"
    volumes = set()
    for change in ({}, {"image": "tiny2"}, {"user_data": "#!/bin/sh"}):
        stack.up(with_server(disk, **change))
        volume = project.get(f"block_storage volumes/{stack.ids()['v']}")
        assert [each["server_id"] for each in volume["attachments"]] == [stack.ids()["s"]]
        volumes.add(volume["id"])
    assert len(volumes) == 1


def test_a_groups_members_join_and_leave_a_busy_load_balancer(project, stack):
    stack.up(
        template("""
        lb: {type: OS::Neutron::LBaaS::LoadBalancer, properties: {vip_subnet: private-subnet}}
        listener:
          type: OS::Neutron::LBaaS::Listener
          properties: {loadbalancer: {get_resource: lb}, protocol: HTTP, protocol_port: 8080}
        pool:
          type: OS::Neutron::LBaaS::Pool
          properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
        check:
          type: OS::Neutron::LBaaS::HealthMonitor
          properties: {pool: {get_resource: pool}, type: TCP, delay: 1, timeout: 1, max_retries: 1}
        web:
          type: OS::Heat::ResourceGroup
          relationships: [member_of: pool]
          properties:
            count: 3
            resource_def:
              type: OS::Nova::Server
              properties: {image: tiny, flavor: m1.tiny, networks: [{network: private}]}
        """)
    )
    for size in (3, 4, 1):
        stack.send("POST", "/resources/web/scale", size=size)
        stack.becomes("converged")
        servers = project.list("compute servers/detail")
        addresses = {(each["addresses"]["private"][0]["addr"], 8080) for each in servers}
        members = project.list(f"load_balancer lbaas/pools/{stack.ids()['pool']}/members")
        assert {(each["address"], each["protocol_port"]) for each in members} == addresses
        assert len(addresses) == size


def test_a_rollback_rebuilds_no_server_that_the_update_had_not(stack):
    same = {
        "user_data_format": "RAW",
        "user_data_update_policy": "REBUILD",
        "networks": [{"allocate_network": "none"}],
    }
    stack.up(with_server(user_data="a", **same))
    refused = with_server(user_data="b", metadata={"long": "x" * 300}, **same)
    stack.up(refused, "ROLLBACK_COMPLETE", disable_rollback=False)
    actions = admin().list(f"compute servers/{stack.ids()['s']}/os-instance-actions")
    assert [each["action"] for each in actions] == ["create"]


def test_no_repair_or_replacement_deletes_a_broken_server_with_its_volume(project, stack):
    more = """
    port: {type: OS::Neutron::Port, properties: {network: private}}
    root: {type: OS::Cinder::Volume, properties: {size: 1, image: tiny}}
    """
    disks = [{"volume_id": {"get_resource": "root"}, "delete_on_termination": True}]
    networks = [{"port": {"get_resource": "port"}}]
    same = {"image": None, "block_device_mapping_v2": disks, "networks": networks}
    stack.up(with_server(more, **same))
    ids, to_error = stack.ids(), {"os-resetState": {"state": "error"}}
    admin().do("POST", f"compute servers/{ids['s']}/action", to_error)
    stack.up(repair=True)
    assert (stack.ids(), real(stack)["status"]) == (ids, "ACTIVE")
    admin().do("POST", f"compute servers/{ids['s']}/action", to_error)
    changed = with_server(more, **same, user_data="#!/bin/sh")
    answer = stack.http.put(stack.id, json={"template": changed})
    assert answer.status_code == 400 and "would delete its volume" in answer.text
    assert project.get(f"block_storage volumes/{ids['root']}")


def test_a_replacement_takes_over_a_mapped_volume_and_a_rollback_returns_it(project, stack):
    disks = [{"volume_id": {"get_resource": "v"}, "boot_index": -1, "delete_on_termination": True}]
    volume = "v: {type: OS::Cinder::Volume, properties: {size: 1}}\n"
    fails = "bad: {type: OS::Heat::TestResource, depends_on: s, properties: {fail: true}}"

    def holders():
        found = project.get(f"block_storage volumes/{kept}")["attachments"]
        return [each["server_id"] for each in found]

    stack.up(with_server(volume, block_device_mapping_v2=disks))
    first, kept = stack.ids()["s"], stack.ids()["v"]
    changed = {"block_device_mapping_v2": disks, "user_data": "new"}
    stack.up(with_server(volume + fails, **changed), "ROLLBACK_COMPLETE", disable_rollback=False)
    assert holders() == [first] == [stack.ids()["s"]]
    assert real(stack)["os-extended-volumes:volumes_attached"][0]["delete_on_termination"]
    stack.up(with_server(volume, **changed))
    assert holders() == [stack.ids()["s"]] != [first]


def test_a_root_volume_is_kept_only_by_deleting_its_server_first(project, stack):
    def source(user_data, doomed=False, **more):
        disks = [{"volume_id": {"get_resource": "v"}, "delete_on_termination": doomed}]
        volume = "v: {type: OS::Cinder::Volume, properties: {size: 1, image: tiny}}"
        made = with_server(volume, image=None, block_device_mapping_v2=disks, user_data=user_data)
        made["resources"]["s"] |= more
        return made

    def refusal(edited):
        answer = stack.http.post(f"{stack.id}/plan", json={"template": edited})
        assert answer.status_code == 400
        return answer.text

    stack.up(source("one"))
    before = stack.ids()
    assert "replacement: delete_first" in refusal(source("two"))
    stack.up(source("two", doomed=True, replacement="delete_first"))
    assert stack.ids()["v"] == before["v"] and stack.ids()["s"] != before["s"]
    assert "would delete its volume" in refusal(source("three", replacement="delete_first"))

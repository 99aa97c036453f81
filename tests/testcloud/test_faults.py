"""What goes wrong between an orchestrator and a cloud."""

import random
import time

import pytest
import requests

from stoker.engine.service.requests import Options
from stoker.hot.diagnostics import Invalid
from tests.testcloud.project import Project, admin
from tests.testcloud.wire import answer, rewritten

NET = "resources: {net: {type: OS::Neutron::Net, properties: {name: ours}}}"
PINNED = """
parameters: {policy: {type: string, default: AUTO}, fail: {type: boolean, default: false}}
resources:
  port:
    type: OS::Neutron::Port
    properties:
      network: private
      fixed_ips: [{ip_address: 10.0.0.50}]
      replacement_policy: {get_param: policy}
  ip:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_resource: port}}
  server:
    type: OS::Nova::Server
    properties: {image: tiny, flavor: m1.tiny, networks: [{port: {get_resource: port}}]}
  last:
    type: OS::Heat::TestResource
    depends_on: [server, ip]
    properties: {fail: {get_param: fail}, value: {get_resource: port}}
"""


def ids(engine):
    return {name: instance.physical_id for name, instance in engine.instances().items()}


def holder(cloud):
    (port,) = cloud.list("network ports", fixed_ips="ip_address=10.0.0.50")
    (floating,) = cloud.list("network floatingips")
    assert floating["port_id"] == port["id"]
    return port["id"], port["device_id"]


@pytest.mark.parametrize("mac", ["", "mac_address: 'fa:16:3e:00:00:50'"])
def test_a_fixed_address_moves_to_the_new_port_and_back(engine, cloud, mac):
    cloud.route()
    text = PINNED.replace("network: private", f"network: private\n      {mac}")
    engine.up(text)
    first = ids(engine)
    replaced = text.replace("{get_param: policy}", "REPLACE_ALWAYS")
    engine.up(replaced, fail=True, options=Options(rollback=True), ends="ROLLBACK_COMPLETE")
    assert ("last", "UPDATE_FAILED") in [event[:2] for event in engine.events()]
    first |= {"port": ids(engine)["port"]} if mac else {}  # a member cannot change a port's MAC
    assert holder(cloud) == (first["port"], first["server"]) and ids(engine) == first
    assert len(cloud.list("network ports", device_id=first["server"])) == 1
    engine.look()
    engine.up(replaced)
    assert holder(cloud) == (ids(engine)["port"], first["server"])
    assert cloud.get(f"network ports/{first['port']}") is None


def test_a_port_that_was_deleted_outside_can_be_replaced(engine, cloud):
    cloud.route()
    engine.up(PINNED)
    first = ids(engine)
    admin().do("DELETE", f"network ports/{first['port']}")
    engine.up(PINNED, policy="REPLACE_ALWAYS")
    assert holder(cloud) == (ids(engine)["port"], first["server"])
    engine.look()


def test_what_the_cloud_reorders_fills_in_adds_or_renames_is_no_drift(engine, cloud):
    text = """
    convergence: {drift: repair}
    parameters: {colour: {type: string, default: red}}
    resources:
      group:
        type: OS::Neutron::SecurityGroup
        properties:
          rules:
            - {protocol: '6', port_range_min: 1, port_range_max: 65535}
            - {protocol: udp, remote_ip_prefix: 10.1.2.3/8}
            - {protocol: icmp, remote_ip_prefix: 0.0.0.0/0}
            - {protocol: icmp, ethertype: IPv6, remote_mode: remote_group_id}
      rule: {type: OS::Neutron::SecurityGroupRule, properties: {security_group: {get_resource: group}, protocol: gre}}
      server:
        type: OS::Nova::Server
        properties:
          image: tiny
          flavor: '1'
          metadata: {colour: {get_param: colour}, number: 5}
          security_groups: [{get_resource: group}]
          networks: [{network: private}]
    """
    engine.up(text)
    server, shuffle = ids(engine)["server"], random.Random(17).shuffle
    cloud.do("POST", f"compute servers/{server}/metadata", {"metadata": {"theirs": "x"}})

    def reorder(body):
        for group in body["security_groups"]:
            shuffle(group["security_group_rules"])

    cloud.wire.on(r"GET \S*security-groups\?", lambda _, send: rewritten(send(), reorder))
    engine.look()
    cloud.wire.seen.clear()
    events = len(engine.events())
    for _ in range(100):
        engine.look()
    assert len(cloud.wire.matching("security-groups")) >= 100
    assert (cloud.wire.writes, engine.events()[events:]) == ([], [])
    engine.up(text, colour="blue")
    wanted = {"colour": "blue", "number": "5", "theirs": "x"}
    assert cloud.get(f"compute servers/{server}")["metadata"] == wanted


def test_a_deleted_security_group_comes_back_and_each_port_gets_it(engine, cloud):
    engine.up("""
    convergence: {drift: repair}
    resources:
      group: {type: OS::Neutron::SecurityGroup, properties: {rules: [{protocol: icmp}]}}
      a: &port
        type: OS::Neutron::Port
        properties: {network: private, security_groups: [{get_resource: group}]}
      b: *port
    """)
    first = ids(engine)
    for name in "ab":
        cloud.do("PUT", f"network ports/{first[name]}", {"port": {"security_groups": []}})
    cloud.do("DELETE", f"network security-groups/{first['group']}")
    engine.look()
    now = ids(engine)
    assert now["group"] != first["group"]
    for name in "ab":
        assert cloud.get(f"network ports/{first[name]}")["security_groups"] == [now["group"]]


@pytest.mark.parametrize("lost", [False, True], ids=["answered", "answer lost"])
def test_reads_that_lag_for_ten_seconds_cause_no_second_create(engine, cloud, lost):
    made = []

    def create(request, send):
        response = send()
        made.append(time.monotonic())
        if lost:
            raise requests.ConnectionError("injected")
        return response

    def lag(request, send):
        if not made or time.monotonic() > made[0] + 10:
            return send()
        return answer(request, *(200, {"networks": []}) if "?" in request.url else [404])

    cloud.wire.on(r"POST \S*/networks", create)
    cloud.wire.on(r"GET \S*/networks", lag)
    engine.up("convergence: {drift: repair, interval: 1}\n" + NET)
    engine.look()
    assert len(made) == 1
    assert [each["id"] for each in cloud.list("network networks", name="ours")] == [
        ids(engine)["net"]
    ]


def test_a_rate_limit_an_outage_and_an_expired_token_are_waited_out(engine, cloud):
    cloud.wire.first(2, r"POST \S*/networks", lambda r, _: answer(r, 429, **{"Retry-After": "1"}))
    cloud.wire.first(2, r"GET \S*/networks/", lambda r, _: answer(r, 503))
    cloud.wire.first(1, r"GET \S*/segments", lambda r, _: answer(r, 401))
    engine.up(NET)
    assert len(cloud.wire.matching(r"POST \S*/networks")) == 3
    assert len(cloud.wire.matching("POST .*auth/tokens")) == 1
    assert len(cloud.list("network networks", name="ours")) == 1


@pytest.mark.parametrize("status", [401, 403, 404, 500])
def test_an_error_is_never_taken_for_absence(engine, cloud, status):
    engine.up("convergence: {drift: repair}\n" + NET)
    cloud.wire.seen.clear()
    cloud.wire.on(r"GET /v2.0/", lambda request, _: answer(request, status))
    engine.look("failing")
    cloud.wire.rules.clear()
    engine.look()
    assert cloud.wire.writes == []


def test_credentials_for_another_project_find_nothing_gone(engine, cloud, tmp_path):
    engine.up("convergence: {drift: repair}\n" + NET)
    other = Project()
    other.name = cloud.name
    other.add_to(tmp_path / "clouds.yaml")
    engine.restart()
    engine.look("failing")
    assert "credentials" in engine.findings()["net"]["reason"]
    assert other.list("network networks", name="ours") == []
    cloud.add_to(tmp_path / "clouds.yaml")
    engine.restart()


def test_a_quota_fails_the_stack_at_once_and_says_so(engine, cloud):
    admin().do("PUT", f"network quotas/{cloud.id}", {"quota": {"network": 1}})
    admin().do("PUT", f"compute os-quota-sets/{cloud.id}", {"quota_set": {"instances": 0}})
    engine.up(NET, ends="CREATE_FAILED")
    assert "Neutron: over the quota" in engine.stack.reason
    server = "{image: tiny, flavor: m1.tiny, networks: [{network: private}]}"
    engine.up(f"resources: {{s: {{type: OS::Nova::Server, properties: {server}}}}}", ends="FAILED")
    assert "Nova: over the quota" in engine.stack.reason


def test_a_look_is_one_listing_for_each_type_however_many_pages_it_has(engine, cloud):
    engine.up("""
    convergence: {interval: 3600}
    resources:
      ports:
        type: OS::Heat::ResourceGroup
        properties: {count: 45, resource_def: {type: OS::Neutron::Port, properties: {network: private}}}
    """)
    cloud.wire.seen.clear()
    engine.look()
    assert len(cloud.wire.matching(r"/ports\?.*marker")) == 2
    assert sorted(line.split("?")[0] for line in cloud.wire.seen if "marker" not in line) == [
        f"GET /v2.0/{kind}" for kind in ("networks", "ports", "subnets")
    ]
    cloud.wire.seen.clear()
    engine.look()
    assert ["fields=id" in line for line in cloud.wire.matching("/ports")] == [True] * 3


def test_a_name_that_is_missing_or_ambiguous_is_refused_before_anything_is_made(engine, cloud):
    twin = cloud.do("POST", "network networks", {"network": {"name": "private"}})["id"]
    cloud.kept.add(("network networks", twin))
    with pytest.raises(Invalid) as refusal:
        engine.begin("""
        parameters:
          size: {type: string, default: huge, constraints: [custom_constraint: nova.flavor]}
          key: {type: string, default: sesame, hidden: true, constraints: [custom_constraint: nova.keypair]}
        resources:
          port: {type: OS::Neutron::Port, properties: {network: private}}
        """)
    said = str(refusal.value)
    assert 'has no flavor "huge"' in said and "Parameter 'key'" in said and "sesame" not in said
    assert twin in said and cloud.network in said and "resources.port" in said
    assert cloud.wire.writes == []


def test_a_name_may_be_that_of_something_the_stack_is_about_to_make(engine, cloud):
    engine.up(NET[:-1] + ", port: {type: OS::Neutron::Port, properties: {network: ours}}}")
    assert cloud.get(f"network ports/{ids(engine)['port']}")["network_id"] == ids(engine)["net"]


def test_what_was_there_before_is_never_taken_or_deleted(engine, cloud):
    cloud.route()
    cloud.do("POST", "compute os-keypairs", {"keypair": {"name": "theirs"}})
    cloud.kept.add(("compute os-keypairs", "theirs"))
    for resource in (
        "{type: OS::Nova::KeyPair, properties: {name: theirs}}",
        "{type: OS::Neutron::RouterInterface, properties: {router: router, subnet: private-subnet}}",
    ):
        engine.up(f"resources: {{it: {resource}}}", ends="CREATE_FAILED")
        assert "exists" in engine.stack.reason
        engine.down()
    gateway = "{type: OS::Neutron::RouterGateway, properties: {router_id: router, network: public}}"
    engine.up(
        f"resources: {{it: {gateway}, net: {{type: OS::Neutron::Net, external_id: {cloud.network}}}}}"
    )
    engine.down()
    assert cloud.get(f"network routers/{cloud.router}")["external_gateway_info"]
    assert len(cloud.list("network ports", device_id=cloud.router, network_id=cloud.network)) == 1


def test_a_volume_whose_delete_was_refused_is_kept_if_it_is_wanted_again(
    engine, cloud, monkeypatch
):
    monkeypatch.setattr("stoker.providers.openstack.types.volumes.PATIENCE", 0)
    volume = "resources: {v: {type: OS::Cinder::Volume, properties: {size: 1}}}"
    engine.up(volume)
    first = ids(engine)
    cloud.do("POST", f"block_storage volumes/{first['v']}/action", {"os-reserve": {}})
    engine.up("resources: {}", ends="UPDATE_FAILED")
    cloud.do("POST", f"block_storage volumes/{first['v']}/action", {"os-unreserve": {}})
    engine.up(volume)
    assert ids(engine) == first and cloud.get(f"block_storage volumes/{first['v']}")


def test_a_refused_create_claims_nothing_after_a_restart(engine, cloud, monkeypatch):
    cloud.wire.on("POST .*server-groups", lambda request, _: answer(request, 400))
    engine.up("resources: {g: {type: OS::Nova::ServerGroup, properties: {name: g}}}", ends="FAILED")
    theirs = cloud.do(
        "POST", "compute os-server-groups", {"server_group": {"name": "g", "policy": "affinity"}}
    )
    cloud.kept.add(("compute os-server-groups", theirs["id"]))
    monkeypatch.setattr("stoker.providers.openstack.marks._PROCESS", "the next")
    engine.down()
    assert cloud.get(f"compute os-server-groups/{theirs['id']}")


def test_a_tie_that_is_renamed_stays(engine, cloud):
    text = """
    resources:
      router: {type: OS::Neutron::Router}
      NAME: {type: OS::Neutron::RouterGateway, properties: {router_id: {get_resource: router}, network: public}}
    """
    engine.up(text.replace("NAME", "old"))
    cloud.wire.seen.clear()
    engine.up(text.replace("NAME", "new"))
    assert cloud.wire.writes == []
    engine.up("resources: {router: {type: OS::Neutron::Router}}")
    assert cloud.get(f"network routers/{ids(engine)['router']}")["external_gateway_info"] is None


TIES = """
resources:
  net: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.7.0.0/24}}
  router: {type: OS::Neutron::Router, properties: {external_gateway_info: {network: public}}}
  port: {type: OS::Neutron::Port, properties: {network: {get_resource: net}}}
  ip: {type: OS::Neutron::FloatingIP, properties: {floating_network: public}}
  volume: {type: OS::Cinder::Volume, properties: {size: 1}}
  server:
    type: OS::Nova::Server
    properties: {image: tiny, flavor: m1.tiny, networks: [{port: {get_resource: port}}]}
  NAME_interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  NAME_route:
    type: OS::Neutron::ExtraRoute
    properties: {router_id: {get_resource: router}, destination: 10.8.0.0/24, nexthop: 10.7.0.9}
  NAME_association:
    type: OS::Neutron::FloatingIPAssociation
    depends_on: NAME_interface
    properties: {floatingip_id: {get_resource: ip}, port_id: {get_resource: port}}
  NAME_attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: volume}}
"""


def test_no_sort_of_tie_is_interrupted_by_a_rename(engine, cloud):
    engine.up(TIES.replace("NAME", "old"))
    cloud.wire.seen.clear()
    renamed = TIES.replace("NAME", "new")
    assert not any(each.deletes_first for each in engine.plan(renamed).values())
    engine.up(renamed)
    assert cloud.wire.writes == []
    engine.look()
    engine.down()

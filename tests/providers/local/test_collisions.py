"""Renames and moves, in which a new resource needs what one that is leaving still has."""

import pytest

from stoker.engine.service.requests import Options
from stoker.hot.diagnostics import Invalid
from tests.hot.rig import HEAD

NETWORK = """
    resources:
      net: {type: OS::Neutron::Net}
      %s:
        type: OS::Neutron::Subnet
        properties: {network: {get_resource: net}, cidr: %s}
"""
PLAIN = NETWORK % ("subnet", "10.7.0.0/24")
SERVER = """
      %s:
        type: OS::Nova::Server
        depends_on: subnet
        properties: {image: i, flavor: f, networks: [%s]}
"""
ON_NET = "{network: {get_resource: net}}"
PINNED = """
      %s:
        type: OS::Neutron::Port
        properties: {network: {get_resource: net}, fixed_ips: [{ip_address: 10.7.0.9}]}
"""
BALANCER = """
      lb: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: {get_resource: subnet}}}
      %(listener)s:
        type: OS::Octavia::Listener
        properties: {loadbalancer: {get_resource: lb}, protocol: HTTP, protocol_port: 80}
      %(pool)s:
        type: OS::Octavia::Pool
        properties:
          {listener: {get_resource: %(listener)s}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
      %(monitor)s:
        type: OS::Octavia::HealthMonitor
        properties:
          {pool: {get_resource: %(pool)s}, type: TCP, delay: 1, timeout: 1, max_retries: 1}
      %(member)s:
        type: OS::Octavia::PoolMember
        properties: {pool: {get_resource: %(pool)s}, address: 10.7.0.9, protocol_port: 80}
"""
ROUTED = """
      router: {type: OS::Neutron::Router}
      %s:
        type: OS::Neutron::RouterInterface
        properties: {router: {get_resource: router}, subnet: {get_resource: %s}}
"""
FAILS = """
      late: {type: Thing, depends_on: %s, properties: {fail: no good}}
"""


@pytest.fixture(autouse=True)
def _deleted(engine):
    yield
    engine.down()


def attached_to(engine, volume):
    engine.look()
    (attachment,) = engine.instance(volume).attributes["attachments_list"]
    return engine.state.by_reference(attachment["server_id"]).name


def test_a_volume_moves_between_servers_however_its_attachment_is_written(engine):
    def volumes(first, second="blue"):
        servers = PLAIN + SERVER % ("blue", ON_NET) + SERVER % ("green", ON_NET)
        volume = "      %s: {type: OS::Cinder::Volume, properties: {size: 1}%s}\n"
        return servers + volume % ("data", first) + volume % ("logs", "") + second

    def attachment(name, volume, server):
        ends = f"volume_id: {{get_resource: {volume}}}, instance_uuid: {{get_resource: {server}}}"
        return f"      {name}: {{type: OS::Cinder::VolumeAttachment, properties: {{{ends}}}}}\n"

    link = ", relationships: [attached_to: %s]"
    engine.up(volumes(link % "blue", ""))
    data = engine.instance("data").physical_id
    old = engine.plan(volumes(link % "green", ""))["data-attached_to-blue"]
    assert old.deletes_first and "makes way for data-attached_to-green" in old.reason
    engine.up(volumes(link % "green", ""))
    assert attached_to(engine, "data") == "green"
    engine.up(volumes("", attachment("a", "data", "blue") + attachment("b", "logs", "green")))
    assert attached_to(engine, "data") == "blue"
    engine.up(volumes("", attachment("a", "logs", "blue") + attachment("b", "data", "green")))
    assert (attached_to(engine, "data"), attached_to(engine, "logs")) == ("green", "blue")
    assert engine.instance("data").physical_id == data


def test_each_part_of_a_load_balancer_and_a_router_interface_can_be_renamed(engine):
    names = {name: name for name in ("interface", "monitor", "member", "pool", "listener")}

    def template():
        return PLAIN + BALANCER % names + ROUTED % (names["interface"], "subnet")

    engine.up(template())
    balancer = engine.instance("lb").physical_id
    for part in names:
        names[part] = f"new_{part}"
        assert f"makes way for new_{part}" in engine.plan(template())[part].reason
        engine.up(template())
    assert engine.instance("lb").physical_id == balancer and not engine.plan(template())


@pytest.mark.parametrize("renamed", ["port", "server"])
def test_a_renamed_port_or_server_hands_its_address_over_and_a_rollback_returns_it(engine, renamed):
    def template(port="port", server="server"):
        return PLAIN + PINNED % port + SERVER % (server, f"{{port: {{get_resource: {port}}}}}")

    engine.up(template())
    before, new = engine.instance(renamed).physical_id, template(**{renamed: "new"})
    assert not engine.plan(new)[renamed].deletes_first
    engine.up(new + FAILS % "new", options=Options(rollback=True), ends="ROLLBACK_COMPLETE")
    engine.look()
    assert engine.instance(renamed).physical_id == before
    assert engine.instance("server").attributes["first_address"] == "10.7.0.9"
    engine.up(new)
    server = engine.instance("new" if renamed == "server" else "server")
    assert server.attributes["first_address"] == "10.7.0.9"


def test_a_subnet_is_widened_or_renamed_with_its_router_interface(engine):
    for name, cidr in ("a", "10.7.0.0/24"), ("a", "10.7.0.0/23"), ("b", "10.7.0.0/23"):
        template = NETWORK % (name, cidr) + ROUTED % ("interface", name)
        assert not engine.id or engine.plan(template)["interface"].deletes_first
        engine.up(template)
        assert engine.instance(name).attributes["cidr"] == cidr


@pytest.mark.parametrize("user", [PINNED % "user", SERVER % ("user", ON_NET)])
def test_widening_a_subnet_in_use_is_refused_by_the_plan_and_nothing_is_touched(engine, user):
    rest = ROUTED % ("interface", "subnet") + user
    engine.up(PLAIN + rest)
    before = {name: engine.instance(name).physical_id for name in ("subnet", "interface")}
    wider = NETWORK % ("subnet", "10.7.0.0/23") + rest
    with pytest.raises(Invalid, match=r"subnet must be deleted before .* it is in use by user"):
        engine.plan(wider)
    engine.up(wider, ends="FAILED")
    assert "in use by user" in engine.stack.reason
    assert before == {name: engine.instance(name).physical_id for name in before}
    assert not engine.plan(PLAIN + rest)


def test_a_port_that_leaves_in_the_same_update_does_not_keep_its_subnet(engine):
    engine.up(PLAIN + PINNED % "port")
    wider = NETWORK % ("subnet", "10.7.0.0/23")
    assert engine.plan(wider)["subnet"].deletes_first
    engine.up(wider)


def test_what_leaves_a_nested_stack_that_is_opened_later_still_makes_way(engine):
    empty = HEAD + "parameters: {net: {type: string}}\n"
    port = empty + "resources:" + (PINNED % "port").replace("get_resource", "get_param")

    def up(a, b, after, **more):
        stacks = f"""
      slow: {{type: Thing, depends_on: subnet, properties: {{value: {len(a)}}}}}
      a: {{type: a.yaml, depends_on: {after}, properties: {{net: {{get_resource: net}}}}}}
      b: {{type: b.yaml, properties: {{net: {{get_resource: net}}}}}}
"""
        engine.up(PLAIN + stacks, files={"a.yaml": a, "b.yaml": b}, **more)

    up(port, empty, "slow")
    up(empty, port, "slow")
    assert "making way for b.port" in str(engine.events())
    up(port, empty, "slow")
    up(port, port, "b", ends="FAILED")  # it stays, and only b could let the walk reach it
    assert "10.7.0.9" in engine.stack.reason and not engine.instance("a.port").execution.released


def test_saying_more_or_less_of_an_interface_keeps_its_port(engine):
    def port(*keys):
        engine.up(PLAIN + SERVER % ("server", "{%s}" % ", ".join(keys)))  # noqa: UP031
        (found, *_), *_ = engine.instance("server").attributes["addresses"].values()
        return found["port"], found["addr"]

    network, subnet = "network: {get_resource: net}", "subnet: {get_resource: subnet}"
    first = port(network)
    assert port(network, subnet) == port(subnet) == port(network, f"fixed_ip: {first[1]}") == first
    assert port(network) == first != port(network, "fixed_ip: 10.7.0.77")


def test_a_plan_refuses_a_port_that_another_server_keeps(engine):
    plugged = "{port: {get_resource: port}}"
    one = PLAIN + PINNED % "port" + SERVER % ("blue", plugged)
    engine.up(one)
    with pytest.raises(Invalid, match="green needs a port or an address that blue has"):
        engine.plan(one + SERVER % ("green", plugged))
    with pytest.raises(Invalid, match="twin needs a port or an address that port has"):
        engine.plan(one + PINNED % "twin")
    engine.up(PLAIN + PINNED % "port" + SERVER % ("blue", ON_NET) + SERVER % ("green", plugged))
    assert engine.instance("green").attributes["first_address"] == "10.7.0.9"


@pytest.mark.parametrize("nothing", ["null", "''"])
def test_a_required_name_that_is_empty_is_refused_before_anything_is_made(engine, nothing):
    engine.up(PLAIN)
    port = f"      port: {{type: OS::Neutron::Port, properties: {{network: {nothing}}}}}"
    with pytest.raises(Invalid, match='"network" of OS::Neutron::Port is empty'):
        engine.up(PLAIN + port)

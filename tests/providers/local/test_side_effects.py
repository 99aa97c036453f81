"""Attributes that one resource changes in another, and order across nested stacks."""

import pytest

from tests.hot.rig import HEAD

NETWORK = """
    resources:
      net: {type: OS::Neutron::Net}
      subnet:
        type: OS::Neutron::Subnet
        properties: {network: {get_resource: net}, cidr: 10.7.0.0/24}
"""
SERVER = """
      server:
        type: OS::Nova::Server
        properties: {image: i, flavor: f, networks: [{network: {get_resource: net}}]}
"""
VOLUME = """
      volume: {type: OS::Cinder::Volume, properties: {size: 1}}
"""
ATTACHED = """
      attach:
        type: OS::Cinder::VolumeAttachment
        properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: volume}}
      reader:
        type: OS::Heat::Value
        depends_on: attach
        properties: {value: {get_attr: [volume, status]}}
"""
STATUS = """
    outputs:
      status: {value: {get_attr: [volume, status]}}
"""
NESTED_VOLUME = f"""{HEAD}
resources:
  volume: {{type: OS::Cinder::Volume, properties: {{size: 1}}}}
outputs:
  status: {{value: {{get_attr: [volume, status]}}}}
  OS::stack_id: {{value: {{get_resource: volume}}}}
"""
NODE = f"""{HEAD}
parameters: {{net: {{type: string}}}}
resources:
  port: {{type: OS::Neutron::Port, properties: {{network: {{get_param: net}}}}}}
  server:
    type: OS::Nova::Server
    properties: {{image: i, flavor: f, networks: [{{port: {{get_resource: port}}}}]}}
outputs:
  address: {{value: {{get_attr: [port, fixed_ips, 0, ip_address]}}}}
  owner: {{value: {{get_attr: [port, device_id]}}}}
"""
FILES = {"volume.yaml": NESTED_VOLUME, "node.yaml": NODE}


@pytest.fixture(autouse=True)
def _deleted(engine):
    yield
    engine.down()


@pytest.mark.parametrize("volume", [VOLUME, "      volume: {type: volume.yaml}\n"])
def test_a_volumes_status_is_current_for_its_readers_and_when_the_operation_ends(engine, volume):
    parts = NETWORK + SERVER + volume
    assert engine.up(parts + ATTACHED + STATUS, files=FILES) == {"status": "in-use"}
    assert engine.instance("reader").attributes["value"] == "in-use"
    assert not [each for each in engine.events("reader") if each[1].startswith("UPDATE")]
    assert engine.health == "converged"
    assert engine.up(parts + STATUS, files=FILES) == {"status": "available"}


def test_a_nested_port_has_an_address_and_its_owner_and_goes_before_the_subnet(engine):
    node = """
      node: {type: node.yaml, properties: {net: {get_resource: net}}}
    outputs:
      address: {value: {get_attr: [node, address]}}
      owner: {value: {get_attr: [node, owner]}}
      subnets: {value: {get_attr: [net, subnets]}}
    """
    outputs = engine.up(NETWORK + node, files=FILES)
    assert outputs["address"].startswith("10.7.0.")
    assert outputs["owner"] == engine.instance("node.server").physical_id
    assert outputs["subnets"] == [engine.instance("subnet").physical_id]
    assert engine.instance("subnet").id in engine.instance("node").spec.requires


def test_a_floating_ip_on_a_servers_own_port_shows_among_its_addresses(engine):
    floating = """
      router:
        type: OS::Neutron::Router
        properties: {external_gateway_info: {network: public}}
      plug:
        type: OS::Neutron::RouterInterface
        properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
      ip: {type: OS::Neutron::FloatingIP, properties: {floating_network: public}}
      association:
        type: OS::Neutron::FloatingIPAssociation
        depends_on: plug
        properties:
          floatingip_id: {get_resource: ip}
          port_id: {get_attr: [server, addresses, {get_resource: net}, 0, port]}
    outputs:
      addresses: {value: {get_attr: [server, networks, {get_resource: net}]}}
      pair:
        value: [{get_attr: [ip, fixed_ip_address]}, {get_attr: [ip, floating_ip_address]}]
    """
    outputs = engine.up(NETWORK + SERVER + floating)
    assert outputs["addresses"] == outputs["pair"]

"""Every pair of ends that the manual lists for a relationship, for either cloud."""

import yaml

from tests.support.outside import Knot
from tests.support.stack import resource, template

NET, SUBNET = {"get_resource": "net"}, {"get_resource": "subnet"}
NETWORK = """
net: {type: OS::Neutron::Net}
subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.7.0.0/24}}
"""
ON_SUBNET = [{"subnet": SUBNET}]
SERVER = {"image": "tiny", "flavor": "m1.tiny", "user_data_format": "SOFTWARE_CONFIG"}
NESTED = template(
    {
        "it": {
            "type": "OS::Nova::Server",
            "properties": SERVER | {"networks": [{"subnet": {"get_param": "subnet"}}]},
        }
    },
    parameters={"subnet": {"type": "string"}},
)
FILES = {"server.yaml": NESTED}


def group(member):
    return resource("OS::Heat::ResourceGroup", count=1, resource_def=member)


def server():
    return resource("OS::Nova::Server", **SERVER, networks=ON_SUBNET)


def hosts():
    """A server, and what may stand in its place, each with the path of the server itself."""
    return {
        "server": (server(), "server"),
        "servers": (group(server()), "servers.0"),
        "nested": (resource("server.yaml", subnet=SUBNET), "nested.it"),
    }


def address_of(engine, path):
    found = engine.instance(path).attributes
    names = ("first_address", "floating_ip_address", "ip")
    return next(filter(None, map(found.get, names)), None) or found["fixed_ips"][0]["ip_address"]


def name_each_kind(engine, zone):
    """Deploys each source of named_in. Returns the names and addresses that the zone must have."""
    port = resource("OS::Neutron::Port", network=NET, fixed_ips=ON_SUBNET)
    floating = resource("OS::Neutron::FloatingIP", floating_network="public")
    sources = hosts() | {
        "port": (port, "port"),
        "ports": (group(port), "ports.0"),
        "floating": (floating, "floating"),
        "floatings": (group(floating), "floatings.0"),
        "older": (resource("OS::Nova::FloatingIP", pool="public"), "older"),
    }
    resources = yaml.safe_load(NETWORK) | {"zone": zone}
    for name, (source, _) in sources.items():
        link = {"named_in": {"target": "zone", "name": name}}
        resources[name] = source | {"relationships": [link]}
    engine.up(template(resources), files=FILES)
    engine.look()
    plan = engine.plan(template(resources), files=FILES)
    assert {each.action for each in plan.values()} <= {"keep"}
    return sorted((name, address_of(engine, path)) for name, (_, path) in sources.items())


def check_each_kind_is_named_in_knot(engine, folder):
    with Knot(folder) as knot:
        theirs = knot.addresses()
        zone = resource("Stoker::DNS::Zone", name="example.org", **knot.settings)
        try:
            assert sorted(name_each_kind(engine, zone) + theirs) == knot.addresses()
        finally:
            engine.down()
        assert knot.addresses() == theirs


def check_each_kind_of_member(engine, *, inverse):
    """Each source joins each target, on a port of its own. Volumes and software go along."""
    resources = yaml.safe_load(NETWORK) | {name: each for name, (each, _) in hosts().items()}
    pool = {"get_resource": "pool"}
    tcp = {"protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}
    resources |= {
        "lb": resource("OS::Octavia::LoadBalancer", vip_subnet=SUBNET),
        "pool": resource("OS::Octavia::Pool", loadbalancer={"get_resource": "lb"}, **tcp),
        "list": resource("OS::Neutron::LoadBalancer", pool_id=pool, protocol_port=80),
        "config": resource("OS::Heat::SoftwareConfig", group="script", config="true"),
    }
    paths = {name: path for name, (_, path) in hosts().items()}

    def link(declarer, kind, other):
        resources[declarer].setdefault("relationships", []).append({kind: other})

    for name in hosts():
        # No agent answers, so the software runs on an action that never comes.
        app = resource("Stoker::Component", config={"get_resource": "config"}, actions=["RESUME"])
        resources[f"on_{name}"], paths[f"on_{name}"] = app, paths[name]
        link(f"on_{name}", "hosted_on", name)
    link("on_server", "connects_to", "on_servers")
    link("on_server", "connects_to", "on_nested")
    for name in ("server", "nested"):
        resources[f"in_{name}"] = resource("OS::Cinder::Volume", size=1)
        link(f"in_{name}", "attached_to", name)
    pairs = [(source, target) for source in paths for target in ("pool", "lb", "list")]
    for port, (source, target) in enumerate(pairs, 8000):
        declarer, other = (target, source) if inverse else (source, target)
        options = {"target": other, "port": port, "drain": 0}
        link(declarer, "member" if inverse else "member_of", options)
    engine.up(template(resources), files=FILES)
    engine.look()

    links = [each for each in engine.instances().values() if "protocol_port" in each.attributes]
    joined = {each.attributes["protocol_port"]: each.attributes["address"] for each in links}
    addresses = {name: address_of(engine, path) for name, path in paths.items()}
    assert joined == {port: addresses[source] for port, (source, _) in enumerate(pairs, 8000)}
    assert len(engine.instance("pool").attributes["members"]) == len(pairs)
    connected = engine.instance("on_server.server").applied.properties["connected"]
    assert connected == {name: [addresses[name]] for name in ("on_servers", "on_nested")}
    for name in ("server", "nested"):
        (attached,) = engine.instance(f"in_{name}").attributes["attachments_list"]
        assert attached["server_id"] == engine.instance(paths[name]).physical_id

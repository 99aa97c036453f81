import pytest

from stoker.plugin import CloudSettings
from stoker.providers.local import LocalCloud
from stoker.providers.local.model import usage
from stoker.providers.local.model.records import Gateway, RouterInterface
from tests.support.contract import Case, crashing_server, keep_contract
from tests.support.stack import Stack

NET = "net: {type: OS::Neutron::Net}\n"
SUBNET = (
    NET
    + "sub: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.9.0.0/24}}\n"
)
PORT = "{type: OS::Neutron::Port, properties: {network: private}}"
PORTS = f"a: {PORT}\nb: {PORT}\n"
SERVER = "{type: OS::Nova::Server, properties: {image: any, flavor: any}}"
BALANCER = (
    SUBNET
    + "lb: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: {get_resource: sub}}}\n"
)
IN_BALANCER = "{loadbalancer: {get_resource: lb}, protocol: HTTP, "
POOL = (
    BALANCER
    + f"pool: {{type: OS::Octavia::Pool, properties: {IN_BALANCER}lb_algorithm: ROUND_ROBIN}}}}\n"
)


class Ledger:
    def __init__(self, stoker):
        folder = stoker.home / "clouds" / "local"
        self.cloud = LocalCloud(
            CloudSettings("local", folder, stoker.url, stoker.home / "signals.sock")
        )

    def census(self):
        folders = [*self.cloud.state_dir.glob("servers/*"), *self.cloud.state_dir.glob("volumes/*")]
        return {*self.cloud.ledger.read().by_id, *folders}

    def record(self, records, ids):
        return next((r for r in records.by_id.values() if ids["it"] in (r.id, r.name)), None)

    def real(self, case, ids):
        record = self.record(self.cloud.ledger.read(), ids)
        return record and record.details | vars(record)


def sets(**fields):
    def tamper(ledger, ids):
        with ledger.cloud.change() as records:
            record = ledger.record(records, ids)
            for name, value in fields.items():
                (vars(record) if name in vars(record) else record.details)[name] = value
        ledger.cloud.keeper.sync()

    return tamper


def vanish(ledger, ids):
    with ledger.cloud.change() as records:
        record = ledger.record(records, ids)
        if isinstance(record, RouterInterface):
            records.remove(record)
            record = records.by_id[record.port]
        elif isinstance(record, Gateway):
            usage.remove(records, records.by_id[record.port])
            records.by_id[record.router].gateway_port = None
        usage.remove(records, record)
    ledger.cloud.keeper.sync()


def renamed(kind, properties="{}", around="{}"):
    return Case(kind, properties, "{name: new}", "{name: new}", sets(name="x"), vanish, around)


def replaced(kind, properties, changes, becomes, around="{}"):
    return Case(kind, properties, changes, becomes, None, vanish, around, replaces=True)


LISTENER = (
    BALANCER
    + f"front: {{type: OS::Octavia::Listener, properties: {IN_BALANCER}protocol_port: 80}}}}\n"
)
SECRETS = "a: &secret {type: OS::Barbican::Secret, properties: {payload: text}}\nb: *secret"

CASES = [
    renamed("OS::Octavia::L7Policy", "{listener: {get_resource: front}, action: REJECT}", LISTENER),
    Case(
        "OS::Octavia::L7Rule",
        "{l7policy: {get_resource: l7}, type: PATH, compare_type: EQUAL_TO, value: /a}",
        *("{value: /b}", "{value: /b}", sets(value="/c"), vanish),
        LISTENER
        + "l7: {type: OS::Octavia::L7Policy, properties: {listener: {get_resource: front}, action: REJECT}}",
    ),
    replaced("OS::Barbican::Secret", "{payload: one}", "{payload: two}", "{payload: dHdv}"),
    replaced(
        *("OS::Barbican::GenericContainer", "{secrets: [{name: x, ref: {get_resource: a}}]}"),
        *("{secrets: [{name: x, ref: {get_resource: b}}]}", "{secrets: {x: $b}}", SECRETS),
    ),
    *(
        replaced(
            *(f"OS::Barbican::{kind}Container", "{private_key_ref: {get_resource: a}}"),
            *("{private_key_ref: {get_resource: b}}", "{secrets: {private_key: $b}}", SECRETS),
        )
        for kind in ("Certificate", "RSA")
    ),
    Case(
        "AWS::EC2::Instance",
        "{ImageId: any, InstanceType: any, SubnetId: {get_resource: sub}}",
        *("{Tags: [{Key: a, Value: b}]}", "{metadata: {a: b}}", sets(metadata={"a": "c"}), vanish),
        SUBNET,
    ),
    replaced(
        "AWS::EC2::SecurityGroup",
        "{GroupDescription: one, SecurityGroupIngress: [{IpProtocol: icmp, FromPort: -1, ToPort: -1}]}",
        *("{GroupDescription: two}", "{description: two}"),
    ),
    renamed("OS::Neutron::Net"),
    renamed("OS::Neutron::Subnet", "{network: {get_resource: net}, cidr: 10.9.0.0/24}", NET),
    renamed("OS::Neutron::Port", "{network: private}"),
    renamed("OS::Neutron::Router"),
    renamed("OS::Neutron::SecurityGroup", "{rules: [{protocol: icmp}]}"),
    renamed("OS::Nova::Server", "{image: any, flavor: any}"),
    renamed("OS::Cinder::Volume", "{size: 1}"),
    renamed("OS::Cinder::VolumeType", "{name: old}"),
    renamed("OS::Octavia::LoadBalancer", "{vip_subnet: {get_resource: sub}}", SUBNET),
    renamed("OS::Octavia::Listener", IN_BALANCER + "protocol_port: 80}", BALANCER),
    renamed("OS::Octavia::Pool", IN_BALANCER + "lb_algorithm: ROUND_ROBIN}", BALANCER),
    renamed("OS::Neutron::ProviderNet", "{network_type: flat}"),
    renamed("OS::Neutron::SubnetPool", "{prefixes: [10.20.0.0/16]}"),
    replaced(
        "OS::Neutron::RouterGateway",
        "{router_id: {get_resource: a}, network: public}",
        *("{router_id: {get_resource: b}}", "{router: $b}"),
        "a: {type: OS::Neutron::Router}\nb: {type: OS::Neutron::Router}",
    ),
    replaced(
        "OS::Neutron::ExtraRoute",
        "{router_id: {get_resource: r}, destination: 10.7.0.0/16, nexthop: 10.9.0.7}",
        *("{nexthop: 10.9.0.8}", "{nexthop: 10.9.0.8}"),
        SUBNET
        + "r: {type: OS::Neutron::Router}\n"
        + "i: {type: OS::Neutron::RouterInterface, properties: {router: {get_resource: r}, subnet: {get_resource: sub}}}",
    ),
    replaced(
        "OS::Nova::FloatingIP",
        "{pool: public}",
        "{pool: {get_resource: net}}",
        "{network: $net}",
        NET,
    ),
    Case(
        "OS::Nova::FloatingIPAssociation",
        "{floating_ip: {get_resource: x}, server_id: {get_resource: a}}",
        *("{floating_ip: {get_resource: z}}", "{floating_ip: $z}", None, vanish),
        f"a: {SERVER}\nx: &ip {{type: OS::Nova::FloatingIP}}\nz: *ip",
    ),
    replaced("OS::Nova::KeyPair", "{name: old}", "{name: new}", "{name: new}"),
    replaced("OS::Nova::ServerGroup", "{}", "{policies: [affinity]}", "{policies: [affinity]}"),
    replaced(
        "OS::Neutron::SecurityGroupRule", "{security_group: g}", "{protocol: udp}", "{protocol: 17}"
    ),
    replaced(
        "OS::Neutron::RouterInterface",
        "{router: {get_resource: a}, subnet: {get_resource: sub}}",
        "{router: {get_resource: b}}",
        "{router: $b}",
        SUBNET + "a: {type: OS::Neutron::Router}\nb: {type: OS::Neutron::Router}",
    ),
    Case(
        *(
            "OS::Nova::Flavor",
            "{ram: 1, vcpus: 1}",
            "{extra_specs: {a: b}}",
            "{extra_specs: {a: b}}",
        ),
        *(sets(extra_specs={"a": "c"}), vanish),
    ),
    Case(
        "OS::Neutron::FloatingIP",
        "{floating_network: public, port_id: {get_resource: a}}",
        *("{port_id: {get_resource: b}}", "{port: $b}", sets(port=None), vanish, PORTS),
    ),
    Case(
        "OS::Neutron::FloatingIPAssociation",
        "{floatingip_id: {get_resource: x}, port_id: {get_resource: a}}",
        *("{floatingip_id: {get_resource: z}}", "{floating_ip: $z}", None, vanish),
        PORTS
        + "x: &ip {type: OS::Neutron::FloatingIP, properties: {floating_network: public}}\nz: *ip",
    ),
    Case(
        "OS::Cinder::VolumeAttachment",
        "{volume_id: {get_resource: v}, instance_uuid: {get_resource: a}}",
        *("{instance_uuid: {get_resource: b}}", "{server: $b}", None, vanish),
        f"v: {{type: OS::Cinder::Volume, properties: {{size: 1}}}}\na: {SERVER}\nb: {SERVER}",
    ),
    replaced(
        "Stoker::Relationship::attached_to",
        "{source: {get_resource: v}, target: {get_resource: a}}",
        *("{target: {get_resource: b}}", "{server: $b}"),
        f"v: {{type: OS::Cinder::Volume, properties: {{size: 1}}}}\na: {SERVER}\nb: {SERVER}",
    ),
    Case(
        "OS::Octavia::PoolMember",
        "{pool: {get_resource: pool}, address: 10.9.0.9, protocol_port: 80}",
        *("{weight: 5}", "{weight: 5}", sets(weight=2), vanish, POOL),
    ),
    Case(
        "Stoker::Relationship::member_of",
        "{target: {get_resource: pool}, source: outside, source_address: 10.9.0.9, port: 80}",
        *("{weight: 5}", "{weight: 5}", sets(weight=2), vanish, POOL),
    ),
    Case(
        "OS::Octavia::HealthMonitor",
        "{pool: {get_resource: pool}, type: TCP, delay: 5, timeout: 1, max_retries: 1}",
        *("{delay: 7}", "{delay: 7}", sets(delay=9), vanish, POOL),
    ),
]


@pytest.fixture(scope="module")
def crashing(tmp_path_factory):
    stoker = crashing_server(tmp_path_factory.mktemp("crashing"))
    yield stoker
    stoker.close()


def test_every_type_has_a_case():
    ours = {name for name, target in LocalCloud.types.items() if ".local." in target}
    ours.remove("Stoker::Relationship::named_in")  # its cases need a name server
    assert {case.type for case in CASES} == {name for name in ours if "LBaaS" not in name}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_type_keeps_the_contract(crashing, case):
    keep_contract(case, crashing, Ledger(crashing), Stack(crashing.native()))

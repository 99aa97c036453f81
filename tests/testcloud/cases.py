"""One case of the contract for each of OpenStack's types."""

from tests.support.contract import Case
from tests.support.server import eventually

NET = "net: {type: OS::Neutron::Net}\n"
SUBNET = (
    NET
    + "sub: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.9.0.0/24}}\n"
)
PORTS = "a: &port {type: OS::Neutron::Port, properties: {network: private}}\nb: *port\n"
BOOTS = "{image: tiny, flavor: m1.tiny, networks: [{network: private}]"
SERVERS = f"a: &server {{type: OS::Nova::Server, properties: {BOOTS}}}}}\nb: *server\n"
DISK = SERVERS + "v: {type: OS::Cinder::Volume, properties: {size: 1}}"
FLOATING = "ip: {type: OS::Neutron::FloatingIP, properties: {floating_network: public}}"
ROUTERS = "a: {type: OS::Neutron::Router}\nb: {type: OS::Neutron::Router}\n"
BALANCER = "lb: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}\n"
IN_BALANCER = "{loadbalancer: {get_resource: lb}, protocol: HTTP, "
POOL = (
    BALANCER
    + f"pool: {{type: OS::Octavia::Pool, properties: {IN_BALANCER}lb_algorithm: ROUND_ROBIN}}}}\n"
)
ZONE = "zone: {type: OS::Designate::Zone, properties: {name: $$.example., email: a@example.com}}"
HOLDERS = """
p: {type: OS::Keystone::Project}
user: {type: OS::Keystone::User}
group: {type: OS::Keystone::Group}
"""


def does(method, where, body=None, until=lambda real: True):
    """`{name}` in the path and in the body is that resource's id."""

    def outside(cloud, ids):
        def filled(part):
            if isinstance(part, dict):
                return {key: filled(value) for key, value in part.items()}
            return part.format(**ids) if isinstance(part, str) else part

        cloud.do(method, filled(where or cloud.case.where), filled(body))
        eventually(lambda: _at_rest(real := cloud.real(cloud.case, ids)) and until(real), pause=0.2)

    return outside


def _at_rest(real):
    real = real if isinstance(real, dict) else {}
    state = real.get("provisioning_status") or real.get("status") or ""
    return not state.startswith("PENDING")


GONE = does("DELETE", "", until=lambda real: real is None)


def _drop_the_name(cloud, ids):
    (found,) = cloud.real(cloud.case, ids)
    where = f"dns zones/{{zone}}/recordsets/{found['id']}"
    does("DELETE", where, until=lambda real: not real)(cloud, ids)


def plain(kind, where, properties, changes, becomes, tampered, method="PUT", **more):
    """It has a URL of its own, where it is changed and deleted."""
    tamper = tampered and does(method, "", tampered)
    return Case(kind, properties, changes, becomes, tamper, GONE, where=f"{where}/{{it}}", **more)


def renamed(kind, where, one, properties, changes="", becomes="", method="PUT", **more):
    changes, becomes = (f"{{name: $$-new, {text}}}" for text in (changes, becomes))
    return plain(
        kind, where, properties, changes, becomes, {one: {"name": "x{it}"}}, method, **more
    )


def replaced(kind, where, properties, changes, becomes, **more):
    return plain(kind, where, properties, changes, becomes, None, replaces=True, **more)


def link(kind, where, properties, changes, becomes, vanish, around, **more):
    return Case(kind, properties, changes, becomes, None, vanish, around, where=where, **more)


def alarm(kind, properties, changes="{threshold: 7}", becomes="", **more):
    def tamper(cloud, ids):
        real = cloud.real(cloud.case, ids)
        cloud.do("PUT", f"alarm alarms/{ids['it']}", real | {"severity": "low"})

    changes = changes.replace("{", "{severity: critical, ", 1)
    becomes = f"{{severity: critical, {becomes}}}"
    properties = properties.replace("{", "{alarm_actions: ['http://127.0.0.1:9/'], ", 1)
    where = "alarm alarms/{it}"
    return Case(
        f"OS::Aodh::{kind}", properties, changes, becomes, tamper, GONE, where=where, **more
    )


def assignment(holder):
    def revoke(cloud, ids):
        (role,) = cloud.list("identity roles", name="member")
        cloud.do(
            "DELETE", f"identity projects/{ids['p']}/{holder}s/{ids[holder]}/roles/{role['id']}"
        )

    return Case(
        f"OS::Keystone::{holder.title()}RoleAssignment",
        f"{{{holder}: {{get_resource: {holder}}}, roles: [{{role: reader, project: {{get_resource: p}}}}]}}",
        "{roles: [{role: member, project: {get_resource: p}}]}",
        "{roles: [{name: member}]}",
        revoke,
        around=HOLDERS,
        where=f"identity projects/{{p}}/{holder}s/{{{holder}}}/roles",
        admin=True,
    )


def attachment(kind, volume, server, **more):
    return link(
        *(kind, "block_storage volumes/{v}"),
        f"{{{volume}: {{get_resource: v}}, {server}: {{get_resource: a}}}}",
        f"{{{server}: {{get_resource: b}}}}",
        "{status: in-use, attachments: [{server_id: $b}]}",
        does(
            *("DELETE", "compute servers/{b}/os-volume_attachments/{v}"),
            until=lambda real: real["status"] == "available",
        ),
        DISK,
        **more,
    )


UNPOINT = does("PUT", "", {"floatingip": {"port_id": None}})
MEMBERS = "load_balancer lbaas/pools/{pool}/members"
AGGREGATE = "aggregation_method: mean, granularity: 300, threshold: 5"

CASES = [
    renamed(
        *(
            "OS::Neutron::Net",
            "network networks",
            "network",
            "{tags: [a], value_specs: {mtu: 1400}}",
        ),
        "tags: [b], value_specs: {mtu: 1300}, port_security_enabled: false",
        "tags: [b], mtu: 1300, port_security_enabled: false",
    ),
    renamed(
        *("OS::Neutron::ProviderNet", "network networks", "network"),
        "{network_type: vlan, physical_network: physnet1, segmentation_id: '3011', shared: false}",
        *("admin_state_up: false", "admin_state_up: false, 'provider:segmentation_id': 3011"),
        admin=True,
    ),
    renamed(
        *("OS::Neutron::Subnet", "network subnets", "subnet"),
        "{network_id: {get_resource: net}, cidr: 'FD00:0::/64', ip_version: 6, gateway_ip: ''}",
        "dns_nameservers: ['FD00::0:5'], host_routes: [{destination: 'fd01::/64', nexthop: 'fd00::9'}]",
        "cidr: 'fd00::/64', gateway_ip: null, host_routes: [{nexthop: 'fd00::9'}]",
        around=NET,
    ),
    renamed(
        *(
            "OS::Neutron::SubnetPool",
            "network subnetpools",
            "subnetpool",
            "{prefixes: [10.8.0.0/24]}",
        ),
        *("prefixes: [10.8.0.0/24, 10.8.1.0/24]", "prefixes: [10.8.0.0/23]"),
    ),
    renamed(
        *("OS::Neutron::Port", "network ports", "port"),
        "{network: private, fixed_ips: [{subnet_id: private-subnet}], security_groups: []}",
        "fixed_ips: [{ip_address: 10.0.0.77}], security_groups: [default], "
        "allowed_address_pairs: [{ip_address: 10.0.0.78}]",
        "fixed_ips: [{ip_address: 10.0.0.77}], allowed_address_pairs: [{ip_address: 10.0.0.78}]",
    ),
    renamed(
        *("OS::Neutron::Trunk", "network trunks", "trunk"),
        "{name: t, description: ours, port: {get_resource: a}}",
        "sub_ports: [{port: {get_resource: b}, segmentation_type: vlan, segmentation_id: 7}]",
        "description: ours, sub_ports: [{port_id: $b, segmentation_id: 7}]",
        around=PORTS,
    ),
    renamed(
        *("OS::Neutron::Router", "network routers", "router", "{name: r}"),
        *("external_gateway_info: {network: public}", "external_gateway_info: {enable_snat: true}"),
    ),
    plain(
        *("OS::Neutron::SecurityGroup", "network security-groups"),
        "{name: g, description: ours, rules: [{protocol: icmp}, {protocol: '6', remote_mode: remote_group_id}]}",
        "{rules: [{protocol: icmp}, {direction: egress, protocol: udp}]}",
        "{description: ours, security_group_rules: [{protocol: icmp}, {protocol: udp}]}",
        {"security_group": {"description": "theirs"}},
    ),
    replaced(
        *("OS::Neutron::SecurityGroupRule", "network security-group-rules"),
        "{security_group: {get_resource: g}, description: web, port_range_min: 80, port_range_max: 80}",
        *("{protocol: udp}", "{protocol: udp, port_range_min: 80}"),
        around="g: {type: OS::Neutron::SecurityGroup, properties: {rules: [{protocol: icmp}]}}",
    ),
    plain(
        *("OS::Neutron::FloatingIP", "network floatingips"),
        "{floating_network_id: public, port_id: {get_resource: a}}",
        *("{port_id: {get_resource: b}}", "{port_id: $b}", {"floatingip": {"port_id": "{a}"}}),
        around=PORTS,
    ),
    link(
        *("OS::Neutron::FloatingIPAssociation", "network floatingips/{ip}"),
        "{floatingip_id: {get_resource: ip}, port_id: {get_resource: a}}",
        *("{port_id: {get_resource: b}}", "{port_id: $b}", UNPOINT, PORTS + FLOATING),
    ),
    link(
        *("OS::Neutron::RouterInterface", "network ports?device_id={b}"),
        "{router_id: {get_resource: a}, subnet_id: {get_resource: sub}}",
        *("{router_id: {get_resource: b}}", "[{fixed_ips: [{subnet_id: $sub}]}]"),
        does("PUT", "network routers/{b}/remove_router_interface", {"subnet_id": "{sub}"}),
        SUBNET + ROUTERS,
        replaces=True,
    ),
    link(
        *("OS::Neutron::RouterGateway", "network routers/{b}"),
        "{router_id: {get_resource: a}, network_id: public}",
        *("{router_id: {get_resource: b}}", "{external_gateway_info: {enable_snat: true}}"),
        *(does("PUT", "", {"router": {"external_gateway_info": {}}}), ROUTERS),
        replaces=True,
    ),
    link(
        *("OS::Neutron::ExtraRoute", "network routers/{a}"),
        "{router_id: {get_resource: a}, destination: 10.7.0.0/24, nexthop: 10.9.0.5}",
        *("{nexthop: 10.9.0.6}", "{routes: [{nexthop: 10.9.0.6}]}"),
        does("PUT", "", {"router": {"routes": []}}),
        SUBNET + ROUTERS + "i: {type: OS::Neutron::RouterInterface, properties: "
        "{router: {get_resource: a}, subnet: {get_resource: sub}}}",
        replaces=True,
    ),
    renamed(
        *("OS::Nova::Server", "compute servers", "server"),
        BOOTS + ", name: s, metadata: {a: 1, b: x}, tags: [a]}",
        "metadata: {a: [2]}, tags: [b], flavor: m1.small, image: tiny2",
        "metadata: {a: '[2]', b: null}, tags: [b], flavor: {original_name: m1.small}, status: ACTIVE",
    ),
    replaced("OS::Nova::KeyPair", "compute os-keypairs", "{name: k}", "{name: l}", "{name: l}"),
    replaced(
        *("OS::Nova::ServerGroup", "compute os-server-groups", "{name: g}"),
        *("{rules: {max_server_per_host: 2}}", "{rules: {max_server_per_host: 2}}"),
    ),
    Case(
        "OS::Nova::Flavor",
        "{name: $$, ram: 64, vcpus: 1, is_public: false, extra_specs: {a: b}}",
        "{extra_specs: {c: 1}, tenants: [demo]}",
        "{extra_specs: {a: null, c: '1'}}",
        *(does("DELETE", "compute flavors/{it}/os-extra_specs/c"), GONE),
        where="compute flavors/{it}",
        admin=True,
    ),
    replaced(
        *("OS::Nova::FloatingIP", "network floatingips", "{pool: public}"),
        *("{pool: {get_resource: net}}", "{floating_network_id: $net}"),
        around=SUBNET.replace("Net}", "Net, properties: {value_specs: {'router:external': true}}}"),
        admin=True,
    ),
    link(
        *("OS::Nova::FloatingIPAssociation", "network floatingips/{ip}"),
        "{floating_ip: {get_resource: ip}, server_id: {get_resource: a}}",
        *("{server_id: {get_resource: b}}", "{port_details: {device_id: $b}}"),
        *(UNPOINT, SERVERS + FLOATING),
    ),
    renamed(
        *("OS::Cinder::Volume", "block_storage volumes", "volume"),
        "{name: v, description: ours, size: 1, image: tiny, metadata: {a: b}}",
        "size: 2, metadata: {c: d}, read_only: true",
        "size: 2, description: ours, metadata: {a: null, c: d, readonly: 'True'}",
    ),
    attachment("OS::Cinder::VolumeAttachment", "volume_id", "instance_uuid"),
    attachment("Stoker::Relationship::attached_to", "source", "target", replaces=True),
    renamed(
        *("OS::Cinder::VolumeType", "block_storage types", "volume_type"),
        "{name: $$, metadata: {a: b}}",
        "is_public: false, projects: [demo], metadata: {c: d}",
        "is_public: false, extra_specs: {a: null, c: d}",
        admin=True,
    ),
    renamed(
        *("OS::Octavia::LoadBalancer", "load_balancer lbaas/loadbalancers", "loadbalancer"),
        "{name: lb, description: ours, vip_subnet: private-subnet}",
        becomes="description: ours",
    ),
    renamed(
        *("OS::Octavia::Listener", "load_balancer lbaas/listeners", "listener"),
        IN_BALANCER + "protocol_port: 80}",
        *["connection_limit: 9, allowed_cidrs: [10.0.0.0/8]"] * 2,
        around=BALANCER,
    ),
    renamed(
        *("OS::Octavia::Pool", "load_balancer lbaas/pools", "pool"),
        IN_BALANCER + "lb_algorithm: ROUND_ROBIN}",
        *["lb_algorithm: SOURCE_IP, session_persistence: {type: HTTP_COOKIE}"] * 2,
        around=BALANCER,
    ),
    plain(
        *("OS::Octavia::PoolMember", MEMBERS),
        "{pool: {get_resource: pool}, address: 10.0.0.9, protocol_port: 80, subnet: private-subnet}",
        *("{weight: 5}", "{weight: 5}", {"member": {"weight": 2}}),
        around=POOL,
    ),
    plain(
        *("Stoker::Relationship::member_of", MEMBERS),
        "{target: {get_resource: lb}, source: {get_resource: a}, port: 80}",
        *("{weight: 5}", "{weight: 5}", {"member": {"weight": 2}}),
        around=POOL + SERVERS,
    ),
    plain(
        *("OS::Octavia::HealthMonitor", "load_balancer lbaas/healthmonitors"),
        "{pool: {get_resource: pool}, type: HTTP, delay: 5, timeout: 1, max_retries: 1}",
        *["{delay: 7, url_path: /ok}"] * 2,
        {"healthmonitor": {"delay": 9}},
        around=POOL,
    ),
    plain(
        *("OS::Designate::Zone", "dns zones"),
        "{name: $$.example., email: a@example.com, description: ours}",
        *("{ttl: 77}", "{ttl: 77, description: ours}", {"ttl": 99}, "PATCH"),
    ),
    plain(
        *("OS::Designate::RecordSet", "dns zones/{zone}/recordsets"),
        "{zone: {get_resource: zone}, name: www, type: A, records: [10.0.0.1]}",
        "{records: [10.0.0.3, 10.0.0.2], ttl: 60}",
        *("{name: www.$$.example., records: [10.0.0.2, 10.0.0.3], ttl: 60}", {"ttl": 99}),
        around=ZONE,
    ),
    link(
        *("Stoker::Relationship::named_in", "dns zones/{zone}/recordsets?type=A"),
        "{source: a, source_address: 10.0.0.1, target: {get_resource: zone}, name: www}",
        *("{ttl: 60}", "[{name: www.$$.example., records: [10.0.0.1], ttl: 60}]"),
        *(_drop_the_name, ZONE),
    ),
    renamed(
        *("OS::Keystone::Project", "identity projects", "project", "{name: $$, description: ours}"),
        *("tags: [a], enabled: false", "tags: [a], enabled: false, description: ours", "PATCH"),
        admin=True,
    ),
    renamed(
        *("OS::Keystone::User", "identity users", "user", "{name: $$, password: secret}"),
        "default_project: {get_resource: p}, groups: [{get_resource: group}], "
        "roles: [{role: member, project: {get_resource: p}}]",
        *("default_project_id: $p", "PATCH"),
        around=HOLDERS,
        admin=True,
    ),
    renamed(
        *(
            "OS::Keystone::Group",
            "identity groups",
            "group",
            "{roles: [{role: reader, domain: Default}]}",
        ),
        *("description: ours, roles: []", "description: ours", "PATCH"),
        admin=True,
    ),
    renamed(
        "OS::Keystone::Role", "identity roles", "role", "{name: $$}", method="PATCH", admin=True
    ),
    assignment("user"),
    assignment("group"),
    alarm(
        *("EventAlarm", "{event_type: a, query: [{field: traits.id, op: eq, value: x}]}"),
        *("{event_type: b}", "event_rule: {event_type: b}"),
    ),
    alarm(
        "GnocchiAggregationByMetricsAlarm",
        f"{{metrics: [$$], {AGGREGATE}}}",
        becomes="gnocchi_aggregation_by_metrics_threshold_rule: {threshold: 7}",
    ),
    alarm(
        "GnocchiAggregationByResourcesAlarm",
        f'{{metric: cpu, resource_type: instance, query: \'{{"=": {{"server_group": "g"}}}}\', {AGGREGATE}}}',
        becomes="gnocchi_aggregation_by_resources_threshold_rule: {threshold: 7}",
    ),
    alarm(
        "GnocchiResourcesAlarm",
        f"{{metric: cpu, resource_type: instance, resource_id: $$, {AGGREGATE}}}",
        becomes="gnocchi_resources_threshold_rule: {threshold: 7}",
    ),
    alarm(
        "LBMemberHealthAlarm",
        "{pool: {get_resource: pool}, stack: {get_param: OS::stack_id}, autoscaling_group_id: a}",
        "{autoscaling_group_id: b}",
        "loadbalancer_member_health_rule: {autoscaling_group_id: b, pool_id: $pool}",
        around=POOL,
    ),
]

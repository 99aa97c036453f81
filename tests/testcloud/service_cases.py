"""Contract cases for the types that operators and larger stacks use. Heat makes each of them too."""

import dataclasses

from tests.support.contract import Case
from tests.testcloud.cases import (
    AGGREGATE,
    FLOATING,
    GONE,
    IN_BALANCER,
    NET,
    POOL,
    SUBNET,
    alarm,
    does,
    plain,
    renamed,
    replaced,
)
from tests.testcloud.project import entries

QOS = "policy: {type: OS::Neutron::QoSPolicy}"
PROJECT = "p: {type: OS::Keystone::Project}\nq: {type: OS::Keystone::Project}\n"
ROUTED = (
    SUBNET
    + """
router: {type: OS::Neutron::Router}
leg: {type: OS::Neutron::RouterInterface, properties: {router: {get_resource: router}, subnet: {get_resource: sub}}}
"""
)
LISTENER = (
    POOL + f"front: {{type: OS::Octavia::Listener, properties: {IN_BALANCER}protocol_port: 80}}}}\n"
)
L7 = "l7: {type: OS::Octavia::L7Policy, properties: {listener: {get_resource: front}, action: REJECT}}"
SECRETS = "".join(
    f"{name}: {{type: OS::Barbican::Secret, properties: {{payload: {name}}}}}\n" for name in "abc"
)
SERVICE = "service: {type: OS::Keystone::Service, properties: {type: $$}}\n"
REGION = "region: {type: OS::Keystone::Region, properties: {id: $$-other}}\n"
THRESHOLD = f"{{type: gnocchi_aggregation_by_metrics_threshold, metrics: [$$], {AGGREGATE}}}"
SOME_URL = entries()["admin"]["auth"]["auth_url"]


def qos_rule(kind, one, properties, key, first, second):
    return plain(
        f"OS::Neutron::QoS{kind}Rule",
        f"network qos/policies/{{policy}}/{one}_rules",
        f"{{policy: {{get_resource: policy}}, {key}: {first}, {properties}}}",
        *[f"{{{key}: {second}}}"] * 2,
        {f"{one}_rule": {key: first}},
        around=QOS,
        admin=True,
    )


def quota(service, where, one, dropped, kept):
    return Case(
        f"OS::{service}::Quota",
        f"{{project: {{get_resource: p}}, {dropped}: 3, {kept}: 4}}",
        f"{{{dropped}: null, {kept}: 5}}",
        f"{{{dropped}: -1, {kept}: 5}}",
        does("PUT", "", {one: {kept: 6}}),
        around=PROJECT,
        where=where + "/{p}",
        admin=True,
    )


def in_barbican(kind, properties, changes, becomes, **more):
    case = replaced(f"OS::Barbican::{kind}", "", properties, changes, becomes, **more)
    return dataclasses.replace(case, where="key_manager {it}")


def container(kind, properties, changes, names):
    held = ", ".join(f"{{name: {name}, secret_ref: ${ref}}}" for name, ref in names.items())
    becomes = f"{{secret_refs: [{held}]}}"
    return in_barbican(f"{kind}Container", properties, changes, becomes, around=SECRETS)


def _tamper_with_image(cloud, ids):
    cloud.connection.image.update_image(ids["it"], os_distro="other")
    cloud.do("POST", f"image images/{ids['it']}/actions/reactivate")


def _tamper_with_container(cloud, ids):
    cloud.connection.object_store.post(ids["it"], headers={"X-Container-Meta-A": "other"})


CASES = [
    Case(
        "AWS::EC2::Instance",
        "{ImageId: tiny, InstanceType: m1.tiny, SubnetId: {get_resource: sub}, UserData: '#!/bin/sh', "
        "SecurityGroups: [default], Tags: [{Key: a, Value: b}], "
        "Volumes: [{Device: /dev/vdb, VolumeId: {get_resource: v}}]}",
        "{InstanceType: m1.small, Tags: [{Key: a, Value: c}]}",
        "{flavor: {original_name: m1.small}, metadata: {a: c}, 'os-extended-volumes:volumes_attached': [{id: $v}]}",
        does("POST", "compute servers/{it}/metadata", {"metadata": {"a": "other"}}),
        around=SUBNET + "v: {type: OS::Cinder::Volume, properties: {size: 1}}",
        where="compute servers/{it}",
    ),
    Case(
        "AWS::EC2::SecurityGroup",
        "{GroupDescription: ours, SecurityGroupIngress: [{IpProtocol: icmp, FromPort: -1, ToPort: -1, CidrIp: 0.0.0.0/0}]}",
        "{SecurityGroupIngress: [{IpProtocol: tcp, FromPort: 22, ToPort: 22, SourceSecurityGroupName: default}], "
        "SecurityGroupEgress: [{IpProtocol: udp, FromPort: 53, ToPort: 53, CidrIp: 10.0.0.0/8}]}",
        "{description: ours, security_group_rules: [{direction: ingress, port_range_min: 22}, "
        "{direction: egress, remote_ip_prefix: 10.0.0.0/8}]}",
        does(
            *("POST", "network security-group-rules"),
            {
                "security_group_rule": {
                    "security_group_id": "{it}",
                    "direction": "ingress",
                    "ethertype": "IPv6",
                }
            },
        ),
        GONE,
        where="network security-groups/{it}",
    ),
    renamed(
        *("OS::Neutron::QoSPolicy", "network qos/policies", "policy", "{name: $$}"),
        *["description: ours"] * 2,
        admin=True,
    ),
    qos_rule("BandwidthLimit", "bandwidth_limit", "direction: ingress", "max_kbps", 100, 200),
    qos_rule("DscpMarking", "dscp_marking", "", "dscp_mark", 8, 46),
    qos_rule("MinimumBandwidth", "minimum_bandwidth", "", "min_kbps", 100, 200),
    qos_rule("MinimumPacketRate", "minimum_packet_rate", "direction: any", "min_kpps", 1, 2),
    renamed(
        *("OS::Neutron::AddressScope", "network address-scopes", "address_scope"),
        "{name: $$, ip_version: 6}",
    ),
    plain(
        *("OS::Neutron::RBACPolicy", "network rbac-policies"),
        "{object_type: network, object_id: {get_resource: net}, action: access_as_shared, "
        "target_tenant: {get_resource: p}}",
        *("{target_tenant: {get_resource: q}}", "{target_tenant: $q, object_id: $net}"),
        {"rbac_policy": {"target_tenant": "{p}"}},
        around=NET + PROJECT,
        admin=True,
    ),
    plain(
        *("OS::Neutron::FloatingIPPortForward", "network floatingips/{ip}/port_forwardings"),
        "{floating_ip: {get_resource: ip}, protocol: tcp, external_port: 2222, "
        "internal_port: {get_resource: a}, internal_port_number: 22, internal_ip_address: 10.0.0.50}",
        *(
            "{external_port: 8080, internal_port_number: 80}",
            "{external_port: 8080, internal_port: 80}",
        ),
        {"port_forwarding": {"internal_port": 81}},
        around=FLOATING + "\na: {type: OS::Neutron::Port, properties: "
        "{network: private, fixed_ips: [{ip_address: 10.0.0.50}]}}",
    ),
    Case(
        "OS::Neutron::ExtraRouteSet",
        "{router: {get_resource: router}, routes: [&kept {destination: 10.1.0.0/24, nexthop: 10.9.0.5}, "
        "{destination: 10.2.0.0/24, nexthop: 10.9.0.5}]}",
        "{routes: [{destination: 10.1.0.0/24, nexthop: 10.9.0.5}, {destination: 10.3.0.0/24, nexthop: 10.9.0.6}]}",
        "{routes: [{destination: 10.1.0.0/24}, {destination: 10.3.0.0/24}]}",
        does("PUT", "", {"router": {"routes": []}}),
        around=ROUTED,
        where="network routers/{router}",
    ),
    renamed(
        *("OS::Octavia::L7Policy", "load_balancer lbaas/l7policies", "l7policy"),
        "{listener: {get_resource: front}, action: REDIRECT_TO_URL, position: 7, "
        "redirect_url: 'http://www.example.com/'}",
        "action: REDIRECT_TO_POOL, redirect_url: null, redirect_pool: {get_resource: pool}",
        "action: REDIRECT_TO_POOL, redirect_url: null, redirect_pool_id: $pool",
        around=LISTENER,
    ),
    plain(
        *("OS::Octavia::L7Rule", "load_balancer lbaas/l7policies/{l7}/rules"),
        "{l7policy: {get_resource: l7}, type: HEADER, key: X-Beta, compare_type: EQUAL_TO, value: 'yes'}",
        *["{type: PATH, key: null, compare_type: STARTS_WITH, value: /api, invert: true}"] * 2,
        {"rule": {"invert": False}},
        around=LISTENER + L7,
    ),
    dataclasses.replace(
        renamed(
            *("OS::Keystone::Domain", "identity domains", "domain", "{name: $$}"),
            *("description: ours", "description: ours, enabled: true", "PATCH"),
            admin=True,
        ),
        vanish=lambda cloud, ids: [
            step(cloud, ids) for step in (does("PATCH", "", {"domain": {"enabled": False}}), GONE)
        ],
    ),
    plain(
        *("OS::Keystone::Region", "identity regions", "{id: $$, description: first}"),
        "{description: second, parent_region: {get_resource: region}}",
        "{id: $$, description: second, parent_region_id: $region}",
        *({"region": {"description": "other"}}, "PATCH"),
        around=REGION,
        admin=True,
    ),
    renamed(
        *("OS::Keystone::Service", "identity services", "service", "{type: $$}"),
        *("enabled: false", "enabled: false", "PATCH"),
        admin=True,
    ),
    renamed(
        *("OS::Keystone::Endpoint", "identity endpoints", "endpoint"),
        "{name: $$, service: {get_resource: service}, interface: admin, url: 'http://127.0.0.1:9/a'}",
        "url: 'http://127.0.0.1:9/b', region: {get_resource: region}",
        *("url: 'http://127.0.0.1:9/b', region_id: $region", "PATCH"),
        around=SERVICE + REGION,
        admin=True,
    ),
    Case(
        *("OS::Nova::HostAggregate", "{name: $$, metadata: {a: one}}"),
        *(
            "{hosts: [testcloud], metadata: {b: 2}}",
            "{hosts: [testcloud], metadata: {a: null, b: '2'}}",
        ),
        does("POST", "compute os-aggregates/{it}/action", {"remove_host": {"host": "testcloud"}}),
        where="compute os-aggregates/{it}",
        admin=True,
    ),
    Case(
        "OS::Cinder::EncryptedVolumeType",
        "{volume_type: {get_resource: kind}, provider: luks, key_size: 512}",
        *["{key_size: 256, cipher: aes-cbc-essiv}"] * 2,
        does("DELETE", "block_storage types/{kind}/encryption/provider"),
        around="kind: {type: OS::Cinder::VolumeType, properties: {name: $$}}",
        where="block_storage types/{kind}/encryption",
        admin=True,
    ),
    quota("Nova", "compute os-quota-sets", "quota_set", "cores", "instances"),
    quota("Neutron", "network quotas", "quota", "port", "network"),
    quota("Cinder", "block_storage os-quota-sets", "quota_set", "gigabytes", "volumes"),
    quota("Octavia", "load_balancer lbaas/quotas", "quota", "healthmonitor", "listener"),
    alarm(
        "CompositeAlarm",
        f"{{composite_rule: {{operator: or, rules: [{THRESHOLD}, {THRESHOLD}]}}}}",
        f"{{composite_rule: {{operator: and, rules: [{THRESHOLD}, {THRESHOLD}]}}}}",
        "composite_rule: {and: [{threshold: 5}, {threshold: 5}]}",
    ),
    alarm(
        *(
            "PrometheusAlarm",
            "{query: 'sum(ceilometer_cpu)', comparison_operator: gt, threshold: 5}",
        ),
        becomes="prometheus_rule: {threshold: 7}",
    ),
    Case(
        "OS::Glance::WebImage",
        f"{{name: $$, location: '{SOME_URL}', disk_format: raw, container_format: bare, tags: [a], "
        "architecture: x86_64, extra_properties: {hw_a: a, hw_b: b}, visibility: shared, members: [a1]}",
        "{tags: [b], architecture: null, os_distro: debian, extra_properties: {hw_b: 3}, "
        "active: false, members: [b2]}",
        "{tags: [b], architecture: null, os_distro: debian, hw_a: null, hw_b: '3', status: deactivated}",
        _tamper_with_image,
        GONE,
        where="image images/{it}",
    ),
    in_barbican(
        "Secret",
        "{name: $$, payload: one}",
        "{secret_type: passphrase}",
        "{secret_type: passphrase}",
    ),
    in_barbican(
        "Order",
        "{name: $$_order, type: asymmetric, algorithm: rsa, bit_length: 1024}",
        *("{bit_length: 2048}", "{status: ACTIVE, meta: {bit_length: 2048}}"),
    ),
    container(
        *("Generic", "{secrets: [{name: one, ref: {get_resource: a}}]}"),
        *("{secrets: [{name: two, ref: {get_resource: b}}]}", {"two": "b"}),
    ),
    container(
        *("Certificate", "{name: $$, certificate_ref: {get_resource: a}}"),
        *("{private_key_ref: {get_resource: b}}", {"certificate": "a", "private_key": "b"}),
    ),
    container(
        *("RSA", "{public_key_ref: {get_resource: a}, private_key_ref: {get_resource: b}}"),
        *("{private_key_ref: {get_resource: c}}", {"public_key": "a", "private_key": "c"}),
    ),
    Case(
        "OS::Swift::Container",
        "{name: $$, X-Container-Read: '.referrer:*, .rlistings', X-Container-Meta: {a: 1, Web-Index: é}, "
        "X-Account-Meta: {owner: us}}",
        "{X-Container-Read: null, X-Container-Meta: {a: 2, b_c: d}}",
        "{x-container-read: null, x-container-meta-a: '2', x-container-meta-b-c: d, x-container-meta-web-index: null}",
        _tamper_with_container,
        GONE,
        where="object_store {it}",
    ),
]

"""Replacements at the limit of a quota or a subnet, and protection, on real services."""

import pytest

from stoker.engine.service.requests import Options
from stoker.hot.diagnostics import Invalid
from tests.hot.rig import blueprint
from tests.testcloud.project import admin

TEMPLATE = """
parameters:
  release: {type: string, default: one}
  order: {type: string, default: create_first}
resources:
  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: private
      cidr: 10.9.0.0/24
      enable_dhcp: false
      allocation_pools: [{start: 10.9.0.5, end: 10.9.0.5}]
  server:
    type: OS::Nova::Server
    replacement: {get_param: order}
    properties:
      image: tiny
      flavor: m1.tiny
      networks: [{network: private, subnet: {get_resource: subnet}}]
      user_data: {get_param: release}
  volume:
    type: OS::Cinder::Volume
    replacement: {get_param: order}
    properties: {size: 2, scheduler_hints: {release: {get_param: release}}}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: volume}}
"""


def warnings(engine, template, **parameters):
    bundle = blueprint(template, **parameters).bundle
    found = engine.requests.plan_update(engine.stack, bundle, Options())
    return "\n".join(each.message for each in found.reports if each.kind == "room")


def test_a_plan_warns_of_each_limit_and_delete_first_replaces_within_them(engine, cloud):
    engine.up(TEMPLATE)
    assert "quota" not in warnings(engine, TEMPLATE, release="two")
    ports = len(cloud.list("network ports"))
    admin().do("PUT", f"network quotas/{cloud.id}", {"quota": {"port": ports}})
    limits = {"instances": 1, "cores": 1}
    admin().do("PUT", f"compute os-quota-sets/{cloud.id}", {"quota_set": limits})
    admin().do("PUT", f"block_storage os-quota-sets/{cloud.id}", {"quota_set": {"gigabytes": 3}})
    said = warnings(engine, TEMPLATE, release="two")
    for what in ("servers in", "cores in", "ports in", "addresses in 10.9.0.0/24"):
        assert f"replace server: of {what}" in said
    assert "GB of volumes in the project's quota, the update needs 2 more, and 1 is free" in said
    assert not warnings(engine, TEMPLATE, release="two", order="delete_first")
    before = engine.instances()
    engine.up(TEMPLATE, release="two", order="delete_first")
    after = engine.instances()
    assert [name for name in after if after[name].id == before[name].id] == ["subnet"]
    engine.up(
        TEMPLATE.replace("{release: {get", "{other: {get"), release="two", order="delete_first"
    )
    assert engine.instance("volume").id != after["volume"].id  # though it was attached


def test_a_plan_warns_of_the_quota_of_load_balancers(engine, cloud):
    template = """
    resources:
      balancer: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet%s}}
    """
    engine.up(template % "")
    admin().do("PUT", f"load_balancer lbaas/quotas/{cloud.id}", {"quota": {"loadbalancer": 1}})
    assert "of load balancers in" in warnings(engine, template % ", vip_address: 10.0.0.77")


def test_a_protected_server_may_be_resized_but_not_rebuilt(engine, cloud):
    template = """
    resources:
      server:
        type: OS::Nova::Server
        protect: %s
        properties:
          image: tiny
          flavor: %s
          networks: [{network: private}]
          user_data_update_policy: REBUILD
          user_data: %s
    """
    engine.up(template % (True, "m1.tiny", "one"))
    with pytest.raises(Invalid, match="server is protected, and this would rebuild it"):
        engine.up(template % (True, "m1.tiny", "two"))
    engine.up(template % (True, "m1.small", "one"))
    engine.up(template % (False, "m1.small", "one"))


def test_a_server_is_not_replaced_if_its_delete_would_take_a_protected_volume(engine, cloud):
    template = """
    resources:
      data: {type: OS::Cinder::Volume, protect: %s, properties: {size: 1}}
      server:
        type: OS::Nova::Server
        properties:
          image: tiny
          flavor: m1.tiny
          networks: [{network: private}]
          user_data: %s
          block_device_mapping_v2:
            - {volume_id: {get_resource: data}, boot_index: -1, delete_on_termination: true}
    """
    engine.up(template % (True, "one"))
    with pytest.raises(Invalid, match="data is protected, and would be lost"):
        engine.up(template % (True, "two"))
    engine.up(template % (False, "one"))

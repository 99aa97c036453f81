"""A pool member is wanted again while it drains."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from stoker.providers.local.types.member import Membership
from stoker.providers.schemas.membership import MEMBER_OF
from tests.providers.local.rig import eventually, fetch
from tests.support import haproxy

TIER = """
heat_template_version: rocky
resources:
  lb: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: lb}, protocol: HTTP, protocol_port: 8181}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  public:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_attr: [lb, vip_port_id]}}
outputs:
  public: {value: {get_attr: [public, show]}}
  admin: {value: {get_attr: [lb, show, admin_socket]}}
"""


@pytest.fixture(autouse=True)
def _real_links(engine):
    engine.runtime.catalogs["local"]._classes[MEMBER_OF] = Membership
    yield
    engine.down()


def tier(way, joined):
    template, pool = yaml.safe_load(TIER), {"get_resource": "pool"}
    given = {"image": "i", "flavor": "f", "name": "web", "user_data_format": "RAW"}
    given["user_data"] = f"#!/bin/sh\n{haproxy.APP}"
    web, found = {"type": "OS::Nova::Server", "properties": given}, template["resources"]
    if way == "scaling":
        group = {"count": 1, "resource_def": web}
        web = {"type": "OS::Heat::ResourceGroup", "properties": group}
    if way == "list":
        listed = {"pool_id": pool, "protocol_port": 8080}
        listed["members"] = [{"get_resource": "web"}] if joined else []
        found["member"] = {"type": "OS::Neutron::LoadBalancer", "properties": listed}
    elif way == "plain" and joined:
        place = {"address": {"get_attr": ["web", "first_address"]}, "protocol_port": 8080}
        found["member"] = {"type": "OS::Octavia::PoolMember", "properties": place | {"pool": pool}}
    elif joined:
        web["relationships"] = [{"member_of": {"target": "pool", "port": 8080}}]
    found["web"] = web
    return template


@pytest.mark.parametrize("way", ["plain", "link", "list", "scaling"])
def test_a_member_that_is_added_again_while_it_drains_stays(engine, way):
    def members():
        return [(row["svname"], row["weight"]) for row in haproxy.members(outputs["admin"])]

    def have(joined):
        if way == "scaling":
            engine.scale("web", int(joined), then=None)
        else:
            engine.begin(tier(way, joined))

    outputs = engine.up(tier(way, joined=True))
    public, before = outputs["public"], members()
    url = f"http://{public['floating_ip_address']}:{public['forwarded_ports']['8181']}/"
    with ThreadPoolExecutor() as threads:
        try:
            eventually(lambda: fetch(url))
            threads.submit(fetch, f"{url}slow/60", 60)
            eventually(lambda: haproxy.members(outputs["admin"])[0]["scur"] == "1")
            have(joined=False)
            engine.until(lambda: "open requests" in str(engine.waits()))
            have(joined=True)
            engine.wait()
            engine.look()
            assert (members(), fetch(url)) == (before, "web")
        finally:
            haproxy.ask(
                outputs["admin"], "; ".join(map(_hang_up, haproxy.members(outputs["admin"])))
            )


def _hang_up(row):
    return f"shutdown sessions server {row['pxname']}/{row['svname']}"

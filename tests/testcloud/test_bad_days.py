"""What Glance, Keystone and Neutron refuse, or would let a stack destroy."""

import pytest

from tests.support.stack import Stack, template
from tests.testcloud.project import Project
from tests.testcloud.service_cases import ROUTED, SOME_URL


@pytest.mark.parametrize(
    ("location", "says"),
    [(f"{SOME_URL}/nothing", "could not download the image"), ("ftp://127.0.0.1/a", "Glance: ")],
)
def test_an_image_that_cannot_be_downloaded_fails_and_leaves_nothing(engine, cloud, location, says):
    properties = f"{{location: '{location}', disk_format: raw, container_format: bare}}"
    engine.up(
        f"resources: {{i: {{type: OS::Glance::WebImage, properties: {properties}}}}}", ends="FAILED"
    )
    assert says in engine.stack.reason


def test_a_route_belongs_to_one_set(stack):
    def routes(*hosts):
        listed = ", ".join(f"{{destination: 10.1.0.0/24, nexthop: 10.9.0.{n}}}" for n in hosts)
        return f"{{type: OS::Neutron::ExtraRouteSet, properties: {{router: {{get_resource: router}}, routes: [{listed}]}}}}\n"

    stack.up(template(f"{ROUTED}a: {routes(5)}"))
    stack.up(template(f"{ROUTED}a: {routes(5)}b: {routes(5, 6)}"), ends="FAILED")
    assert "by 10.9.0.5 exists already" in stack.show()["reason"]
    stack.up(template(f"{ROUTED}a: {routes(5)}"))
    assert stack.drift() == {}


def test_a_domain_and_a_quota_spare_what_others_have_put_there(server):
    cloud = Project("admin").add_to(server.folder / "clouds.yaml")
    stack, limits = Stack(server.native(), cloud.name, cloud.name), f"network quotas/{cloud.id}"
    stack.up(
        template(f"""
        domain: {{type: OS::Keystone::Domain}}
        quota: {{type: OS::Neutron::Quota, properties: {{project: {cloud.id}, port: 3}}}}
        """)
    )
    cloud.do("PUT", limits, {"quota": {"router": 2}})
    theirs = {"user": {"name": "theirs", "domain_id": stack.ids()["domain"]}}
    user = cloud.do("POST", "identity users", theirs)["id"]
    stack.send("DELETE")
    stack.wait("DELETE_FAILED")
    assert "it still has the user theirs" in stack.show()["reason"]
    cloud.do("DELETE", f"identity users/{user}")
    stack.down()
    assert cloud.get(limits).items() >= {("port", -1), ("router", 2)}

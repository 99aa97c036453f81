"""Implicit dependencies between a nested stack's inside and what is beside it."""

import pytest

from stoker.graph.builder.walk import Graph
from stoker.graph.model.stored import Nothing
from stoker.hot.scrubber import StackScrubber
from stoker.plugin.catalog import Catalog
from tests.graph.rig import ROOT, hot
from tests.hot.rig import blueprint
from tests.support.stack import resource

CATALOG = Catalog.installed("local")
NET, GIVEN = {"get_resource": "net"}, {"get_param": "net"}


def subnet(network, cidr="10.7.0.0/24"):
    return resource("OS::Neutron::Subnet", network=network, cidr=cidr)


def port(network):
    return resource("OS::Neutron::Port", network=network)


def taking_a_net(resources, parameter=None, **sections):
    return hot(resources, parameters={"net": parameter or {"type": "string"}}, **sections)


FILES = {
    "port.yaml": taking_a_net({"port": port(GIVEN)}),
    "deep.yaml": taking_a_net({"inner": resource("port.yaml", net=GIVEN)}),
    "subnet.yaml": taking_a_net({"subnet": subnet(GIVEN)}),
    "server.yaml": taking_a_net(
        {"server": resource("OS::Nova::Server", image="i", flavor="f", networks=GIVEN)},
        {"type": "json"},
    ),
    "strict.yaml": taking_a_net(
        {"port": port(GIVEN)},
        {"type": "string", "constraints": [{"allowed_pattern": "[0-9a-f-]+"}]},
    ),
    "never.yaml": taking_a_net(
        {"port": port(GIVEN) | {"condition": {"equals": [1, 2]}}},
    ),
    "net.yaml": hot(
        {"net": resource("OS::Neutron::Net")},
        outputs={"id": {"value": NET}, "OS::stack_id": {"value": NET}},
    ),
    "both.yaml": taking_a_net({"subnet": subnet(GIVEN), "port": port(GIVEN)}),
    "itself.yaml": taking_a_net({"again": resource("itself.yaml", net=GIVEN)}),
}


def needs(**resources):
    resources = {"net": resource("OS::Neutron::Net", name="blue")} | resources
    graph = Graph(blueprint(hot(resources), files=FILES), CATALOG, Nothing(), StackScrubber())
    root, problems = graph.open_root(ROOT)
    assert not problems
    return {name: {each.name for each in node.needs} for name, node in root.resources.items()}


def group(count, member):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=member)


@pytest.mark.parametrize(
    "user",
    [
        resource("port.yaml", net=NET),
        resource("port.yaml", net="blue"),
        resource("port.yaml", net={"get_attr": ["net", "name"]}),
        resource("deep.yaml", net=NET),
        resource("strict.yaml", net=NET),
        resource("server.yaml", net=[{"network": NET}]),
        group(2, port(NET)),
        group(0, resource("deep.yaml", net=NET)),
        group({"get_attr": ["net", "mtu"]}, port(NET)),
        resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=2, resource=port(NET)),
        resource(
            "OS::Heat::ResourceChain", resources=["port.yaml"], resource_properties={"net": NET}
        ),
        resource("OS::Heat::Stack", template={"get_file": "port.yaml"}, parameters={"net": NET}),
    ],
)
@pytest.mark.parametrize("provider", [subnet(NET), resource("subnet.yaml", net=NET)])
def test_what_holds_a_port_waits_for_what_holds_its_networks_subnet(user, provider):
    found = needs(user=user, provider=provider)
    assert "provider" in found["user"] and "user" not in found["provider"]


def test_a_plain_port_waits_for_a_nested_subnet():
    assert needs(user=port(NET), sub=resource("subnet.yaml", net=NET))["user"] == {"net", "sub"}


@pytest.mark.parametrize(
    "read", [NET, {"get_attr": ["net", "id"]}, {"get_attr": ["net", "resource.net"]}]
)
def test_a_network_is_known_through_a_nested_stacks_outputs(read):
    user, provider = resource("port.yaml", net=read), subnet({"get_attr": ["net", "id"]})
    assert "provider" in needs(net=resource("net.yaml"), user=user, provider=provider)["user"]


@pytest.mark.parametrize(
    "user",
    [
        resource("port.yaml", net="another"),
        resource("port.yaml", net={"get_resource": "other"}),
        resource("never.yaml", net=NET),
        resource("itself.yaml", net=NET),
    ],
)
def test_nothing_waits_for_a_subnet_that_it_does_not_use(user):
    found = needs(other=resource("OS::Neutron::Net"), user=user, provider=subnet(NET))
    assert "provider" not in found["user"]


def test_a_need_that_would_close_a_cycle_is_left_out():
    provider = subnet(NET) | {"depends_on": "user"}
    assert needs(user=resource("port.yaml", net=NET), provider=provider)["user"] == {"net"}
    found = needs(one=resource("both.yaml", net=NET), two=resource("both.yaml", net=NET))
    assert ("one" in found["two"]) != ("two" in found["one"])


def test_peers_wait_for_their_subnet_too():
    member = resource("port.yaml", net=NET) | {
        "metadata": {"peers": {"get_attr": ["user", "refs"]}}
    }
    assert "provider" in needs(user=group(3, member), provider=subnet(NET))["user"]

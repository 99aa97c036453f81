"""Renaming, moving, adopting and splitting, which must go the same way on every cloud."""

import json
import uuid

import yaml

from tests.support.stack import Stack, template

NETWORK = """
net: {type: OS::Neutron::Net}
subnet:
  type: OS::Neutron::Subnet
  properties: {network: {get_resource: net}, cidr: 10.77.0.0/24}
"""
SHOP = """
port:
  type: OS::Neutron::Port
  properties: {network: {get_resource: net}, fixed_ips: [{subnet: {get_resource: subnet}}]}
server:
  type: OS::Nova::Server
  properties: {image: tiny, flavor: m1.tiny, networks: [{port: {get_resource: port}}]}
db:
  type: OS::Cinder::Volume
  protect: true
  properties: {size: 1}
  relationships: [attached_to: server]
"""


def replaced(data, old, new):
    return json.loads(json.dumps(data).replace(json.dumps(old), json.dumps(new)))


def actions(stack, source, **more):
    body = {"template": source, "cloud": stack.cloud, **more}
    return {c["resource"]: c["action"] for c in stack.send("POST", "/plan", **body)["changes"]}


def real_ids(stack):
    return {each["id"] for each in stack.show()["resources"] if "::" in each["type"]}


def rename_move_and_split(stoker, shop: Stack):
    """It leaves nothing behind. The server is killed once, with a move under way."""
    network, resources = yaml.safe_load(NETWORK), yaml.safe_load(SHOP)
    shop.up(template(network | resources))
    ids, things = shop.ids(), real_ids(shop)

    resources["database"] = resources.pop("db")
    renamed = template(network | resources, moved=[{"from": "db", "to": "database"}])
    assert actions(shop, renamed) == {"database": "move", "database-attached_to-server": "move"}
    shop.begin(renamed)
    stoker.kill()
    stoker.serve()
    shop.wait()
    assert real_ids(shop) == things and shop.drift() == {}

    given = {name: {"get_resource": name} for name in network}
    inner = resources
    for name in network:
        inner = replaced(inner, {"get_resource": name}, {"get_param": name})
    files = {"tier.yaml": template(inner, parameters={name: {"type": "string"} for name in given})}
    moved = [{"from": name, "to": f"tier.{name}"} for name in resources]
    nested = template(network | {"tier": {"type": "tier.yaml", "properties": given}}, moved=moved)
    assert set(actions(shop, nested, files=files).values()) == {"move"}
    shop.up(nested, files=files)
    assert real_ids(shop) == things and shop.drift() == {}
    shop.send("POST", "/revert", revision=2)
    shop.wait()
    assert real_ids(shop) == things and actions(shop, renamed) == {}

    shop.up(
        template({k: v | {"deletion_policy": "Retain"} for k, v in network.items()} | resources)
    )
    outputs = {name: {"value": value} for name, value in given.items()}
    adopting = template({k: v | {"adopt": ids[k]} for k, v in network.items()}, outputs=outputs)
    shared = Stack(shop.http, shop.cloud)
    assert actions(shared, adopting) == {"net": "adopt", "subnet": "adopt"}
    assert shared.up(adopting) == {name: ids[name] for name in network}
    for name in network:
        read = {"get_attr": ["shared", "outputs", name]}
        resources = replaced(resources, {"get_resource": name}, read)
    resources["shared"] = {"type": "Stoker::StackOutputs", "properties": {"stack": shared.name}}
    assert actions(shop, template(resources)) == {
        "shared": "create",
        "net": "retain",
        "subnet": "retain",
    }
    shop.up(template(resources))
    assert shop.show()["reads"] == [shared.name] and shared.show()["read_by"] == [shop.name]
    assert shop.ids()["server"] == ids["server"] and shop.drift() == shared.drift() == {}
    assert shop.name in shop.http.delete(shared.id).json()["error"]["message"]

    own = [name for name in resources if name != "shared"]
    shop.up(template(resources | {n: resources[n] | {"deletion_policy": "Retain"} for n in own}))
    resources["database"]["protect"], ids, heir = False, shop.ids(), Stack(shop.http, shop.cloud)
    inherited = template(resources | {name: resources[name] | {"adopt": ids[name]} for name in own})
    heir.up(inherited)
    shop.down()
    assert heir.drift() == {} and heir.ids()["database"] == ids["database"]
    assert heir.send("GET", "/resources/database")["attributes"]["status"] == "in-use"
    heir.down()
    _adopt_what_is_abandoned(shared, adopting)


def _adopt_what_is_abandoned(former: Stack, adopting):
    """Nobody knows its properties now, so the cloud must tell that one would be replaced."""
    former.http.delete(former.id, params={"abandon": "true"}).raise_for_status()
    former.wait()
    stack = Stack(former.http, former.cloud)

    def refusal(old, new):
        body = {"template": replaced(adopting, old, new), "cloud": stack.cloud}
        return stack.http.post(f"{stack.name}/plan", json=body).json()["error"]["message"]

    assert 'its cidr is "10.77.0.0/24", not "10.8.0.0/24"' in refusal("10.77.0.0/24", "10.8.0.0/24")
    net = adopting["resources"]["net"]
    assert "there is no OS::Neutron::Net with this id" in refusal(net["adopt"], str(uuid.uuid4()))
    net["properties"] = {"name": "adopted"}
    assert [cause["after"] for cause in stack.plan(adopting)["net"]["causes"]] == ["adopted"]
    stack.up(adopting)
    assert stack.send("GET", "/resources/net")["attributes"]["name"] == "adopted"
    assert stack.drift() == {}
    stack.down()

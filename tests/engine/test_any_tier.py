"""However a tier is written and whatever happens to it, its pool and its hooks know its members."""

import os
import random
import re

import pytest

from stoker.hot.registry import HOOKS

VERSION = {"heat_template_version": "2021-04-16"}
RUNS = int(os.environ.get("STOKER_TEST_RUNS", "40"))
SETTINGS = {name: {"get_param": name} for name in ("fixed", "size")}
PARAMETERS = {name: {"type": "string", "default": "0"} for name in SETTINGS}
WAYS = ["member_of", "member", "component", "list", "list through a value"]


def tier(dice):
    """The template and its files, and whether the pool can follow the group batch by batch."""
    way, shape = dice.choice(WAYS), dice.choice(["plain", "inside", "address", "id"])
    server = {"type": "Server", "properties": SETTINGS | {"label": "web"}}
    outputs = {
        "address": {"address": {"value": {"get_attr": ["server", "address"]}}},
        "id": {"OS::stack_id": {"value": {"get_resource": "server"}}},
    }.get(shape, {})
    nested = {"parameters": PARAMETERS, "resources": {"server": server}, "outputs": outputs}
    member = server if shape == "plain" else {"type": "member.yaml", "properties": SETTINGS}
    rolling = {"max_batch_size": dice.randint(1, 2), "min_in_service": 2}
    sizes = {"min_size": 2, "max_size": 9, "rolling_updates": rolling}
    web = {"type": "OS::Heat::AutoScalingGroup", "properties": sizes | {"resource": member}}
    resources, refs = {"web": web, "pool": {"type": "Pool"}}, {"get_attr": ["web", "refs"]}
    if way == "member_of":
        web["relationships"] = [{"member_of": "pool"}]
    elif way == "member":
        resources["pool"]["relationships"] = [{"member": "web"}]
    elif way == "component":
        resources["config"] = {"type": "OS::Heat::SoftwareConfig"}
        resources["app"] = {
            "type": "Stoker::Component",
            "properties": {"config": {"get_resource": "config"}, "actions": ["CREATE", "DELETE"]},
            "relationships": [{"hosted_on": "web"}, {"member_of": "pool"}],
        }
    else:
        if way != "list":
            resources["value"] = {"type": "OS::Heat::Value", "properties": {"value": refs}}
            refs = {"get_attr": ["value", "value"]}
        listed = {"pool_id": {"get_resource": "pool"}, "protocol_port": 80, "members": refs}
        resources["list"] = {"type": "OS::Neutron::LoadBalancer", "properties": listed}
    template = {"parameters": PARAMETERS, "resources": resources}
    template["convergence"] = {"drift": "repair", "grace": 0}
    return VERSION | template, {"member.yaml": VERSION | nested}, way != WAYS[-1]


def listed(calls):
    """The members, as a receiver of two hooks knows them."""
    members = set()
    for call in {call["id"]: call for call in calls}.values():
        if call["hook"] in ("post-create", "pre-delete"):
            change = members.add if call["hook"] == "post-create" else members.discard
            change(call["physical_id"])
    return members


@pytest.mark.parametrize("seed", range(RUNS))
def test_the_pool_holds_exactly_the_servers(engine, world, agent, receiver, monkeypatch, seed):
    monkeypatch.setattr("stoker.engine.reconcile.observer._REPAIRS_BEFORE_BACK_OFF", 99)
    dice = random.Random(seed)
    template, files, follows = tier(dice)
    hook = {"events": list(HOOKS), "scope": "members", "url": receiver.url}
    template["resources"]["web"]["hooks"] = [hook] * (seed % 2)
    settings = dict.fromkeys(SETTINGS, "0")
    engine.up(template, files=files)

    def settle():
        engine.wait()
        engine.becomes()
        assert world.serving() == sorted(thing["id"] for thing in world.labelled("web"))
        assert len(world.pool) == len(world.serving()) == len(engine.members("web"))
        members = [i for path, i in engine.instances().items() if re.fullmatch(r"web\.\w+", path)]
        assert listed(receiver.calls) == {each.physical_id for each in members * (seed % 2)}

    for number in range(1, 7):
        event = dice.choice(["fixed", "size", "scale", "scale", "break", "restart"])
        if event in settings:
            if calm := dice.random() < 0.5:
                settle()
                world.sizes.clear()
            settings[event] = str(number)
            engine.begin(template, files=files, **settings)
            if calm:
                settle()
                assert min(world.sizes) >= 2 or (event == "size" and not follows)
        elif event == "scale":
            engine.scale("web", dice.randint(2, 5), then=None)
        elif event == "break":
            settle()
            dice.choice(world.labelled("web"))["error"] = "broken"
            engine.requests.observe(engine.stack)
        else:
            engine.restart()
    settle()
    assert engine.plan(template, files=files, **settings) == {}
    engine.down()
    assert not world.things and not world.pool and not listed(receiver.calls)

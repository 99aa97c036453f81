"""Whatever happens on the way, a stack ends as a fresh create of its last template would."""

import contextlib
import copy
import json
import os
import random
import re

import pytest

from stoker.engine.runtime.errors import Refused
from stoker.hot.values import reveal
from stoker.store.records import Root
from tests.support.engine import Engine

VERSION = {"heat_template_version": "2021-04-16"}
POLICY = "OS::Heat::ScalingPolicy"
RUNS = int(os.environ.get("STOKER_TEST_RUNS", "40"))
MEMBER = VERSION | {
    "parameters": {name: {"type": "json", "default": []} for name in ("given", "peers")},
    "resources": {
        "host": {"type": "Thing", "properties": {"fixed": {"get_param": ["given", 0]}}},
        "software": {
            "type": "Software",
            "properties": {
                "fixed": {"get_resource": "host"},
                "value": [{"get_param": "given"}, {"get_param": "peers"}],
            },
        },
    },
    "outputs": {"address": {"value": {"get_attr": ["host", "address"]}}},
}


class Design:
    """A random stack, of which each resource reads only earlier ones."""

    def __init__(self, dice):
        self.dice, self.files = dice, {"member.yaml": MEMBER}
        self.resources = self.some_resources(depth=0)

    def some_resources(self, depth):
        resources = {}
        for number in range(self.dice.randint(2, 5 - depth)):
            resources[f"r{number}"] = self.resource(f"r{number}", list(resources), depth)
        return resources

    def resource(self, name, earlier, depth):
        """Its definition, and what others read of it."""
        dice = self.dice
        read = [{"READ": other} for other in dice.sample(earlier, min(len(earlier), 2))]
        given = [dice.randrange(2), *read, *([{"get_param": "given"}] if depth else [])]
        given = dice.sample(given, len(given))
        kind = dice.choice(["thing", "value", "group", "group", "nested"][: 5 if depth < 2 else 3])
        if kind == "thing":
            properties = {"fixed": given[0], "value": given[1:]}
            return {"type": "Thing", "properties": properties}, [
                name,
                dice.choice(["address", "value"]),
            ]
        if kind == "value":
            return {"type": "OS::Heat::Value", "properties": {"value": given}}, [name, "value"]
        if kind == "nested":
            file = f"nested{len(self.files)}.yaml"
            self.files[file] = None
            self.files[file] = written(self.some_resources(depth + 1))
            return {"type": file, "properties": {"given": given}}, [name, "all"]
        scaling, size = dice.random() < 0.5, dice.randint(0, 3)
        addresses = [name, "outputs_list", "address"] if scaling else [name, "address"]
        peers = {"get_attr": addresses} if dice.random() < 0.5 else []
        member = {"type": "member.yaml", "properties": {"given": given, "peers": peers}}
        rolling = {"max_batch_size": dice.randint(1, 2), "min_in_service": dice.randint(0, 3)}
        policy = dice.choice([{}, {"rolling_update": rolling}, {"batch_create": {}}])
        if scaling:
            properties = {
                "min_size": 0,
                "max_size": 9,
                "desired_capacity": size,
                "resource": member,
            }
        else:
            properties = {"count": size, "resource_def": member}
        kind = "OS::Heat::AutoScalingGroup" if scaling else "OS::Heat::ResourceGroup"
        return {"type": kind, "properties": properties, "update_policy": policy}, addresses

    def change(self):
        names = list(self.resources)
        index = self.dice.randrange(len(names) + 1)
        if index == len(names) - 1 and len(names) > 2:
            self.resources.popitem()
        else:
            self.resources[f"r{index}"] = self.resource(f"r{index}", names[:index], 0)

    def groups(self):
        return [name for name, (each, _) in self.resources.items() if "update_policy" in each]

    def autoscaled(self):
        """Each AutoScalingGroup's size as written."""
        given = {name: each["properties"] for name, (each, _) in self.resources.items()}
        return {name: p["desired_capacity"] for name, p in given.items() if "desired_capacity" in p}

    def template(self, sizes=()):
        resources = copy.deepcopy(self.resources)
        for name, size in dict(sizes).items():
            properties = resources[name][0]["properties"]
            properties["count" if "count" in properties else "desired_capacity"] = size
        settings = {"drift": "repair", "replace": True, "grace": 0, "max_unhealthy": "100%"}
        template = written(resources) | {"convergence": settings}
        for name in self.autoscaled():
            step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
            step["auto_scaling_group_id"] = {"get_resource": name}
            template["resources"][f"grow_{name}"] = {"type": POLICY, "properties": step}
        return template


def written(resources):
    reads = {name: {"get_attr": read} for name, (_, read) in resources.items()}
    text = json.dumps({name: definition for name, (definition, _) in resources.items()})
    text = re.sub(r'\{"READ": "(\w+)"\}', lambda found: json.dumps(reads[found[1]]), text)
    return VERSION | {
        "parameters": {"given": {"type": "json", "default": []}},
        "resources": json.loads(text),
        "outputs": {"all": {"value": list(reads.values())}},
    }


def picture(engine):
    """Every real thing and output, with each id replaced by its resource's place."""
    state, places = engine.state, {}

    def visit(stack_id, path):
        stack = state.stacks[stack_id]
        assert set(state.members(stack_id)) == set(stack.declared), path
        assert stack.status == "COMPLETE", path
        for index, name in enumerate(stack.declared):
            (instance,) = state.members(stack_id)[name]
            assert instance.status == "COMPLETE", (path, name)
            place = f"{path}/{name if stack.template_name else index}"
            if instance.inner_id:
                visit(instance.inner_id, place)
            elif instance.implementation not in ("OS::Heat::Value", POLICY):
                places[instance.physical_id] = place

    visit(engine.id, "")
    assert set(places) == set(engine.world.things), "something is lost or leaked"
    things = {places[id]: [t["fixed"], t["value"]] for id, t in engine.world.things.items()}
    text = json.dumps([things, engine.outputs], sort_keys=True)
    return json.loads(re.sub(r"thing-\d+", lambda found: places.get(found[0], "stale"), text))


def live_through(engine, dice, design):
    """Returns the sizes that groups were given since the last update."""
    sizes = {}
    engine.up(design.template(), files=design.files)
    for _ in range(8):
        event = dice.choice(["update", "scale", "scale", "scale", "drift", "drift", "restart"])
        if event == "update":
            design.change()
            engine.begin(design.template(), files=design.files)
            sizes.clear()
        elif event == "scale" and design.groups():
            name, size = dice.choice(design.groups()), dice.randint(0, 4)
            with contextlib.suppress(KeyError, Refused):  # an update has yet to make it
                engine.scale(name, size, then=None)
                sizes[name] = size
        elif event == "drift":
            engine.wait()
            engine.becomes()
            harm(engine.world, dice)
            engine.requests.observe(engine.stack)
        elif event == "restart":
            engine.restart()
        if dice.random() < 0.4:
            engine.wait()
            engine.becomes()
        elif engine.stack.status == "COMPLETE":  # alarms, while background work may be going on
            for name, size in design.autoscaled().items():
                engine.signal(f"grow_{name}")
                sizes[name] = min(9, sizes.get(name, size) + 1)
    return sizes


def harm(world, dice):
    for thing in dice.sample(list(world.things.values()), min(2, len(world.things))):
        match dice.choice(["gone", "error", "value"]):
            case "gone":
                del world.things[thing["id"]]
            case "error":
                thing["error"] = "broken"
            case "value" if thing["value"] is not None:
                thing["value"] = "tampered"


@pytest.mark.parametrize("seed", range(RUNS))
def test_any_history_ends_as_a_fresh_create_would(engine, tmp_path_factory, monkeypatch, seed):
    monkeypatch.setattr("stoker.engine.reconcile.observer._REPAIRS_BEFORE_BACK_OFF", 99)
    dice = random.Random(seed)
    design = Design(dice)
    sizes = live_through(engine, dice, design)
    engine.wait()
    engine.becomes()
    engine.look()

    fresh = Engine(tmp_path_factory.mktemp("fresh"))
    try:
        fresh.up(design.template(sizes), files=design.files)
        assert picture(engine) == picture(fresh)
    finally:
        fresh.stop()

    def everything():
        state = engine.state
        records = {**state.instances, **state.stacks}
        fields = {(id, k): v for id, each in records.items() for k, v in reveal(vars(each)).items()}
        return {*map(repr, fields.items())}, engine.events(), list(engine.world.writes)

    before = everything()
    engine.stop()
    with engine.database.writing(None) as tx:  # so that the next pass walks the whole graph
        root = tx.get(Root, engine.id)
        root.health = "converging"
        tx.update([root])
    engine.start()
    engine.look()
    after = everything()
    assert after[1].pop() == ("s", "CHECK_COMPLETE", "Health is converged")
    assert (sorted(after[0] ^ before[0]), *after[1:]) == ([], *before[1:])
    engine.down()
    assert not engine.world.things

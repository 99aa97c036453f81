"""Random histories of moves, changes, failures and reverts."""

import copy
import itertools
import json
import os
import random

import pytest

from stoker.engine.service.requests import Options

VERSION = {"heat_template_version": "2021-04-16"}
RUNS = int(os.environ.get("STOKER_TEST_RUNS", "5"))
KINDS = ("Disk", "Server", "linked", "scaling")


class Design:
    """Things, each at a path of nested templates and groups of one. Each reads the one pool,
    whose id the templates hand down."""

    def __init__(self, dice):
        self.dice, self.serial, self.moved = dice, 0, []
        self.things = {}
        """Each with its `path`, `kind` and `value`, by its label."""
        for _ in range(dice.randint(3, 5)):
            self.add()

    def name(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def holders(self):
        """The paths of the nested templates. That of a group's member ends with 0."""
        paths = (each["path"] for each in self.things.values())
        inner = {path[:end] for path in paths for end in range(len(path))}
        return sorted({(), *(path for path in inner if not (path and path[-1].startswith("g")))})

    def somewhere(self):
        holder = self.dice.choice(self.holders())
        deeper = [(), (), (self.name("t"),), (self.name("g"), "0")]
        return holder + self.dice.choice(deeper[: 4 if len(holder) < 3 else 1])

    def add(self):
        path = (*self.somewhere(), self.name("r"))
        self.things[self.name("label")] = {
            "path": path,
            "kind": self.dice.choice(KINDS),
            "value": 0,
        }

    def move(self):
        """One thing, or a nested template or a group with all that is in it."""
        path = self.dice.choice(list(self.things.values()))["path"]
        old = path[: self.dice.choice([n + 1 for n, name in enumerate(path) if name != "0"])]
        while (new := (*self.somewhere(), self.name(old[-1][0])))[: len(old)] == old:
            pass
        for each in self.things.values():
            if each["path"][: len(old)] == old:
                each["path"] = new + each["path"][len(old) :]
        self.moved.append({"from": ".".join(old), "to": ".".join(new)})

    def change(self):
        label = self.dice.choice(list(self.things))
        match self.dice.choice(["add", "remove", "value"]):
            case "remove" if len(self.things) > 2:
                del self.things[label]
            case "value":
                self.things[label]["value"] += 1
            case _:
                self.add()

    def files(self, fails=False):
        """The root template, and the others."""
        files, numbers = {}, itertools.count()

        def written(at):
            resources = {}
            for label, each in self.things.items():
                if each["path"][: len(at)] != at:
                    continue
                name, *rest = each["path"][len(at) :]
                if not rest:
                    resources[name] = definition(label, each)
                elif name not in resources:
                    inside = (*at, name, "0") if name.startswith("g") else (*at, name)
                    file = f"nested{next(numbers)}.yaml"
                    files[file] = written(inside)
                    resources[name] = {"type": file, "properties": {"pool": {"get_param": "pool"}}}
                    if name.startswith("g"):
                        member = {"resource_def": resources[name]}
                        resources[name] = {"type": "OS::Heat::ResourceGroup", "properties": member}
            return VERSION | {"parameters": {"pool": {"type": "string"}}, "resources": resources}

        text = json.dumps(written(())["resources"]).replace('"get_param"', '"get_resource"')
        resources = json.loads(text) | {"pool": {"type": "Pool"}}
        if fails:
            resources["bad"] = {"type": "Thing", "properties": {"fail": "no"}}
        return VERSION | {"resources": resources, "moved": self.moved}, files


def definition(label, thing):
    kind = thing["kind"] if thing["kind"] in ("Disk", "Server") else "Server"
    values = {"label": label, "value": thing["value"], "fixed": {"get_param": "pool"}}
    written = {"type": kind, "properties": values}
    if thing["kind"] == "scaling":
        sizes = {"min_size": 2, "max_size": 2}
        written = {
            "type": "OS::Heat::AutoScalingGroup",
            "properties": sizes | {"resource": written},
        }
    linked = {"relationships": [{"member_of": {"target": {"get_param": "pool"}}}]}
    return written | (linked if thing["kind"] in ("linked", "scaling") else {})


def real(world):
    """The ids of each label's things, and of their links."""
    found = {}
    for thing in list(world.things.values()):
        links = (key for key, link in list(world.pool.items()) if link["host"] == thing["id"])
        found.setdefault(thing["label"], set()).update([thing["id"], *links])
    return found


@pytest.mark.parametrize("seed", range(RUNS))
def test_no_move_makes_or_deletes_anything_and_a_revert_leaves_nothing_to_do(engine, world, seed):
    dice = random.Random(seed)
    design, revisions, story = Design(dice), [], []

    def begin(fails=False, **options):
        template, files = design.files(fails)
        revisions.append(None if fails else copy.deepcopy(vars(design) | {"dice": None}))
        engine.begin(template, files=files, options=Options(**options))
        if dice.random() < 0.2:
            engine.restart()

    def go_back_to(saved):
        vars(design).update(copy.deepcopy(saved) | {"dice": dice, "serial": design.serial})

    begin()
    engine.wait()
    for _ in range(6):
        event = dice.choice(["move", "move", "change", "revert", "revert", "rollback", "failure"])
        before, good = real(world), next(filter(None, reversed(revisions)))
        world.take_writes()
        design.moved = []
        if event == "revert":
            number = dice.choice([n for n, saved in enumerate(revisions, 1) if saved])
            engine.revert(number)
            go_back_to(revisions[number - 1])
            revisions.append(revisions[number - 1])
        else:
            design.change() if event == "change" else design.move()
            begin(event in ("rollback", "failure"), rollback=event == "rollback")
            engine.until(lambda: engine.status.endswith("COMPLETE") or engine.health == "failing")
            if event == "failure":
                engine.revert()
                revisions.append(good)
            if event in ("rollback", "failure"):
                engine.until(lambda: engine.status.endswith("COMPLETE"))
                go_back_to(good)
        story.append((event, design.moved))
        assert engine.status.endswith("COMPLETE"), (story, engine.stack.reason)
        if event in ("move", "rollback", "failure"):
            assert [write for write in world.writes if write[1] != "bad"] == [], story
        after = real(world)
        assert after.keys() == {"pool", *design.things}, story
        assert all(after[label] == before[label] for label in after.keys() & before), story
        template, files = design.files()
        assert engine.plan(template, files=files) == {}, story
    engine.down()
    assert not world.things and not world.pool

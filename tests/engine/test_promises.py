"""An update that comes with a plan's digest destroys or interrupts only what that plan showed."""

import collections
import contextlib
import dataclasses
import os
import random

import pytest

from stoker.engine.reconcile.inbox import MARK
from stoker.engine.runtime.errors import Refused, Stale
from stoker.engine.service.requests import Options
from stoker.graph.planner.steps import Repair
from stoker.plugin import Change
from stoker.store import scheduling
from tests.hot.rig import blueprint
from tests.support.engine import Engine

RUNS = int(os.environ.get("STOKER_TEST_RUNS", "8"))
POLICY = "OS::Heat::ScalingPolicy"
TIER = """
    parameters:
      release: {type: number, default: 1}
      password: {type: string, hidden: true, default: first-secret}
      note: {type: string, default: ""}
    resources:
      gate: {type: Thing, properties: {value: [{get_param: note}, {get_param: password}]}}
      source: {type: Thing, depends_on: gate, convergence: {drift: report}}
      db: {type: Thing, depends_on: gate, properties: {fixed: {get_attr: [source, value]}}}
      web:
        type: OS::Heat::AutoScalingGroup
        properties:
          min_size: 2
          max_size: 9
          DESIRED
          resource: {type: Thing, properties: {fixed: {get_param: release}}}
      config: {type: Software, properties: {fixed: {get_attr: [web, refs]}}}
    outputs:
      release: {value: {get_param: release}}
      db: {value: {get_resource: db}}
"""
BUSY, SIZED = TIER.replace("DESIRED", ""), TIER.replace("DESIRED", "desired_capacity: 2")


def plan(engine, *sources, options=Options(), **more):  # noqa: B008
    """The plan, and the options that apply it."""
    found = engine.requests.plan_update(engine.stack, blueprint(*sources, **more).bundle, options)
    return found, dataclasses.replace(options, plan_digest=found.digest)


def stale(engine, message, *sources, **more):
    before = engine.stack.updated_at
    with pytest.raises(Stale, match=message):
        engine.begin(*sources, **more)
    assert engine.stack.updated_at == before


def crash_and_learn(engine, path, value):
    """The engine starts again with a new value stored, as from a poll that was on its way."""
    engine.stop()
    instance = engine.instance(path)
    instance.attributes = instance.attributes | {"value": value}
    with engine.database.writing(engine.id) as tx:
        tx.update([instance])
    engine.start()


def test_a_digest_is_for_one_request_to_one_state_of_one_stack(engine, tmp_path_factory):
    engine.up(BUSY)
    found, promised = plan(engine, BUSY, release=2, password="second-secret")
    assert [(o.name, o.before, o.after) for o in found.outputs] == [("release", 1, 2)]
    same = {"release": 2, "password": "second-secret"}
    stale(engine, "in the parameters", BUSY, options=promised, release=2, password="third")
    stale(engine, "in the template", SIZED, options=promised, **same)
    stale(
        engine, "in the environment", BUSY, "parameter_defaults: {a: 1}", options=promised, **same
    )
    repairing = dataclasses.replace(promised, repair=Repair.ALL)
    stale(engine, "in the options", BUSY, options=repairing, **same)
    for forged in ("", "é", found.digest[:-1], found.digest.replace(".", ".A", 1)):
        stale(engine, "not that of a plan", BUSY, options=Options(plan_digest=forged), **same)
    other = Engine(tmp_path_factory.mktemp("other"))
    with pytest.raises(Stale, match="not that of a plan"):  # it has another key
        other.begin(BUSY, options=promised, **same)
    other.stop()
    engine.act("CHECK")
    engine.restart()
    engine.up(BUSY, "parameters: {password: second-secret}", options=promised, release=2)
    stale(engine, "changed since", BUSY, options=promised, **same)
    _, promised = plan(engine, BUSY, **same)
    engine.down()
    stale(engine, "deleted since", BUSY, options=promised, **same)


def test_a_plan_is_refused_once_a_signal_a_value_or_drift_would_make_it_destroy_more(engine, world):
    engine.up(SIZED)
    _, promised = plan(engine, SIZED, note="a")
    engine.scale("web", 3)
    stale(
        engine, r"delete web\.m1: web goes from 3 members to 2", SIZED, options=promised, note="a"
    )

    _, promised = plan(engine, SIZED, note="a")
    world.one("m3")["error"] = "broken"  # so that it is the one to go
    engine.look("drifted")
    stale(engine, r"delete web\.m3", SIZED, options=promised, note="a")

    _, promised = plan(engine, SIZED, note="a")
    world.one("source")["value"] = "new"
    engine.look("held")
    stale(engine, "replace db: fixed changed", SIZED, options=promised, note="a")
    assert {label for method, label in world.take_writes() if method == "delete"} == {"config"}
    engine.up(SIZED, options=plan(engine, SIZED, note="a")[1], note="a")
    assert engine.members("web") == ["m1", "m2"] and world.one("db")["fixed"] == "new"


def test_repairing_the_only_member_does_not_cover_one_that_joins_later(engine, world):
    template = BUSY.replace("min_size: 2", "min_size: 1")
    engine.up(template)
    del world.things[world.one("m1")["id"]]
    _, promised = plan(engine, template, options=Options(repair=Repair.ALL))
    engine.scale("web", 2, then="drifted")
    engine.requests.tell(engine.instance("web.m2"), MARK, {"unhealthy": True, "reason": "slow"})
    stale(engine, r"replace web\.m2", template, options=promised)


def test_a_busy_group_does_not_make_a_plan_stale(engine, world):
    engine.up(BUSY)
    _, promised = plan(engine, BUSY, release=2)
    engine.scale("web", 4)
    world.faults["delete", "m1"] = "wait"
    engine.scale("web", 3, then=None)
    world.faults["create", "m3"] = "wait"
    engine.begin(BUSY, options=promised, release=2)
    del world.faults["delete", "m1"]
    engine.scale("web", 2, then=None)
    del world.faults["create", "m3"]
    engine.wait()
    assert [world.one(name)["fixed"] for name in engine.members("web")] == [2, 2]

    _, promised = plan(engine, BUSY, release=2, note="a")
    world.faults["update", "gate"] = "wait"
    engine.begin(BUSY, options=promised, release=2, note="a")
    engine.scale("web", 5, then=None)  # which replaces the config, as it would with no update
    engine.until(lambda: any(len(each["fixed"]) == 5 for each in world.labelled("config")))
    world.faults.clear()
    engine.wait()


@pytest.mark.parametrize("rollback", [False, True])
def test_a_step_that_was_not_shown_fails_the_operation_even_after_a_crash(engine, world, rollback):
    engine.up(BUSY)
    kept = world.one("db")
    _, promised = plan(engine, BUSY, note="a", options=Options(rollback=rollback))
    world.faults["update", "gate"] = "wait"
    engine.begin(BUSY, options=promised, note="a")
    crash_and_learn(engine, "source", "new")
    world.faults.clear()
    engine.until(lambda: any("plan did not show" in each[2] for each in engine.events("db")))
    engine.until(lambda: engine.status == ("ROLLBACK_COMPLETE" if rollback else "UPDATE_FAILED"))
    assert rollback or world.one("db") is kept


def test_a_group_whose_size_is_not_known_yet_is_shown_as_losing_any_member(engine):
    template = """
        parameters: {n: {type: number}}
        resources:
          size: {type: Thing, properties: {value: {get_param: n}}}
          group:
            type: OS::Heat::ResourceGroup
            properties: {count: {get_attr: [size, value]}, resource_def: {type: Thing}}
    """
    engine.up(template, n=3)
    found, promised = plan(engine, template, n=1)
    assert "any may be deleted" in next(each.reason for each in found.changes if each.is_scope)
    engine.up(template, options=promised, n=1)
    assert engine.members("group") == ["0"]


class Design:
    """Things and groups that a release, or a value from outside, may replace, resize or rebuild."""

    def __init__(self, dice):
        self.dice = dice
        self.resources = {f"r{number}": self.resource() for number in range(dice.randint(3, 5))}

    def properties(self):
        values = [0, {"get_param": "release"}, {"get_attr": ["source", "value"]}]
        return {
            name: self.dice.choices(values, [3, 1, 1])[0] for name in ("fixed", "size", "value")
        }

    def resource(self):
        dice, member = self.dice, {"type": "Thing", "properties": self.properties()}
        if dice.random() < 0.3:
            member["type"] = "nested.yaml"
        keys = {"replacement": dice.choice(["create_first", "delete_first"]), "depends_on": "gate"}
        kind = dice.choice(["lone", "scaling", "counted"])
        if kind == "lone":
            return member | keys
        rolling = {"rolling_update": {"max_batch_size": 2, "min_in_service": dice.randint(0, 2)}}
        keys["update_policy"] = dice.choice([{}, rolling])
        if kind == "counted":
            count = dice.choice([1, 3, {"get_attr": ["count", "value"]}])
            properties = {"count": count, "resource_def": member}
            return {"type": "OS::Heat::ResourceGroup", "properties": properties} | keys
        sizes = {"min_size": 1, "max_size": 6, "desired_capacity": dice.choice([None, None, 2])}
        properties = sizes | {"resource": member}
        return {"type": "OS::Heat::AutoScalingGroup", "properties": properties} | keys

    def change(self):
        name = self.dice.choice(list(self.resources))
        if self.dice.random() < 0.3 and len(self.resources) > 2:
            del self.resources[name]
        elif self.dice.random() < 0.5:
            self.resources[name] = self.resource()

    def sources(self, release):
        given = {name: {"get_param": name} for name in ("fixed", "size", "value")}
        version = {"heat_template_version": "2021-04-16"}
        nested = {
            "parameters": {name: {"type": "number", "default": 0} for name in given},
            "resources": {"host": {"type": "Thing", "properties": given}},
        }
        resources = self.resources | {
            "gate": {"type": "Thing", "properties": {"value": {"get_param": "release"}}},
            **{name: {"type": "Disk", "depends_on": "gate"} for name in ("source", "count")},
        }
        for name in (name for name, each in self.resources.items() if "update_policy" in each):
            for word, step in (("grow", 1), ("shrink", -1)):
                policy = {"adjustment_type": "change_in_capacity", "scaling_adjustment": step}
                policy["auto_scaling_group_id"] = {"get_resource": name}
                resources[f"{word}-{name}"] = {"type": POLICY, "properties": policy}
        template = version | {"parameters": {"release": {"type": "number"}}, "resources": resources}
        return [template], {"files": {"nested.yaml": version | nested}, "release": release}


class History:
    """Disturbs a stack, and knows from the world's own record which real things were harmed."""

    def __init__(self, engine, dice):
        self.engine, self.world, self.dice = engine, engine.world, dice
        self.harmed, self.shrunk = [], collections.Counter()
        self.repairing, act, sizes = False, self.world.act, {}

        def watched(method, ctx, props):
            thing = self.world.things.get(ctx.id)
            drift_counts = thing and self.repairing and props.size is not None
            size = thing["size"] if drift_counts else sizes.get(ctx.token, props.size)
            if thing and (method == "delete" or (method == "update" and size != props.size)):
                self.harmed.append((method, ctx.id))
            sizes[ctx.token] = props.size
            return act(method, ctx, props)

        self.world.act = watched

    def settle(self):
        """Wait for background work, and for the signals that an operation has put off."""

        def quiet():
            with self.engine.database.reading() as tx:
                waiting = scheduling.unanswered(tx, self.engine.id)
            return not waiting and self.engine.health != "converging"

        self.engine.until(quiet)

    def paths(self):
        found = self.engine.instances().items()
        return {each.physical_id: path for path, each in found if each.type == "Thing"}

    def disturb(self, *, operating):
        engine, dice = self.engine, self.dice
        event = dice.choice(["signal", "signal", "restart", "value", *["drift"] * (not operating)])
        found = engine.instances()
        policies = sorted(path for path, each in found.items() if each.type == POLICY)
        if event == "signal" and policies:
            word, _, group = (name := dice.choice(policies)).partition("-")
            self.shrunk[group] += word == "shrink"
            with contextlib.suppress(Refused, KeyError):  # an update is deleting it
                engine.signal(name)
        elif event == "restart":
            engine.restart()
        elif event == "value":
            name, value = dice.choice(["source", "count"]), dice.randint(1, 3)
            self.world.one(name)["value"] = value
            crash_and_learn(engine, name, value) if operating else engine.requests.observe(
                engine.stack
            )
        elif event == "drift":
            thing = self.world.things.get(dice.choice(sorted(filter(None, self.paths()))), {})
            thing |= dice.choice([{"error": "broken"}, {"size": 7}, {"fixed": 7}])
            engine.requests.observe(engine.stack)


def shown_by(found):
    """The paths that a reader of the plan is told may be deleted, and may be interrupted."""
    deleted, interrupted = set(), set()
    for each in found.changes:
        if each.action in ("delete", "replace"):
            deleted.add(".".join(each.path))
        elif any(cause.change is Change.DISRUPTIVE for cause in each.causes):
            interrupted.add(".".join(each.path))
    return deleted, deleted | interrupted


def is_shown(path, shown, planned_paths):
    """By name, or as a member that joined a group of which every member was shown."""
    if path in planned_paths or "." not in path:
        return path in shown
    group, _, *inner = path.split(".")
    members = {p.split(".")[1] for p in planned_paths if p.startswith(f"{group}.")}
    alike = (".".join([group, member, *inner]) for member in members)
    return group in shown or (bool(members) and all(each in shown for each in alike))


@pytest.mark.parametrize("seed", range(RUNS))
def test_an_applied_plan_harms_only_what_it_showed_whatever_happens_in_between(engine, world, seed):
    dice = random.Random(seed)
    design, history = Design(dice), History(engine, dice)
    sources, more = design.sources(1)
    engine.up(*sources, **more)
    for release in range(2, 5):
        design.change()
        sources, more = design.sources(dice.choice([1, release]))
        options = Options(repair=dice.choice([Repair.NOTHING, Repair.ALL]))
        found, promised = plan(engine, *sources, options=options, **more)
        planned_paths = set(history.paths().values())
        disturbances = dice.randrange(3)
        for _ in range(disturbances):
            history.disturb(operating=False)
        history.settle()
        paths, history.repairing = history.paths(), bool(options.repair)
        history.harmed.clear()
        history.shrunk.clear()
        world.faults["update", "gate"] = "wait"
        try:
            engine.begin(*sources, options=promised, **more)
        except Stale:
            assert disturbances and not history.harmed
            continue
        else:
            for _ in range(during := dice.randrange(4)):
                history.disturb(operating=True)
        finally:
            world.faults.clear()
        engine.wait("" if disturbances or during else "COMPLETE")
        deleted, interrupted = shown_by(found)
        scaled_in = collections.defaultdict(set)
        for method, path in ((m, paths[id]) for m, id in list(history.harmed) if id in paths):
            if not is_shown(path, deleted if method == "delete" else interrupted, planned_paths):
                assert method == "delete" and "." in path, (method, path)
                scaled_in[path.split(".")[0]].add(path.split(".")[1])
        assert all(len(names) <= history.shrunk[group] for group, names in scaled_in.items())
        history.settle()

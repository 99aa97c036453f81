"""Wherever an update fails, its release goes no further, and the rest is repaired and scaled."""

import os
import random

import pytest

from stoker.engine.runtime.errors import Refused
from stoker.plugin import Failure
from tests.engine.test_any_history import Design, picture
from tests.engine.test_any_tier import tier
from tests.engine.test_repair import look
from tests.support.engine import Engine

RUNS = int(os.environ.get("STOKER_TEST_RUNS", "6"))


def fail_an_update(engine, allowed, *sources, **more):
    """Let so many of its creates and updates succeed. False if it needs no more."""
    world, left = engine.world, [allowed]

    def act(method, ctx, props):
        if method in ("create", "update"):
            left[0] -= 1
            if left[0] < 0:
                raise Failure("no")
        return type(world).act(world, method, ctx, props)

    world.act = act
    engine.begin(*sources, **more)
    engine.wait("")
    engine.until(lambda: engine.is_idle() and not engine.waits())
    del world.act
    world.take_writes()
    return engine.status == "UPDATE_FAILED"


def settle(engine):
    written = look(engine)
    engine.until(lambda: engine.is_idle() and not engine.waits())
    return written + engine.world.take_writes()


@pytest.mark.parametrize("seed", range(RUNS))
def test_any_stack_is_left_alone_and_can_still_be_updated(engine, world, tmp_path_factory, seed):
    dice = random.Random(seed)
    design = Design(dice)
    engine.up(design.template(), files=design.files)
    groups = design.groups()
    for _ in range(2):
        design.change()
        design.change()
        if not fail_an_update(engine, dice.randrange(5), design.template(), files=design.files):
            groups = design.groups()
            continue
        state = engine.state
        sized = (each for each in state.stacks.values() if not each.template_name)
        if any(set(each.declared) - set(state.members(each.id)) for each in sized):
            engine.restart()  # a group is filled to the size that the update has set
            settle(engine)
        before = set(world.things)
        if dice.random() < 0.5:
            engine.restart()
        assert settle(engine) == []
        engine.stop()
        engine.start()
        assert settle(engine) == [] and set(world.things) == before
        if world.things:
            del world.things[dice.choice(list(world.things))]
        settle(engine)
        for name in groups:
            try:
                engine.scale(name, dice.randint(0, 4), then=None)
            except (KeyError, Refused):
                continue
        settle(engine)
        failing = [f["reason"] for f in engine.findings().values() if f["health"] == "failing"]
        assert set(failing) <= {"it reads what the failed update has left unfinished"}
    engine.up(design.template(), files=design.files)
    engine.look()
    fresh = Engine(tmp_path_factory.mktemp("fresh"))
    try:
        fresh.up(design.template(), files=design.files)
        assert picture(engine) == picture(fresh)
    finally:
        fresh.stop()


@pytest.mark.parametrize("seed", range(RUNS))
def test_any_tier_keeps_serving_the_last_good_release(engine, world, agent, seed):
    dice = random.Random(seed)
    template, files, _ = tier(dice)
    template["resources"]["web"]["properties"]["min_size"] = 5
    engine.up(template, files=files)
    changed = dice.choice(["fixed", "size"])
    assert fail_an_update(engine, dice.randrange(3), template, files=files, **{changed: "bad"})

    def having(value):
        return {each["id"] for each in world.labelled("web") if each[changed] == value}

    bad, serving = having("bad"), world.serving()
    if dice.random() < 0.5:
        engine.restart()
    assert settle(engine) == [] and world.serving() == serving
    good = having("0")
    victim = max(good, key=lambda id: int(id.partition("-")[2]))
    if dice.random() < 0.5:
        del world.things[victim]
    else:
        world.things[victim]["error"] = "broken"
    settle(engine)
    (new,) = having("0") - good
    assert new in world.serving() and victim not in [*world.serving(), *world.things]
    good = having("0")
    engine.scale("web", 6, then=None)
    settle(engine)
    (new,) = having("0") - good
    assert new in world.serving() and having("bad") == bad
    assert set(serving) - {victim} <= set(world.serving())
    engine.up(template, files=files, **{changed: "better"})
    assert world.serving() == sorted(having("better")) and len(world.labelled("web")) == 6

"""A create has no answer, and the cloud finishes it after Stoker has sent another."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stoker.engine.runtime import repair_controls
from stoker.plugin import Failure, Retry
from tests.support.world import types_of

STACK = """
resources:
  net: {type: Thing}
  it: {type: Late, depends_on: net, deletion_policy: %s}
"""


@pytest.fixture
def late(engine, world):
    """The type Late, whose first create is left unanswered until `commit`."""

    class Late(types_of(world)["Thing"]):
        token = None

        def create(self, ctx, props):
            if Late.token is None:
                Late.token = ctx.token
                raise Retry("504")
            return super().create(ctx, props)

        @staticmethod
        def commit(first=False):
            twin = {"twin": {"id": "twin", "token": Late.token, "label": "it"}}
            world.things = twin | world.things if first else world.things | twin

    start = engine.start
    engine.start = lambda: (start(), engine.add_types(Late))
    engine.add_types(Late)
    return Late


def ids(world):
    return [each["id"] for each in world.labelled("it")]


def skip(engine, seconds):
    engine.skip(seconds)
    engine.until(engine.is_idle)


def test_a_twin_is_deleted_even_after_a_restart(engine, world, late):
    late.find_twins = lambda _, ctx, props: [
        each["id"] for each in list(world.things.values()) if each["token"] == ctx.token
    ]
    engine.up(STACK % "Delete")
    ours = ids(world)
    engine.restart()
    late.commit()
    engine.skip(20)
    engine.until(lambda: ids(world) == ours)
    engine.until(lambda: engine.events("it")[-1][1] == "DELETE_COMPLETE")
    assert engine.instance("it").physical_id == ours[0] and engine.becomes("converged") == {}


def test_a_check_for_drift_waits_for_a_resource_whose_twins_are_being_sought(engine, world, late):
    began, may_end = threading.Event(), threading.Event()
    engine.up(STACK % "Delete")
    late.find_twins = lambda *_: [began.set(), may_end.wait(30)][:0]
    engine.skip(6)
    assert began.wait(30)
    for name in ("net", "it"):
        world.one(name)["error"] = "broken"
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(lambda: engine.requests.observe(engine.stack) or engine.findings())
        engine.until(lambda: "net" in engine.findings())
        may_end.set()
    assert seen.result().keys() == {"net", "it"}


def test_a_twin_that_find_cannot_see_goes_at_the_delete_before_what_it_uses(engine, world, late):
    engine.up(STACK % "Delete")
    late.commit()
    skip(engine, 20)
    assert len(ids(world)) == 2
    world.take_writes()
    engine.down()
    assert world.take_writes() == [("delete", "it"), ("delete", "it"), ("delete", "net")]
    assert world.things == {}


def test_a_twin_that_comes_after_the_stack_has_gone_is_deleted(engine, world, late):
    engine.up(STACK % "Delete")
    engine.down()
    engine.restart()
    skip(engine, 600)
    late.commit()
    engine.skip(600)
    engine.until(lambda: world.things == {})
    engine.until(engine.is_idle)
    skip(engine, 3600)
    late.commit()
    skip(engine, 7200)
    assert ids(world) == ["twin"], "the looking must end"


def test_a_twin_that_cannot_be_deleted_is_reported_and_tried_again(engine, world, late):
    engine.up(STACK % "Delete")
    late.commit(first=True)
    world.faults["delete", "it"] = Failure("it is locked")
    engine.until(lambda: skip(engine, 20) or engine.health == "failing")
    assert "it is locked" in engine.findings()["it"]["reason"]
    world.faults.clear()
    engine.until(lambda: skip(engine, 60) or engine.health == "converged")
    assert ids(world) == [engine.instance("it").physical_id]


@pytest.mark.parametrize("way", ["retain", "abandon"])
def test_what_is_left_in_place_is_never_taken_for_a_twin(engine, world, late, way):
    engine.up(STACK % ("Retain" if way == "retain" else "Delete"))
    ours = ids(world)
    engine.requests.delete(engine.stack, abandon=way == "abandon")
    engine.wait()
    skip(engine, 60)
    assert ids(world) == ours != []


def test_what_another_resource_has_is_never_taken_for_a_twin(engine, world, late):
    engine.up(STACK % "Delete")
    first, token = engine.id, late.token
    engine.down()
    engine.up("resources: {it: {type: Late}}", name="other")
    ours = ids(world)
    world.one("it")["token"] = token  # as if `find` went by a name
    engine.id = first
    skip(engine, 60)
    assert ids(world) == ours != []


def test_a_twin_stays_during_a_pause_and_during_maintenance(engine, world, late):
    engine.up(STACK % "Delete")
    engine.requests.pause(engine.stack, True)
    late.commit(first=True)
    skip(engine, 60)
    repair_controls.set_maintenance(engine.database, True)
    engine.requests.pause(engine.stack, False)
    skip(engine, 60)
    assert len(ids(world)) == 2
    repair_controls.set_maintenance(engine.database, False)
    engine.skip(120)
    engine.until(lambda: ids(world) == [engine.instance("it").physical_id])

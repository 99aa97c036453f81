"""An operator's import takes each resource as Heat has left it, and changes none."""

import uuid

import pytest

from stoker.engine.service.options import Options
from stoker.plugin import Failure

SOURCE = """
resources:
  a: {type: Thing, properties: {value: new}}
  b: {type: Thing, properties: {value: {get_attr: [a, address]}, fixed: new}}
  c: {type: Thing, depends_on: b}
"""


def state(word):
    action, _, status = word.partition("_")
    return {"action": action, "status": status, "reason": f"{word} in Heat", "created_at": 1.0}


def inherit(engine, word, **entries):
    """Each entry is a state, and its properties if an update has not reached it."""
    resources = {}
    for name, (own, *properties) in entries.items():
        resources[name] = {"resource_id": name, **state(own)}
        resources[name] |= {"outdated": True, "properties": properties[0]} if properties else {}
    about = {"stack": state(word), "unfinished": word.endswith("FAILED")}
    adopt = {"id": str(uuid.uuid4()), "name": "s", "resources": resources, **about}
    engine.begin(SOURCE, options=Options(adopt=adopt, imported=True))


@pytest.fixture(autouse=True)
def made_by_heat(world):
    for name, value, fixed in (("a", "new", None), ("b", "at-a", "old"), ("c", None, None)):
        world.things[name] = {"id": name, "label": name, "address": f"at-{name}", "token": ""}
        world.things[name] |= {"value": value, "fixed": fixed, "size": None}


def test_the_next_update_does_only_what_a_failed_one_had_not(engine, world):
    old = {"value": "at-a", "fixed": "old"}
    inherit(engine, "UPDATE_FAILED", a=["UPDATE_COMPLETE"], b=["CREATE_COMPLETE", old])
    engine.wait("UPDATE_FAILED")
    engine.requests.pause(engine.stack, False)
    engine.restart()
    engine.look("failing")
    assert engine.stack.reason == "UPDATE_FAILED in Heat"
    assert world.take_writes() == [] and engine.stack.created_at == 1.0
    assert {path: each.action for path, each in engine.plan(SOURCE).items()} == {
        "b": "replace",
        "c": "create",
    }


def test_what_failed_to_be_made_is_replaced_and_what_is_gone_is_said_to_be(engine, world):
    del world.things["a"]
    inherit(engine, "CREATE_FAILED", a=["CREATE_COMPLETE"], b=["CREATE_FAILED"])
    engine.wait("CREATE_FAILED")
    assert world.take_writes() == [] and engine.instance("a").observed.drift.gone
    engine.up(SOURCE)
    assert ("delete", "b") in world.take_writes() and "b" not in world.things


def test_what_cannot_be_read_or_is_missing_from_a_whole_stack_fails_the_import(engine, world):
    whole = dict.fromkeys("abc", ("CREATE_COMPLETE",))
    world.faults["observe", "b"] = Failure("forbidden")
    inherit(engine, "CREATE_COMPLETE", **whole)
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert "forbidden" in str(engine.events()) and world.take_writes() == []
    world.faults.clear()
    engine.down()
    inherit(engine, "CREATE_COMPLETE", a=whole["a"], b=whole["b"])
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert world.take_writes() == [] and len(world.things) == 3

"""`up --replace`."""

import pytest

from stoker.engine.runtime.errors import Refused
from stoker.engine.service.requests import Options
from stoker.hot.diagnostics import Invalid
from stoker.plugin import Failure

STACK = """
resources:
  a: {type: Thing}
  reader: {type: Thing, properties: {value: {get_attr: [a, address]}}}
  safe: {type: Thing, protect: true}
  web:
    type: OS::Heat::ResourceGroup
    properties: {count: 1, resource_def: {type: Thing}}
"""


def test_it_is_made_afresh_once_across_a_restart_and_no_group_is_resized(engine, world):
    engine.up(STACK)
    engine.scale("web", 2)
    world.take_writes()
    world.faults["update", "reader"] = "wait"
    engine.begin(STACK, options=Options(replace=["a", "web.1"]))
    engine.until(lambda: {("create", "a"), ("create", "1")} <= {w[:2] for w in world.writes})
    engine.restart()
    world.faults.clear()
    engine.wait()
    made = [(method, label) for method in ("create", "delete") for label in ("1", "a")]
    assert sorted(world.take_writes()) == [*made, ("update", "reader")]
    assert engine.members("web") == ["0", "1"]


def test_a_rollback_keeps_the_original(engine, world):
    engine.up(STACK)
    before = world.one("a")["id"]
    world.faults["create", "a"] = Failure("no room")
    engine.up(STACK, options=Options(replace=["a"], rollback=True), ends="ROLLBACK_COMPLETE")
    assert world.one("a")["id"] == before


def test_what_is_protected_or_absent_is_refused(engine, world):
    with pytest.raises(Refused, match="there is no stack"):
        engine.begin(STACK, options=Options(replace=["a"]))
    engine.up(STACK)
    with pytest.raises(Invalid, match="protect"):
        engine.begin(STACK, options=Options(replace=["safe"]))
    with pytest.raises(Refused, match='did you mean "reader"'):
        engine.begin(STACK, options=Options(replace=["raeder"]))
    assert engine.status == "CREATE_COMPLETE"

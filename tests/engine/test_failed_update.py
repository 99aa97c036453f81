"""After an update has failed, what it did not touch is still repaired and scaled."""

import pytest

from stoker.engine.runtime import clock
from stoker.engine.runtime.errors import Refused
from stoker.engine.service.requests import Options
from stoker.plugin import Failure
from tests.engine.test_repair import look

STACK = """
parameters:
  release: {type: string, default: v1}
  fail: {type: string, default: ""}
  count: {type: number, default: 3}
convergence: {drift: repair}
resources:
  chosen: {type: OS::Heat::Value, properties: {value: {get_param: release}}}
  unrelated: {type: Thing, properties: {fail: {get_param: fail}}}
  lone: {type: Machine}
  reader: {type: Thing, properties: {value: {get_attr: [lone, address]}}}
  pool: {type: Pool}
  web:
    type: OS::Heat::ResourceGroup
    update_policy: {rolling_update: {max_batch_size: 1, min_in_service: SERVING}}
    relationships: [{member_of: pool}]
    properties:
      count: {get_param: count}
      resource_def: {type: Machine, properties: {PROPERTY: {get_attr: [chosen, value]}}}
outputs:
  address: {value: {get_attr: [lone, address]}}
"""


def stack(changes="value", serving=0):
    return STACK.replace("PROPERTY", changes).replace("SERVING", str(serving))


def kill(world, label):
    del world.things[world.one(label)["id"]]


def releases(world, name="value"):
    things = list(world.things.values())
    return sorted((t["label"], t[name]) for t in things if str(t[name]).startswith("v"))


@pytest.mark.parametrize("restart", [False, True])
def test_an_unrelated_failure_stops_neither_repair_nor_scaling(engine, world, restart):
    engine.up(stack())
    engine.up(stack(), fail="no", ends="FAILED")
    restart and engine.restart()
    world.take_writes()
    kill(world, "lone")
    assert look(engine) == [("create", "lone"), ("update", "reader"), ("delete", "lone")]
    assert engine.outputs["address"] == world.one("lone")["address"]
    engine.scale("web", 4, then=None)
    engine.until(lambda: len(world.serving()) == 4)
    engine.scale("web", 2, then=None)
    engine.until(lambda: len(releases(world)) == 2)
    assert (engine.status, engine.health) == ("UPDATE_FAILED", "failing")
    assert engine.stack.parameters["fail"] == "no" and ("update", "unrelated") not in look(engine)


def test_a_release_that_failed_goes_no_further_and_new_members_get_the_last_good_one(engine, world):
    engine.up(stack())
    world.faults["update", "1"] = Failure("no")
    engine.up(stack(), release="v2", ends="FAILED")
    world.faults.clear()
    world.take_writes()
    engine.restart()
    assert look(engine) == []
    kill(world, "2")
    look(engine)
    engine.scale("web", 4, then=None)
    engine.until(lambda: len(world.serving()) == 4)
    engine.until(engine.is_idle)
    assert releases(world) == [("0", "v2"), ("1", "v1"), ("2", "v1"), ("3", "v1")]
    assert engine.instance("web").status == "FAILED"
    engine.act("CHECK")
    kill(world, "0")
    kill(world, "3")
    world.take_writes()
    assert {label for _, label in look(engine)} - {None} == {"3"}
    engine.up(stack(), release="v2")
    assert releases(world) == [(name, "v2") for name in "012"]


def test_what_the_update_made_or_replaced_is_neither_deleted_nor_used(engine, world):
    engine.up(stack("fixed", serving=3))
    world.faults["create", "0"] = Failure("no")
    extra = stack("fixed", serving=3).replace("  lone:", "  extra: {type: Software}\n  lone:")
    engine.up(extra, release="v2", ends="FAILED")
    world.faults.clear()
    engine.until(engine.is_idle)
    before, serving = releases(world, "fixed"), world.serving()
    world.take_writes()
    engine.restart()
    assert look(engine) == [] and world.serving() == serving
    kill(world, "2")
    assert ("create", "2") in look(engine)
    assert releases(world, "fixed") == before and "extra" in world.labels()


def test_a_size_that_the_update_has_set_stands(engine, world):
    engine.up(stack())
    world.faults["create", "3"] = Failure("no")
    engine.up(stack(), count=4, ends="FAILED")
    engine.scale("web", 5, then=None)
    engine.until(lambda: "4" in world.labels())


def test_after_a_failed_clean_up_the_new_release_is_kept_to(engine, world):
    engine.up(stack().replace("  lone:", "  extra: {type: Software}\n  lone:"))
    world.faults["delete", "extra"] = Failure("in use")
    engine.up(stack(), release="v2", ends="FAILED")
    kill(world, "2")
    look(engine)
    assert releases(world) == [(name, "v2") for name in "012"]


def test_retain_is_not_undone(engine, world):
    engine.up(stack())
    kept = stack().replace("lone: {type: Machine", "lone: {deletion_policy: Retain, type: Machine")
    engine.up(kept, fail="no", ends="FAILED")
    engine.restart()
    look(engine)
    engine.down()
    assert world.labels() == ["lone"]


def test_a_cancel_still_stops_everything(engine, world):
    engine.up(stack())
    world.faults["update", "unrelated"] = "wait"
    engine.begin(stack().replace("{fail: {get_param: fail}}", "{value: new}"))
    engine.until(engine.waits)
    engine.requests.cancel(engine.stack, rollback=False)
    engine.wait("FAILED")
    world.faults.clear()
    engine.until(lambda: not engine.waits())
    kill(world, "lone")
    world.take_writes()
    assert ("create", "lone") not in look(engine)
    with pytest.raises(Refused, match="nothing is scaled"):
        engine.scale("web", 4)


def test_an_update_that_timed_out_while_the_engine_was_down_counts_as_failed(engine, world):
    engine.up(stack())
    world.faults["update", "unrelated"] = "wait"
    engine.begin(stack().replace("{fail: {get_param: fail}}", "{value: new}"))
    engine.until(engine.waits)
    engine.stop()
    clock.set_offset(4000)
    engine.start()
    engine.skip(1)
    engine.wait("FAILED")
    world.take_writes()
    kill(world, "lone")
    assert ("create", "lone") in look(engine)


def test_nothing_is_replaced_while_its_reader_is_left_unfinished(engine, world):
    reads = """
    parameters: {fail: {type: string, default: ""}}
    convergence: {drift: repair, grace: 0}
    resources:
      it: {type: Thing}
      reader: {type: Thing, properties: {value: {get_resource: it}, fail: {get_param: fail}}}
    """.replace("\n    ", "\n")
    engine.up(reads)
    engine.up(reads, fail="no", ends="FAILED")
    world.take_writes()
    world.one("it")["error"] = "ERROR"
    assert look(engine) == []
    assert "reader could not follow" in engine.findings()["it"]["reason"]


def test_a_second_failure_keeps_to_the_release_that_only_failed_to_clean_up(engine, world):
    engine.up(stack().replace("  lone:", "  extra: {type: Software}\n  lone:"))
    world.faults["delete", "extra"] = Failure("in use")
    engine.up(stack(), release="v2", ends="FAILED")
    engine.up(stack(), release="v2", fail="no", ends="FAILED")
    engine.restart()
    kill(world, "2")
    look(engine)
    assert releases(world) == [(name, "v2") for name in "012"]


def test_after_a_failed_rollback_the_rest_is_repaired(engine, world):
    engine.up(stack())
    world.faults["update", "unrelated"] = Failure("no")
    engine.up(stack(), fail="no", options=Options(rollback=True), ends="")
    engine.until(lambda: engine.status == "ROLLBACK_FAILED")
    world.take_writes()
    kill(world, "lone")
    assert ("create", "lone") in look(engine)

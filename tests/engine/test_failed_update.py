"""After an update has failed, what it did not touch is still repaired and scaled."""

import json

import pytest

from stoker.engine.runtime import clock
from stoker.engine.runtime.errors import Refused
from stoker.engine.service.requests import Options
from stoker.plugin import Failure
from tests.engine.test_any_history import MEMBER
from tests.engine.test_gate import SORTS, tier
from tests.engine.test_peers import CLUSTER, FILES, ONE_BY_ONE, THROUGH_A_VALUE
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


@pytest.mark.parametrize("sort", SORTS)
def test_a_release_that_the_gate_has_stopped_goes_no_further(engine, world, agent, sort):
    template, files = tier(sort)
    template = json.loads(template) | {"convergence": {"drift": "repair"}}
    world.unhealthy.add("bad")
    engine.up(template, files=files, patience=600)
    engine.begin(template, files=files, patience=600, release="bad")
    engine.until(lambda: any("waiting for" in each for each in engine.waits()))
    engine.skip(3700)
    engine.wait("FAILED")
    engine.restart()
    world.take_writes()
    assert look(engine) == []
    kill(world, "w2")
    engine.requests.observe(engine.stack)
    engine.until(lambda: world.labelled("w2") and world.one("w2")["id"] in world.serving())
    engine.scale("web", 4, then=None)
    engine.until(lambda: world.labelled("w3") and world.one("w3")["id"] in world.serving())
    assert {label for _, label in look(engine)} <= {"w2", "w3", None}
    engine.scale("web", 1, "0", "2", "3", then=None)
    engine.until(lambda: world.labels() == ["pool", "w1"])
    engine.up(template, files=files, patience=600, release="2")
    assert len(world.serving()) == 3


@pytest.mark.parametrize("template", [CLUSTER, THROUGH_A_VALUE], ids=["direct", "value"])
def test_a_new_peer_gets_the_last_good_release_and_living_peers(engine, world, template):
    engine.up(template, files=FILES, policy=ONE_BY_ONE)
    world.faults["create", "server1"] = Failure("no")
    engine.up(template, files=FILES, policy=ONE_BY_ONE, image="two", ends="FAILED")
    world.faults.clear()
    engine.restart()
    world.take_writes()
    assert look(engine) == []
    engine.scale("nodes", 4, then=None)
    engine.until(lambda: world.labelled("software3"))
    assert world.one("port3")["fixed"] == "one"
    assert set(world.one("software3")["value"]) <= {t["address"] for t in world.things.values()}


def test_an_alarm_scales_a_group_that_its_rollout_has_left_half_done(engine, world):
    scaled = """
parameters: {release: {type: string, default: v1}}
convergence: {drift: repair}
resources:
  pool: {type: Pool}
  web:
    type: OS::Heat::AutoScalingGroup
    relationships: [{member_of: pool}]
    properties:
      min_size: 1
      max_size: 9
      desired_capacity: 3
      rolling_updates: {max_batch_size: 1, min_in_service: 3}
      resource: {type: Machine, properties: {fixed: {get_param: release}}}
""" + "".join(
        f"""  {name}:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {{get_resource: web}}
      adjustment_type: change_in_capacity
      scaling_adjustment: {step}
"""
        for name, step in (("out", 1), ("in", -1))
    )
    engine.up(scaled)
    world.faults["create", "m2"] = Failure("no")
    engine.up(scaled, release="v2", ends="FAILED")
    before = releases(world, "fixed")
    assert [release for _, release in before] == ["v2", "v1", "v1", "v2"]
    world.take_writes()
    engine.signal("out")
    assert look(engine) == [("create", "m4"), ("link", "m4")]
    assert releases(world, "fixed") == sorted([*before, ("m4", "v1")])
    engine.signal("in")
    assert look(engine) == [("unlink", "m2"), ("delete", "m2")]
    world.faults.clear()
    engine.up(scaled, release="v2")
    assert [release for _, release in releases(world, "fixed")] == ["v2"] * 3


def test_a_stack_that_only_reports_is_scaled_and_not_repaired(engine, world):
    reports = stack().replace("drift: repair", "drift: report")
    engine.up(reports)
    engine.up(reports, fail="no", ends="FAILED")
    kill(world, "1")
    world.take_writes()
    engine.scale("web", 4, then=None)
    assert look(engine) == [("create", "3"), ("link", "3")]


def test_an_update_that_turns_repair_off_does_so_even_if_it_fails(engine, world):
    late = stack().replace("lone: {type: Machine", "lone: {depends_on: unrelated, type: Machine")
    engine.up(late)
    engine.up(late.replace("drift: repair", "drift: report"), fail="no", ends="FAILED")
    world.take_writes()
    kill(world, "2")
    assert look(engine) == []


def test_a_repair_that_was_failing_before_the_update_is_tried_again_after_it(engine, world):
    late = stack().replace("lone: {type: Machine", "lone: {depends_on: unrelated, type: Machine")
    engine.up(late)
    world.faults["create", "lone"] = Failure("no host")
    kill(world, "lone")
    look(engine)
    engine.up(late, fail="no", ends="FAILED")
    world.faults.clear()
    world.take_writes()
    assert ("create", "lone") in look(engine, 200)


def test_a_signal_that_the_update_had_accepted_is_still_carried_out(engine, world):
    engine.up(stack())
    world.faults["update", "0"] = "wait"
    engine.begin(stack(), release="v2")
    engine.until(engine.waits)
    engine.scale("web", 2, then=None)
    world.faults["update", "0"] = Failure("no")
    engine.wait("FAILED")
    engine.until(lambda: "2" not in world.labels())


def test_members_that_read_what_the_update_has_changed_keep_the_last_good_value(engine, world):
    real = stack().replace("OS::Heat::Value", "Thing")
    engine.up(real)
    world.faults["update", "1"] = Failure("no")
    engine.up(real, release="v2", ends="FAILED")
    kill(world, "2")
    engine.scale("web", 4, then=None)
    look(engine)
    assert releases(world) == [("0", "v2"), ("1", "v1"), ("2", "v1"), ("3", "v1"), ("chosen", "v2")]


def test_a_member_that_needs_what_the_update_has_deleted_is_refused_by_name(engine, world):
    template = """
parameters: {release: {type: string, default: v1}, fail: {type: string, default: ""}}
convergence: {drift: repair}
resources:
  base:
    type: Thing
    replacement: delete_first
    properties: {fixed: {get_param: release}, fail: {get_param: fail}}
  lone: {type: Machine}
  web:
    type: OS::Heat::ResourceGroup
    properties:
      count: 1
      resource_def: {type: member.yaml, properties: {given: [{get_resource: base}]}}
"""
    files = {"member.yaml": MEMBER}
    engine.up(template, files=files)
    engine.up(template, files=files, release="v2", fail="no", ends="FAILED")
    world.take_writes()
    kill(world, "lone")
    engine.scale("web", 2, then=None)
    assert {label for _, label in look(engine)} == {"lone"}
    assert "left unfinished" in engine.findings()["web.1"]["reason"]
    engine.up(template.replace("count: 1", "count: 2"), files=files, release="v2")
    assert len(world.labelled("host")) == 2 and engine.look() == {}

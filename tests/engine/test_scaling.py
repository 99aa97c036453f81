import threading

import pytest

from stoker.engine.actions.runner import Actions
from stoker.engine.runtime.errors import Refused
from stoker.plugin import Failure

SCALED = """
parameters:
  desired: {type: number, default: 3}
  fixed: {type: string, default: one}
  kind: {type: string, default: change_in_capacity}
  by: {type: number, default: 1}
  cooldown: {type: number, default: 0}
  rolling: {type: json, default: {}}
resources:
  early: {type: Thing, properties: {value: {get_param: fixed}}}
  group:
    type: OS::Heat::AutoScalingGroup
    depends_on: early
    properties:
      min_size: 1
      max_size: 20
      desired_capacity: {get_param: desired}
      rolling_updates: {get_param: rolling}
      resource: {type: Thing, properties: {fixed: {get_param: fixed}}}
  up:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: {get_param: kind}
      scaling_adjustment: {get_param: by}
      cooldown: {get_param: cooldown}
  reader: {type: Thing, properties: {value: {get_attr: [group, outputs_list, address]}}}
  nested: {type: nested.yaml, properties: {given: {get_attr: [reader, value]}}}
  last: {type: Thing, properties: {value: [{get_attr: [nested, back]}, {get_attr: [group, refs]}]}}
  bystander: {type: Thing, depends_on: group}
outputs:
  size: {value: {get_attr: [group, current_size]}}
"""
FILES = {
    "nested.yaml": """
    heat_template_version: 2021-04-16
    parameters: {given: {type: json}}
    resources:
      inner: {type: Thing, properties: {value: {get_param: given}}}
      other: {type: Thing}
    outputs: {back: {value: {get_attr: [inner, value]}}}
    """
}


def deploy(engine, **parameters):
    engine.up(SCALED, files=FILES, **parameters)
    engine.world.take_writes()


def test_a_signal_reaches_each_reader_once_in_order_and_nothing_else(engine, world):
    deploy(engine)
    engine.signal("up")
    assert engine.becomes()["size"] == 4
    updates = [("update", label) for label in ("reader", "inner", "last")]
    assert world.take_writes() == [("create", "m4"), *updates]
    assert world.one("last")["value"][0] == [world.one(f"m{n}")["address"] for n in (1, 2, 3, 4)]
    assert engine.status == "CREATE_COMPLETE"
    assert "because group was scaled from 3 to 4 by a signal to up" in engine.events("last")[-2][2]


def test_readers_move_on_before_a_member_is_deleted(engine, world):
    deploy(engine, by=-1)
    engine.signal("up")
    engine.becomes()
    assert world.take_writes()[-2:] == [("update", "last"), ("delete", "m1")]


def test_a_signal_works_after_a_restart(engine, world):
    deploy(engine)
    engine.restart()
    engine.signal("up")
    assert engine.becomes()["size"] == 4
    assert len(world.take_writes()) == 4


def test_signals_that_arrive_together_are_all_counted_and_merged(engine, world):
    deploy(engine)
    world.faults["create", "m4"] = "wait"
    senders = [threading.Thread(target=engine.signal, args=["up"]) for _ in range(5)]
    for sender in senders:
        sender.start()
    for sender in senders:
        sender.join()
    world.faults.clear()
    assert engine.becomes()["size"] == 8
    assert world.take_writes().count(("update", "reader")) == 1


@pytest.mark.parametrize("slow", ["early", "reader"])
def test_a_signal_during_an_update_is_applied_once(engine, world, slow):
    deploy(engine)
    world.faults["update", slow] = "wait"
    engine.begin(SCALED, files=FILES, fixed="two", desired=5)
    engine.until(lambda: engine.instance(slow).status == "IN_PROGRESS")
    engine.signal("up")
    engine.restart()
    world.faults.clear()
    engine.wait()
    engine.until(lambda: engine.outputs["size"] == 6 and engine.health == "converged")
    assert len(world.one("reader")["value"]) == len(engine.members("group")) == 6


@pytest.mark.parametrize(
    ("kind", "by", "size"),
    [
        ("change_in_capacity", 50, 20),
        ("change_in_capacity", -50, 1),
        ("exact_capacity", 7, 7),
        ("percent_change_in_capacity", 10, 4),
        ("percent_change_in_capacity", -10, 2),
        ("percent_change_in_capacity", 90, 5),
    ],
)
def test_adjustments(engine, kind, by, size):
    deploy(engine, kind=kind, by=by)
    engine.signal("up")
    assert engine.becomes()["size"] == size


def test_a_refusal_that_comes_after_its_sender_has_gone_is_an_event(engine, monkeypatch):
    deploy(engine)
    group, asked = engine.instance("group"), []
    with monkeypatch.context() as busy:
        busy.setattr(Actions, "calling", lambda self, it: it.id == group.id and not asked.append(1))
        sender = threading.Thread(target=engine.scale, args=("group", 99), kwargs={"then": None})
        sender.start()
        engine.until(lambda: asked)
        engine.skip(31)
        sender.join()
    engine.skip(1)
    engine.until(lambda: "the size must be from 1 to 20" in str(engine.events("group")))


def test_cooldown_ignores_signals_and_not_a_user(engine):
    deploy(engine, cooldown=600)
    engine.signal("up")
    engine.signal("up")
    assert engine.becomes()["size"] == 4
    assert "cooling down" in engine.events("up")[-1][2]
    assert engine.scale("group", 2)["size"] == 2
    engine.signal("up")
    assert engine.becomes()["size"] == 2


@pytest.mark.parametrize("notice", [{"status": "resolved", "alerts": []}, {"current": "ok"}])
def test_the_end_of_an_alarm_scales_nothing(engine, notice):
    deploy(engine)
    engine.signal("up", notice)
    engine.signal("up", {"status": "firing"})
    assert engine.becomes()["size"] == 4


def test_only_an_update_brings_the_desired_capacity_back_and_its_plan_shows_it(engine):
    deploy(engine)
    engine.scale("group", 4)
    assert engine.look()["size"] == 4
    assert engine.plan(SCALED, files=FILES)["group.m1"].action == "delete"
    assert engine.up(SCALED, files=FILES)["size"] == 3


def test_the_failed_go_first_then_the_oldest_unless_a_user_names_one(engine, world):
    deploy(engine, desired=5)
    engine.scale("group", 4)
    assert engine.members("group") == ["m2", "m3", "m4", "m5"]
    world.one("m5")["error"] = "broken"
    engine.look("drifted")
    engine.scale("group", 3)
    assert engine.members("group") == ["m2", "m3", "m4"]
    engine.scale("group", 2, "m3")
    assert engine.members("group") == ["m2", "m4"]


def test_a_wrong_size_or_member_is_refused(engine):
    deploy(engine)
    with pytest.raises(Refused, match="from 1 to 20"):
        engine.scale("group", 21)
    with pytest.raises(Refused, match='no member "m9"'):
        engine.scale("group", 2, "m9")
    with pytest.raises(Refused, match="reader is not a group"):
        engine.scale("reader", 2)


def test_a_resource_group_scales_too(engine, world):
    template = """
    resources:
      group: {type: OS::Heat::ResourceGroup, properties: {count: 3, resource_def: {type: Thing}}}
    """
    engine.up(template)
    engine.scale("group", 2, "0")
    assert world.labels() == ["1", "2"]
    engine.scale("group", 4)
    assert world.labels() == ["1", "2", "3", "4"]
    engine.up(template)
    assert world.labels() == ["1", "2", "3"]


def test_a_rolling_update_goes_batch_by_batch(engine, world):
    deploy(engine, desired=4)
    engine.up(SCALED, files=FILES, desired=4, fixed="two", rolling={"max_batch_size": 2})
    methods = [method for method, label in world.take_writes() if label.startswith("m")]
    assert methods == ["create", "create", "delete", "delete"] * 2


def test_a_rolling_update_stops_at_a_failed_batch(engine, world):
    deploy(engine)
    world.faults["create", "m2"] = Failure("no room")
    engine.up(SCALED, files=FILES, fixed="two", ends="UPDATE_FAILED")
    assert [world.one(f"m{n}")["fixed"] for n in (1, 2, 3)] == ["two", "one", "one"]
    assert engine.instance("group.m3").status == "COMPLETE"
    engine.signal("up")
    assert engine.until(lambda: world.labelled("m4"))[0]["fixed"] == "one"


def test_min_in_service_adds_a_member_for_the_while(engine, world):
    deploy(engine, desired=2)
    engine.up(SCALED, files=FILES, desired=2, fixed="two", rolling={"min_in_service": 2})
    writes = [write for write in world.take_writes() if write[1][0] in "ms"]
    assert (writes[0], writes[-1], len(writes)) == (("create", "spare1"), ("delete", "spare1"), 6)


def test_a_failure_stops_only_its_dependents_and_is_retried(engine, world):
    deploy(engine)
    world.faults["update", "inner"] = Failure("not now")
    engine.scale("group", 4, then="failing")
    assert list(engine.findings()) == ["nested.inner"]
    engine.scale("group", 5, then=None)
    engine.until(lambda: len(world.one("reader")["value"]) == 5)
    assert len(world.one("last")["value"][1]) == 3
    world.faults.clear()
    engine.becomes()
    assert len(world.one("last")["value"][1]) == 5
    assert {i.status for i in engine.instances().values()} == {"COMPLETE"}


def test_members_that_keep_failing_do_not_pile_up(engine, world):
    template = """
    resources:
      group:
        type: OS::Heat::ResourceGroup
        properties: {count: 0, resource_def: {type: Thing, properties: {fail: never}}}
    """
    engine.up(template)
    engine.scale("group", 1, then="failing")
    engine.until(lambda: [write[0] for write in world.writes].count("create") == 3)
    assert world.most_at_once == 1
    engine.scale("group", 0)
    assert not world.things


@pytest.mark.parametrize("successor", ["OS::Heat::ResourceGroup", "Thing"])
def test_a_resize_that_waits_for_an_update_goes_to_the_groups_replacement(engine, world, successor):
    template = """
    resources:
      early: {type: Thing, properties: {value: %s}}
      group: {type: %s, depends_on: early, properties: {%s}}
    """
    sizes = "min_size: 1, max_size: 9, resource: {type: Thing}"
    engine.up(template % ("a", "OS::Heat::AutoScalingGroup", sizes))
    world.faults["update", "early"] = "wait"
    given = "" if successor == "Thing" else "resource_def: {type: Thing}"
    engine.begin(template % ("b", successor, given))
    engine.scale("group", 3, then=None)
    world.faults.clear()
    engine.wait()
    told = engine.until(lambda: [e[1:] for e in engine.events("group") if "SIGNAL" in e[1]])
    if successor == "Thing":
        assert told == [("SIGNAL_FAILED", "group is not a group")]
    else:
        assert told == [("SIGNAL_COMPLETE", "group was scaled from 1 to 3")]
        engine.becomes()
        assert world.labels() == ["0", "1", "2", "early"]


@pytest.mark.parametrize(
    ("deleted", "sent", "event"),
    [
        ("up group", "signal", ("up", "A signal was dropped, since up has been deleted")),
        ("up group", "resize", ("group", "A resize was dropped, since group has been deleted")),
        ("nest", "signal", ("nest", "A signal was dropped, since nest.up has been deleted")),
    ],
)
def test_a_signal_that_waits_for_an_update_which_deletes_its_target_leaves_an_event(
    engine, world, deleted, sent, event
):
    def template(resources):
        return {"heat_template_version": "rocky", "resources": resources}

    sizes = {"min_size": 1, "max_size": 9, "resource": {"type": "Thing"}}
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    step["auto_scaling_group_id"] = {"get_resource": "group"}
    scaled = {
        "early": {"type": "Thing"},
        "group": {"type": "OS::Heat::AutoScalingGroup", "properties": sizes, "depends_on": "early"},
        "up": {"type": "OS::Heat::ScalingPolicy", "properties": step},
    }
    files, resources = {"nest.yaml": template(scaled)}, scaled | {"nest": {"type": "nest.yaml"}}
    engine.up(template(resources), files=files)
    kept = {name: each for name, each in resources.items() if name not in deleted.split()}
    kept["early"] = {"type": "Thing", "properties": {"label": "slow"}}
    world.faults["update", "slow"] = "wait"
    engine.begin(template(kept), files=files)
    if sent == "resize":
        engine.scale("group", 3, then=None)
    else:
        engine.signal("nest.up" if deleted == "nest" else "up")
    engine.restart()
    world.faults.clear()
    engine.wait()
    told = engine.until(lambda: [each for each in engine.events() if "SIGNAL" in each[1]])
    ((path, *said),) = told  # it is the nested stack's, if that has gone too
    assert (path.partition(".")[0], *said) == (event[0], "SIGNAL_FAILED", event[1])

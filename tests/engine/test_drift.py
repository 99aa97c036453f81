import threading
import time
from concurrent.futures import ThreadPoolExecutor

from stoker.engine.reconcile.inbox import MARK
from stoker.engine.service.requests import Options
from stoker.graph.planner.steps import Repair
from stoker.plugin import Failure
from tests.support.world import types_of

WATCHED = """
parameters:
  settings: {type: json, default: {}}
convergence: {get_param: settings}
resources:
  source: {type: Thing, properties: {value: {owner: us, list: [a, b]}}}
  reader: {type: Thing, properties: {value: {get_attr: [source, address]}}}
  ticker: {type: Thing, properties: {value: {get_attr: [source, ticks]}}}
"""


def deploy(engine, template=WATCHED, *environments, **settings):
    engine.up(template, *environments, settings={"grace": 0, **settings})
    engine.world.take_writes()


def test_drift_is_reported_with_wanted_beside_actual(engine, world):
    deploy(engine, interval=0.1)
    world.one("source")["value"] = {"owner": "them", "list": ["a", "b"]}
    engine.becomes("drifted")
    (difference,) = engine.findings()["source"]["differences"]
    assert (difference["wanted"]["owner"], difference["actual"]["owner"]) == ("us", "them")
    engine.up(WATCHED, settings={"interval": 0.1})
    assert not world.writes
    engine.up(WATCHED, options=Options(repair=Repair.CHANGES))
    assert world.one("source")["value"]["owner"] == "us"
    engine.look("converged")


def test_order_added_keys_and_unset_properties_are_no_drift(engine, world):
    deploy(engine, drift="repair")
    world.one("source").update(value={"owner": "us", "list": ["b", "a"], "more": 1}, size=9)
    engine.look()
    assert [write for write in world.take_writes() if write[1] == "source"] == []


def test_repair_puts_a_property_back(engine, world):
    deploy(engine, drift="repair", interval=0.1)
    world.one("reader")["value"] = "elsewhere"
    engine.until(lambda: world.writes)
    engine.becomes()
    assert world.take_writes() == [("update", "reader")]
    assert "because reader drifted (value changed)" in engine.events("reader")[-2][2]


def test_what_is_gone_or_broken_is_recreated_and_its_readers_follow(engine, world):
    deploy(engine, drift="repair")
    for harm in (lambda thing: world.things.pop(thing["id"]), lambda t: t.update(error="dead")):
        harm(world.one("source"))
        engine.look()
        assert world.take_writes() == [
            ("create", "source"),
            ("update", "reader"),
            ("delete", "source"),
        ]
        assert world.one("reader")["value"] == world.one("source")["address"]


def test_a_broken_resource_is_kept_unless_repair_is_asked_for(engine, world):
    deploy(engine)
    world.one("source")["error"] = "stopped"
    engine.look("drifted")
    engine.up(WATCHED)
    engine.up(WATCHED, options=Options(repair=Repair.CHANGES))
    assert not world.writes
    engine.up(WATCHED, options=Options(repair=Repair.ALL))
    assert "error" not in world.one("source")


def test_an_error_is_never_taken_for_gone(engine, world):
    deploy(engine, drift="repair")
    world.faults["observe", "source"] = Failure("401 Unauthorized")
    engine.look("failing")
    assert "401" in engine.findings()["source"]["reason"]
    world.faults.clear()
    engine.look("converged")
    assert not world.writes


def test_an_attribute_propagates_and_a_volatile_one_does_not(engine, world):
    deploy(engine)
    world.one("source").update(address="moved", ticks=7)
    engine.look()
    assert world.take_writes() == [("update", "reader")]
    assert world.one("reader")["value"] == "moved"


def test_without_propagation_a_reader_waits_for_the_next_update(engine, world):
    environment = "resource_registry: {resources: {'read*': {convergence: {propagate: false}}}}"
    deploy(engine, WATCHED, environment, propagate=True)
    world.one("source")["address"] = "moved"
    engine.look()
    assert not world.writes
    engine.up(WATCHED, environment)
    assert world.one("reader")["value"] == "moved"


def test_a_replacement_or_an_interruption_is_held_until_an_update(engine, world):
    for name in ("fixed", "size"):
        template = WATCHED.replace(
            "{value: {get_attr: [source, address]}}", f"{{{name}: {{get_attr: [source, address]}}}}"
        )
        deploy(engine, template)
        world.one("source")["address"] = name
        engine.look("held")
        engine.restart()
        engine.look("held")
        assert "because address of source changed" in engine.findings()["reader"]["reason"]
        assert not world.writes
        engine.up(template)
        assert (world.one("reader")[name], engine.health) == (name, "converged")


def test_replace_true_lets_background_work_replace(engine, world):
    deploy(
        engine,
        WATCHED.replace("{value: {get_attr: [source, a", "{fixed: {get_attr: [source, a"),
        replace=True,
    )
    world.one("source")["address"] = "moved"
    engine.look()
    assert world.one("reader")["fixed"] == "moved"


def test_what_holds_data_is_not_recreated_by_repair_alone(engine, world):
    template = WATCHED.replace("source: {type: Thing", "source: {type: Disk")
    deploy(engine, template, drift="repair")
    world.one("source")["error"] = "I/O error"
    engine.look("held")
    assert not world.writes
    engine.up(template, settings={"drift": "repair"}, options=Options(repair=Repair.ALL))
    assert "error" not in world.one("source")


def test_a_count_that_shrinks_by_itself_deletes_no_member(engine, world):
    template = """
    resources:
      source: {type: Thing}
      group:
        type: OS::Heat::ResourceGroup
        properties:
          count: {yaql: {expression: "coalesce($.data, 1)", data: {get_attr: [source, value]}}}
          resource_def: {type: Thing}
    outputs: {members: {value: {get_attr: [group, refs]}}}
    """
    engine.up(template)
    world.one("source")["value"] = 3
    assert len(engine.look()["members"]) == 3
    world.one("source")["value"] = 2
    assert len(engine.look("held")["members"]) == 3
    assert world.labels() == ["0", "1", "2", "source"]
    engine.up(template)
    assert world.labels() == ["0", "1", "source"]


def test_a_paused_stack_is_watched_and_never_written(engine, world):
    template = (
        WATCHED
        + """  group:
    type: OS::Heat::AutoScalingGroup
    properties: {min_size: 1, max_size: 3, resource: {type: Thing}}
  up:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1
"""
    )
    deploy(engine, template, drift="repair", interval=0.1)
    engine.requests.pause(engine.stack, True)
    world.one("m1")["error"] = "stopped"
    engine.signal("up")
    engine.until(lambda: "group.m1" in engine.findings())
    engine.restart()
    engine.look("paused")
    assert not world.writes and "paused" in engine.events("up")[-1][2]
    engine.requests.pause(engine.stack, False)
    engine.becomes()
    assert world.take_writes() == [("create", "m1"), ("delete", "m1")]


def test_a_contested_field_is_backed_off_from_and_ignore_ends_it(engine, world):
    deploy(engine, drift="repair", interval=0.1)

    def fight():
        world.one("source")["value"] = {"owner": "them", "list": ["a", "b"]}
        return [reason for *_, reason in engine.events("source") if "contested" in reason][2:]

    assert "left alone for 0.8 s" in engine.until(fight)[0]
    assert engine.health == "contested"
    assert world.take_writes().count(("update", "source")) <= 6
    deploy(engine, drift="repair", interval=0.1, ignore=["value.owner"])
    fight()
    engine.look("converged")
    world.one("source")["value"] = {"owner": "them", "list": []}
    engine.until(lambda: world.one("source")["value"] == {"owner": "them", "list": ["a", "b"]})


def test_a_feedback_loop_through_attributes_is_slowed(engine, world):
    deploy(engine, interval=1)  # each round of the loop must fit in it, even on a busy machine

    def feed_back():
        world.one("source")["address"] = world.one("reader")["value"] + "x"
        return engine.health == "contested"

    engine.until(feed_back)
    assert len(world.take_writes()) < 10


def test_looks_that_find_nothing_store_nothing(engine):
    deploy(engine, interval=0.1)
    before = len(engine.events()), [vars(i) for i in engine.instances().values()]
    time.sleep(0.35)
    engine.look()
    assert (len(engine.events()), [vars(i) for i in engine.instances().values()]) == before


def test_ignore_stops_the_looking(engine, world):
    deploy(engine, drift="ignore")
    world.things.clear()
    engine.look("converged")
    assert engine.findings() == {}


def test_a_resource_marked_unhealthy_is_replaced_by_the_next_update(engine, world):
    deploy(engine)
    engine.requests.tell(engine.instance("reader"), MARK, {"unhealthy": True, "reason": "slow"})
    engine.becomes("drifted")
    assert not world.writes
    engine.up(WATCHED)
    assert world.take_writes() == [("create", "reader"), ("delete", "reader")]


def test_a_poll_that_began_before_a_user_asked_does_not_answer_for_them(engine, world):
    read, release = threading.Event(), threading.Event()

    class Slow(types_of(world)["Thing"]):
        def observe(self, ctx, props):
            seen = super().observe(ctx, props)
            read.set()
            release.wait(30)
            return seen

    engine.add_types(Slow)
    engine.up("resources: {it: {type: Slow, properties: {value: ours}}}")
    with ThreadPoolExecutor() as users:
        users.submit(engine.requests.observe, engine.stack)
        assert read.wait(30)
        world.one("it")["value"] = "theirs"
        second = users.submit(engine.requests.observe, engine.stack)
        engine.until(lambda: engine.worker._running[engine.id]._observer._outdated)
        release.set()
        second.result()
    assert engine.health == "drifted"


def test_drift_is_an_event_of_a_check_and_leaves_the_status(engine, world):
    engine.up("resources: {a: {type: Thing, properties: {value: blue}}}")
    for value, health in (("red", "drifted"), ("blue", "converged")):
        world.one("a")["value"] = value
        engine.look(health)
        assert (engine.instance("a").action, engine.instance("a").status) == ("CREATE", "COMPLETE")
    assert [each[1:] for each in engine.events("a")[2:]] == [
        ("CHECK_FAILED", "drift: value changed"),
        ("CHECK_COMPLETE", "drift: none now"),
    ]

"""Repair takes the gentlest step that can work, on evidence, within its limits."""

import pytest

from stoker.engine.apply import repair_limits
from stoker.engine.reconcile.inbox import MARK
from stoker.engine.runtime import clock, repair_controls
from stoker.engine.service.requests import Options
from stoker.engine.state import drift
from stoker.graph.planner.steps import Repair
from stoker.plugin import Failure, Retry

LONE = """
parameters:
  settings: {type: json}
  boot: {type: string, default: image}
convergence: {get_param: settings}
resources:
  it: {type: TYPE, properties: {fixed: {get_param: boot}, value: a, size: 1}}
"""
GROUP = """
parameters:
  settings: {type: json}
  boot: {type: string, default: image}
convergence: {get_param: settings}
resources:
  web:
    type: OS::Heat::ResourceGroup
    properties:
      count: 5
      resource_def: {type: Machine, properties: {fixed: {get_param: boot}}}
"""
POOL = """
    relationships: [{member_of: {target: pool, unhealthy: UNHEALTHY}}]
  pool: {type: Pool}
"""


def deploy(engine, template, kind="Machine", boot="image", **settings):
    settings = {"drift": "repair", **settings}
    engine.up(template.replace("TYPE", kind), settings=settings, boot=boot)
    engine.world.take_writes()


def look(engine, after=0):
    """Let time pass, poll, and return what was written for it."""
    engine.skip(after)
    engine.until(engine.is_idle)
    engine.requests.observe(engine.stack)
    engine.until(engine.is_idle)
    return engine.world.take_writes()


def harm(world, *labels, **how):
    for label in labels:
        world.one(label).update(how or {"error": "ERROR"})


def reason(engine, path="it"):
    return engine.findings()[path]["reason"]


def test_what_is_broken_is_mended_in_place_once_it_has_stayed_so(engine, world):
    deploy(engine, LONE)
    harm(world, "it", error="ERROR", mendable=True)
    assert look(engine) == look(engine, 20) == []
    assert reason(engine) == "ERROR; its repair waits for it to stay broken for its grace period"
    assert look(engine, 11) == [("repair", "it")]
    assert (look(engine), engine.health) == ([], "converged")


@pytest.mark.parametrize("between", [{"error": None}, {"pending": "it is migrating"}])
def test_the_grace_period_starts_again_unless_every_poll_agrees(engine, world, between):
    deploy(engine, LONE, interval=1000, grace=30)
    harm(world, "it")
    look(engine)
    harm(world, "it", **between)
    look(engine, 20)
    harm(world, "it", error="ERROR", pending=None)
    assert look(engine) == look(engine, 20) == []
    assert look(engine, 11) == [("repair", "it")]


def test_a_grace_period_shorter_than_the_interval_gets_a_poll_of_its_own(engine, world):
    deploy(engine, LONE, interval=1000, grace=0.2)
    harm(world, "it", error="ERROR", mendable=True)
    engine.requests.observe(engine.stack)
    engine.until(lambda: world.writes)


@pytest.mark.parametrize(
    ("kind", "boot", "said"),
    [
        ("Machine", "image", "it would be made afresh, with an empty disk"),
        ("Machine", "volume", "it would be made afresh, and a volume would be deleted with it"),
        ("Disk", "", "it holds data, and would be made afresh"),
        ("Balancer", "", "it carries traffic, and would be made afresh"),
    ],
)
def test_what_would_be_missed_is_held_whatever_else_is_updated(engine, world, kind, boot, said):
    deploy(engine, LONE, kind, boot, grace=0)
    harm(world, "it")
    assert look(engine) + look(engine) == [("repair", "it")] * (kind == "Machine")
    held = f"{said}, because it drifted (ERROR); `stoker up s --repair` allows it"
    assert (engine.health, reason(engine)) == ("held", held)
    bundle = engine.requests.bundle_of(engine.stack)
    engine.requests.update(engine.stack, bundle, Options(tags=["new"]))
    engine.wait()
    engine.becomes("held")
    assert not world.writes
    engine.requests.update(engine.stack, bundle, Options(repair=Repair.ALL))
    engine.wait()
    assert world.take_writes() == [("create", "it"), ("delete", "it")]


def test_what_is_protected_is_mended_and_never_replaced(engine, world):
    deploy(engine, LONE.replace("{type: TYPE", "{protect: true, type: TYPE"), grace=0, replace=True)
    harm(world, "it")
    assert look(engine) + look(engine) == [("repair", "it")]
    assert engine.health == "held" and "`protect: false`" in reason(engine)


def test_replace_true_lets_repair_replace_a_disk(engine, world):
    deploy(engine, LONE, "Disk", grace=0, replace=True)
    harm(world, "it")
    assert look(engine) == [("create", "it"), ("delete", "it")]


def test_an_update_neither_recreates_data_nor_interrupts_to_undo_drift(engine, world):
    for undo in (lambda: harm(world, "it", size=2), world.things.clear):
        deploy(engine, LONE, "Disk")
        undo()
        look(engine)
        engine.up(LONE.replace("TYPE", "Disk"), settings={"drift": "repair"})
        engine.becomes("held")
        assert not world.writes


def test_a_failed_check_does_not_have_the_next_update_replace_data(engine, world):
    deploy(engine, LONE, "Disk", drift="report")
    harm(world, "it")
    engine.act("CHECK", ends="FAILED")
    engine.up(LONE.replace("TYPE", "Disk"), settings={})
    assert not world.writes


@pytest.mark.parametrize("how", ["degraded", "pending"])
def test_a_check_fails_on_what_does_not_work_and_replaces_nothing(engine, world, how):
    deploy(engine, LONE)
    harm(world, "it", **{how: "its host is down"})
    engine.act("CHECK", ends="FAILED")
    assert "its host is down" in engine.stack.reason
    engine.up(LONE.replace("TYPE", "Machine"), settings={"drift": "repair"})
    assert not world.writes


def test_up_repair_too_tries_the_gentle_step_first(engine, world):
    deploy(engine, GROUP, drift="report")
    harm(world, "0", "1", "2", error="ERROR", mendable=True)
    harm(world, "3")
    engine.up(GROUP, settings={}, options=Options(repair=Repair.ALL))
    mended = [("repair", label) for label in "0123"]
    assert sorted(world.take_writes()) == [("create", "3"), ("delete", "3"), *mended]


def test_a_mend_that_fails_is_an_event_and_not_a_failed_resource(engine, world):
    deploy(engine, LONE, grace=0)
    world.faults["repair", "it"] = Failure("it cannot be rebooted")
    harm(world, "it")
    look(engine)
    assert (look(engine), engine.health, engine.instance("it").status) == ([], "held", "COMPLETE")
    assert any("it cannot be rebooted" in why for *_, why in engine.events("it"))


def test_nothing_is_written_while_nothing_is_certain(engine, world):
    deploy(engine, LONE, "Thing", grace=0)
    harm(world, "it", value="other", pending="it is migrating")
    assert (look(engine), engine.health) == ([], "converging")
    assert engine.waits() == ["it (it is migrating)"]
    assert (look(engine, 31), engine.health) == ([], "degraded")
    harm(world, "it", value="a", pending=None, degraded="it is in ERROR, and still serves")
    assert (look(engine, 31), engine.health) == ([], "degraded")


def test_old_evidence_is_not_acted_on(engine, world):
    deploy(engine, LONE, "Thing", grace=0)
    engine.requests.pause(engine.stack, True)
    harm(world, "it")
    look(engine)
    world.faults["observe", "it"] = Retry("504")
    look(engine, 3600)
    engine.requests.pause(engine.stack, False)
    engine.restart()
    assert (look(engine), engine.health) == ([], "failing")
    world.faults.clear()
    harm(world, "it", error=None)
    assert (look(engine), engine.health) == ([], "converged")


def test_a_member_that_stays_broken_is_replaced_unless_a_volume_would_go(engine, world):
    replaced = [("repair", "1"), ("create", "1"), ("delete", "1")]
    for boot, expected in (("image", replaced), ("volume", replaced[:1])):
        deploy(engine, GROUP, boot=boot)
        harm(world, "1")
        assert look(engine) + look(engine, 31) + look(engine, 31) == expected


def test_with_too_much_of_a_group_broken_all_is_held_until_less_is(engine, world):
    deploy(engine, GROUP)
    harm(world, "0", "1", "2", error="ERROR", mendable=True)
    assert (look(engine) + look(engine, 31), engine.health) == ([], "held")
    assert "mended in place, but 3 of the 5 members of web are broken" in reason(engine, "web.0")
    harm(world, "0", error=None)
    assert sorted(look(engine) + look(engine) + look(engine)) == [("repair", "1"), ("repair", "2")]


@pytest.mark.parametrize(("limit", "members", "most"), [("40%", 1, 1), ("40%", 10, 4), (0, 9, 1)])
def test_the_limit_is_never_less_than_one_member(engine, limit, members, most):
    deploy(engine, LONE, max_unhealthy=limit)
    assert engine.instance("it").spec.convergence.most_unhealthy(members) == most


def test_members_take_turns_and_one_that_stalls_yields(engine, world):
    deploy(engine, GROUP, grace=0, max_unhealthy="100%", interval=30)
    world.faults["repair", "0"] = "wait"
    harm(world, "0")
    engine.requests.observe(engine.stack)
    engine.until(lambda: engine.instance("web.0").execution.method)
    harm(world, "1", error="ERROR", mendable=True)
    engine.requests.observe(engine.stack)
    engine.until(lambda: "waits for the repair of another member" in reason(engine, "web.1"))
    engine.restart()
    engine.requests.observe(engine.stack)
    assert not world.writes
    engine.skip(400)
    engine.requests.observe(engine.stack)
    engine.until(lambda: world.writes == [("repair", "1", world.one("1")["id"])])


def test_no_limit_delays_what_is_stopped_or_gone(engine, world):
    deploy(engine, GROUP, max_unhealthy=1)
    engine.runtime.repair_rate = 0
    harm(world, "0", "1", stopped="it is off")
    for label in "234":
        del world.things[world.one(label)["id"]]
    written = sorted(write for write in look(engine) if write[0] != "delete")
    assert written == [*(("create", n) for n in "234"), ("resume", "0"), ("resume", "1")]


def test_the_rate_bounds_repairs_in_each_minute(engine, world):
    deploy(engine, GROUP, grace=0, max_unhealthy=5, interval=1000)
    engine.runtime.repair_rate = 2
    harm(world, *"012", error="ERROR", mendable=True)
    assert len([write for _ in range(4) for write in look(engine)]) == 2
    assert "--repair-rate" in next(iter(engine.findings().values()))["reason"]
    assert len(look(engine, 61)) == 1


def test_the_rate_is_shared_fairly_among_projects(engine):
    granted = []
    for second in range(0, 300, 5):
        clock.set_offset(second)
        for project in ["greedy"] * 3 + ["modest"]:
            if repair_controls.take_turn(engine.database, 2, project, asks_again_in=5):
                granted.append(project)
    assert len(granted) == 10 and granted[2:].count("modest") == 4


FOLLOWED = """  name: {type: Software, properties: {fixed: {get_attr: [it, address]}}}
  value: {type: OS::Heat::Value, properties: {value: {get_resource: it}}}
  other: {type: Thing, properties: {PROPERTY: {get_attr: [value, value]}}}
  last: {type: Thing, properties: {fixed: {get_attr: [other, address]}}}
"""


def test_a_replacement_is_held_whole_if_any_that_must_follow_would_be(engine, world):
    deploy(engine, LONE + FOLLOWED.replace("PROPERTY", "fixed"), "Thing", grace=0)
    harm(world, "it")
    assert (look(engine), engine.health) == ([], "held")
    assert "other could not follow (a change of fixed would replace it)" in reason(engine)
    del world.things[world.one("it")["id"]]
    assert ("create", "it") in look(engine) and engine.findings().keys() == {"other"}


def test_a_replacement_goes_ahead_if_all_can_follow(engine, world):
    deploy(engine, LONE + FOLLOWED.replace("PROPERTY", "value"), "Thing", grace=0)
    harm(world, "it")
    assert {("create", "it"), ("create", "name"), ("update", "other")} <= set(look(engine))
    assert engine.health == "converged"


def test_maintenance_stops_every_repair_and_leaves_a_pause_alone(engine, world):
    deploy(engine, GROUP, grace=0, interval=1000)
    repair_controls.set_maintenance(engine.database, True)
    harm(world, "0", error="ERROR", mendable=True)
    harm(world, "1", stopped="it is off")
    del world.things[world.one("2")["id"]]
    engine.requests.tell(engine.instance("web.3"), MARK, {"unhealthy": True, "reason": "slow"})
    engine.restart()
    assert look(engine) == [] and "maintenance off" in reason(engine, "web.1")
    engine.requests.pause(engine.stack, True)
    repair_controls.set_maintenance(engine.database, False)
    assert (look(engine), engine.health) == ([], "paused")
    engine.requests.pause(engine.stack, False)
    written = {write for _ in range(3) for write in look(engine, 6)}
    assert {("repair", "0"), ("resume", "1"), ("create", "2"), ("create", "3")} <= written


def test_each_change_of_health_is_an_event(engine, world):
    deploy(engine, LONE)
    for lack in ("its boot failed", None):
        harm(world, "it", degraded=lack)
        look(engine)
    assert engine.events("s")[2:] == [
        ("s", "CHECK_FAILED", "Health is degraded: it: its boot failed"),
        ("s", "CHECK_COMPLETE", "Health is converged"),
    ]


def test_a_member_that_fails_its_monitor_is_only_reported_by_default(engine, world):
    deploy(engine, GROUP + POOL.replace("UNHEALTHY", "report"), grace=0)
    harm(world, "1", answer="500")
    assert (look(engine) + look(engine, 3700), engine.health) == ([], "degraded")


def test_with_unhealthy_replace_it_is_mended_and_then_replaced(engine, world):
    deploy(engine, GROUP + POOL.replace("UNHEALTHY", "replace"))
    harm(world, "1", answer="500")
    assert look(engine) == []
    assert reason(engine, "web.1").startswith("500; its repair waits")
    assert look(engine, 31) == [("restart", "1")]
    written = look(engine, 31) + look(engine, 31)
    assert sorted(written) == [("create", "1"), ("delete", "1"), ("link", "1"), ("unlink", "1")]
    assert (look(engine), engine.health) == ([], "converged")


def test_a_member_that_is_starting_has_the_stacks_time_out(engine, world):
    deploy(engine, GROUP + POOL.replace("UNHEALTHY", "replace"), grace=0)
    harm(world, "1", stopped="it is off", answer="refused")
    assert look(engine) + look(engine, 3000) == [("resume", "1")]
    assert look(engine, 700)[0] == ("restart", "1")


def test_up_repair_replaces_members_that_all_fail_their_monitor(engine, world):
    deploy(engine, GROUP + POOL.replace("UNHEALTHY", "replace"))
    harm(world, *"01234", answer="500")
    assert (look(engine) + look(engine, 31), engine.health) == ([], "held")
    bundle = engine.requests.bundle_of(engine.stack)
    engine.requests.update(engine.stack, bundle, Options(repair=Repair.ALL))
    engine.wait()
    assert len(world.serving()) == 5 and engine.look() == {}


def test_what_is_held_for_one_thing_is_still_started_and_mended(engine, world):
    deploy(engine, LONE)
    harm(world, "it", size=2)
    assert (look(engine), engine.health) == ([], "held")
    harm(world, "it", stopped="it is off")
    assert (look(engine), engine.health) == ([("resume", "it")], "held")
    harm(world, "it", error="ERROR", mendable=True)
    assert look(engine) + look(engine, 31) == [("repair", "it")]


def test_a_hold_ends_when_the_follower_can_follow_again(engine, world):
    reader = "  reader: {type: Disk, properties: {value: {get_attr: [it, address]}}}\n"
    deploy(engine, LONE + reader, "Thing", grace=0)
    reader = world.things.pop(world.one("reader")["id"])
    look(engine)
    harm(world, "it")
    assert look(engine) == [] and "reader could not follow" in reason(engine)
    world.things[reader["id"]] = reader
    assert ("create", "it") in look(engine) + look(engine)


def test_a_hold_ends_with_the_mark_that_caused_it(engine, world):
    deploy(engine, LONE, "Disk")
    for unhealthy, health in ((True, "held"), (False, "converged")):
        engine.requests.tell(engine.instance("it"), MARK, {"unhealthy": unhealthy, "reason": "?"})
        assert (look(engine), engine.health) == ([], health)


def test_a_resource_chain_is_no_group_of_equals(engine, world):
    chain = GROUP.partition("    type: OS")[0] + (
        "    type: OS::Heat::ResourceChain\n    properties: {resources: [Machine, Thing]}\n"
    )
    deploy(engine, chain, grace=0)
    harm(world, "0")
    assert (look(engine) + look(engine), engine.health) == ([("repair", "0")], "held")


def test_maintenance_stops_the_retries_of_a_replacement(engine, world):
    deploy(engine, LONE)
    world.faults["create", "it"] = Failure("no host")
    world.things.clear()
    look(engine)
    repair_controls.set_maintenance(engine.database, True)
    world.faults.clear()
    assert look(engine, 200) == []
    repair_controls.set_maintenance(engine.database, False)
    assert ("create", "it") in look(engine, 200)


def test_a_member_whose_replacement_fails_still_counts_as_broken(engine, world):
    deploy(engine, GROUP, grace=0)
    for label in "01":
        world.faults["create", label] = Failure("no host")
        harm(world, label)
        look(engine), look(engine)
    harm(world, "2")
    assert look(engine) == [] and "3 of the 5" in reason(engine, "web.2")


def test_with_no_grace_all_of_one_poll_is_heard_before_any_repair(engine, world, monkeypatch):
    deploy(engine, GROUP, grace=0)
    kind = type(engine.runtime.catalogs["local"].get("Machine"))
    observe = kind.observe

    def slowly(self, ctx, props):
        if ctx.name != "0":
            engine.until(lambda: engine.instance("web.0").observed.drift)
        return observe(self, ctx, props)

    monkeypatch.setattr(kind, "observe", slowly)
    harm(world, *"01234")
    assert (look(engine), engine.health) == ([], "held")


def test_an_interrupted_member_is_back_in_its_pool_before_the_next_leaves(engine, world):
    sized = GROUP.replace("{fixed: {get_param: boot}}", "{size: 1}")
    deploy(engine, sized + POOL.replace("UNHEALTHY", "report"), replace=True, interval=0.1)
    harm(world, *"01234", size=2)
    engine.until(lambda: [world.one(label)["size"] for label in "01234"] == [1] * 5)
    assert world.sizes == [4] * 5


def test_a_member_keeps_its_turn_between_its_repair_and_its_new_link(engine):
    deploy(engine, GROUP + POOL.replace("UNHEALTHY", "report"))
    engine.until(engine.is_idle)
    state, live = engine.state, engine.worker._cached.take(engine.id)
    repaired = state.instances[engine.instance("web.0").id]
    asking = live._running.converge.node_of(engine.instance("web.1"))
    drift.set_disturbed(state, repaired)
    state.move(repaired, repaired.action, repaired.status)
    assert not repair_limits.is_anothers_turn(state, asking)
    state.remove(*state.links_of(repaired))
    assert repair_limits.is_anothers_turn(state, asking)


def test_repeated_replacements_back_off(engine, world):
    deploy(engine, LONE)
    made = 0
    for _ in range(5):
        world.things.clear()
        made += ("create", "it") in look(engine)
    assert (made, engine.health) == (3, "contested")
    assert ("create", "it") in look(engine, 200)


@pytest.mark.parametrize("grace", [0, 30])
def test_a_broken_server_is_left_alone_while_it_passes_its_monitor(engine, world, grace):
    deploy(engine, GROUP + POOL.replace("UNHEALTHY", "report"), grace=grace)
    harm(world, "1", error="ERROR", serves=True)
    assert (look(engine) + look(engine, 31), engine.health) == ([], "degraded")
    engine.restart()
    assert (look(engine) + look(engine, 31), engine.health) == ([], "degraded")
    assert reason(engine, "web.1").endswith("to fail its monitor, which it still passes")
    harm(world, "1", answer="refused")
    assert (look(engine) + look(engine, 31))[0] == ("repair", "1")


NESTED = """
heat_template_version: rocky
parameters: {n: {type: string}}
resources:
  port: {type: Balancer, properties: {label: {list_join: ["", [port, {get_param: n}]]}}}
  disk: {type: Disk, properties: {label: {list_join: ["", [disk, {get_param: n}]]}}}
  server: {type: Machine, properties: {label: {get_param: n}, size: {get_resource: port}}}
  mount:
    type: Software
    properties: {fixed: [{get_resource: server}, {get_resource: disk}]}
"""


def test_in_a_nested_member_only_what_can_go_is_replaced(engine, world):
    member = '{type: member.yaml, properties: {n: "%index%"}}'
    template = GROUP.replace("{type: Machine, properties: {fixed: {get_param: boot}}}", member)
    template += POOL.replace("UNHEALTHY", "report")
    engine.up(template, files={"member.yaml": NESTED}, settings={"drift": "repair", "grace": 0})
    world.take_writes()
    harm(world, "port0", "disk0", "1", "2")
    assert look(engine) == [] and "3 of the 5" in reason(engine, "web.1.server")
    harm(world, "2", error=None)
    written = look(engine)
    engine.restart()
    written += look(engine) + look(engine)
    assert {label for _, label in written} == {"1", "mount"} and ("create", "1") in written
    assert "server could not follow" in reason(engine, "web.0.port")
    assert engine.findings().keys() == {"web.0.port", "web.0.disk"} and len(world.serving()) == 5

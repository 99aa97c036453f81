"""The autoscaler, on a metric that the test sets and a clock that it moves."""

import math
import random
import threading

import pytest

from stoker.engine.runtime import clock
from stoker.hot.diagnostics import Invalid
from stoker.plugin import Retry
from stoker.providers.autoscaler import Autoscaler, Metric
from tests.support.engine import Engine

INTERVAL = 100
TIER = f"""
convergence: {{interval: {INTERVAL}}}
parameters:
  release: {{type: string, default: one}}
  scaled: {{type: boolean, default: true}}
  cooldown: {{type: number, default: 0}}
conditions: {{scaled: {{get_param: scaled}}}}
resources:
  web:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 6
      desired_capacity: 2
      cooldown: {{get_param: cooldown}}
      rolling_updates: {{min_in_service: 6, max_batch_size: 1}}
      resource: {{type: Thing, properties: {{label: member, fixed: {{get_param: release}}}}}}
  scaler:
    type: Gauge
    condition: scaled
    properties: {{group: {{get_resource: web}}, metric: {{pool: load}}, per_member: 10}}
  reader: {{type: Thing, properties: {{value: {{get_attr: [web, current_size]}}}}}}
"""


@pytest.fixture
def gauges(engine):
    """The value of each `pool` that a Gauge names, or the error that reading it raises."""
    values = {"load": 20}

    class Gauge(Autoscaler):
        def measure(self, ctx, props):
            if isinstance(value := values[props.metric.pool], Exception):
                raise value
            given = props.as_dict() | {"metric": Metric.of(value=value).as_dict()}
            return super().measure(ctx, self.Properties.of(**given))

    engine.add_types(Gauge)
    return values


def sample(engine, times=1, group="web"):
    """Let so many intervals pass, and give the group's size."""
    for _ in range(times):
        moment = clock.now() + INTERVAL
        engine.skip(INTERVAL)
        engine.until(lambda: all(s.metric.asked_at >= moment for s in engine.state.autoscalers()))  # noqa: B023
        engine.until(lambda: engine.health != "converging" or engine.status.endswith("PROGRESS"))
    return len(engine.members(group))


def deploy(engine, template=TIER, **more):
    engine.up(template, **more)
    engine.becomes()


def test_it_grows_at_once_and_shrinks_when_fewer_have_long_been_enough(engine, world, gauges):
    deploy(engine)
    gauges["load"] = 41
    assert sample(engine) == 5 and world.one("reader")["value"] == 5
    cause = "web was scaled from 2 to 5 by scaler, for a metric of 41, at 10 per member"
    assert cause in engine.events("web.m5")[0][2]
    assert engine.events("scaler")[-1][1:] == ("SIGNAL_COMPLETE", cause.replace(" by scaler", ""))
    gauges["load"] = 1e300
    assert sample(engine) == 6
    gauges["load"] = 0
    assert [sample(engine) for _ in range(4)] == [6, 6, 6, 1]


@pytest.mark.parametrize("seed", range(2))
def test_its_size_is_always_the_most_that_was_needed_of_late(engine, gauges, seed):
    deploy(engine)
    chance, needs = random.Random(seed), [2]
    for _ in range(20):
        gauges["load"] = chance.choice([0, 9, 10, 11, 20, 21, chance.uniform(0, 70)])
        needs.append(min(6, max(1, math.ceil(gauges["load"] / 10))))
        if chance.random() < 0.2:
            engine.restart()
        assert sample(engine) == max(needs[-4:]), needs


def test_no_data_changes_nothing_shows_in_health_and_is_no_proof_of_low_load(engine, gauges):
    gauges["load"] = 40
    deploy(engine)
    gauges["load"] = 0
    assert sample(engine, 3) == 4
    gauges["load"] = Retry("the gauge is away")
    assert sample(engine, 4) == 4 and engine.health == "degraded"
    assert "no data, so it changes nothing: the gauge" in engine.findings()["scaler"]["reason"]
    assert len([each for each in engine.events("scaler") if "no data" in each[2]]) == 1
    gauges["load"] = 0
    assert [sample(engine) for _ in range(4)] == [4, 4, 4, 1] and engine.health == "converged"


@pytest.mark.parametrize(("load", "health"), [(20, "converged"), (Retry("away"), "degraded")])
def test_no_data_during_a_create_counts_only_if_it_outlasts_that(
    engine, world, gauges, load, health
):
    gauges["load"], world.faults["create", "reader"] = Retry("the pool is starting"), "wait"
    engine.begin(TIER)
    engine.until(lambda: any(each.metric.asked_at for each in engine.state.autoscalers()))
    gauges["load"] = load
    world.faults.clear()
    engine.wait()
    engine.becomes(health)
    assert ("degraded" in str(engine.events())) == (health == "degraded")


@pytest.mark.parametrize("operation", ["update", "delete"])
def test_a_source_that_hangs_delays_no_operation(engine, gauges, monkeypatch, operation):
    deploy(engine)
    hung, release = threading.Event(), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(Autoscaler, "measure", lambda *_: hung.set() or release.wait(60))
        engine.skip(INTERVAL)
        engine.until(hung.is_set)
    engine.skip(2)
    try:
        engine.up(TIER) if operation == "update" else engine.down()
        engine.becomes()
    finally:
        release.set()
    assert "degraded" not in str(engine.events())


def test_it_asks_no_more_often_than_the_operator_allows(engine, gauges):
    engine.runtime.operator_settings.shortest_interval = INTERVAL
    deploy(engine, TIER.replace(f"interval: {INTERVAL}", "interval: 0.1"))
    gauges["load"] = 0
    engine.skip(INTERVAL / 2)
    engine.until(engine.is_idle)
    assert engine.instance("scaler").metric.value == 20
    assert [sample(engine) for _ in range(4)] == [2, 2, 2, 1]


def test_time_in_which_no_server_ran_does_not_count(engine, gauges):
    gauges["load"] = 40
    deploy(engine)
    gauges["load"] = 0
    sample(engine)
    engine.stop()
    clock.set_offset(3600)
    engine.start()
    assert [sample(engine) for _ in range(2)] == [4, 4]
    assert sample(engine, 2) == 1


def test_another_server_goes_on_where_the_first_left_off(tmp_path, postgres, engine, gauges):
    (home := tmp_path / "both").mkdir()
    first = Engine(home, postgres.new_database())
    second = Engine(home, first.url, first.world)
    try:
        for each in (first, second):
            each.add_types(*engine.added.values())
        gauges["load"] = 40
        deploy(first)
        gauges["load"], second.id = 0, first.id
        assert [sample(each) for each in (second, first)] == [4, 4]
    finally:
        first.stop()
    try:
        assert [sample(second) for _ in range(2)] == [4, 1]
        assert [each[1] for each in second.events("scaler")].count("SIGNAL_COMPLETE") == 2
    finally:
        second.stop()


def test_an_update_leaves_its_size_alone_until_the_autoscaler_is_removed(engine, world, gauges):
    gauges["load"] = 40
    deploy(engine)
    assert engine.plan(TIER) == {}
    world.take_writes()
    deploy(engine, TIER.replace("desired_capacity: 2", "desired_capacity: 1"))
    assert world.take_writes() == []
    assert {"web.m1", "web.m2"} <= engine.plan(TIER, scaled=False).keys()
    deploy(engine, scaled=False)
    engine.scale("web", 4)
    world.take_writes()
    deploy(engine)
    assert world.take_writes() == []


def test_it_may_be_in_another_template_than_its_resource_group(engine, gauges):
    template = f"""
    convergence: {{interval: {INTERVAL}}}
    resources:
      web: {{type: OS::Heat::ResourceGroup, properties: {{resource_def: {{type: Thing}}}}}}
      rules: {{type: rules.yaml, properties: {{group: {{get_resource: web}}}}}}
    """
    rules = """
    heat_template_version: rocky
    parameters: {group: {type: string}}
    resources:
      scaler:
        type: Gauge
        properties: {group: {get_param: group}, metric: {pool: load}, per_member: 10}
    """
    deploy(engine, template, files={"rules.yaml": rules})
    assert engine.members("web") == ["0", "1"]
    assert engine.plan(template, files={"rules.yaml": rules}) == {}
    gauges["load"] = 1e12
    assert sample(engine) == 2 and "it cannot scale web" in str(engine.findings())


def test_during_a_rollout_it_only_grows_and_counts_no_surge_member(engine, world, gauges):
    gauges["load"] = 30
    deploy(engine)
    world.faults["delete", "member"] = "wait"
    engine.begin(TIER, release="two")
    engine.until(lambda: any("spare" in name for name in engine.members("web")) and engine.waits())
    assert sample(engine, 4) > 3
    gauges["load"] = 10
    sample(engine, 5)
    assert len([each for each in engine.events("scaler") if "scaled" in each[2]]) == 1
    gauges["load"] = 40
    sample(engine)
    assert "from 3 to 4" in engine.events("scaler")[-1][2]
    world.faults.clear()
    engine.wait()
    assert sample(engine) == 4
    assert [each["fixed"] for each in world.labelled("member")] == ["two"] * 4


@pytest.mark.parametrize("state", ["error", "stopped"])
def test_a_dead_member_adds_none_and_is_the_first_to_go(engine, world, gauges, state):
    gauges["load"] = 30
    deploy(engine)
    world.things[engine.instance("web.m2").physical_id][state] = "it is down"
    engine.look("drifted")
    assert sample(engine, 4) == 3
    gauges["load"] = 20
    sample(engine, 4)
    assert engine.members("web") == ["m1", "m3"]


def test_a_size_that_a_user_has_raised_lasts_as_long_as_one_that_was_needed(engine, gauges):
    deploy(engine)
    sample(engine, 4)
    engine.scale("web", 5)
    assert [sample(engine) for _ in range(4)] == [5, 5, 5, 2]


def test_it_heeds_a_pause_and_the_cooldown(engine, gauges):
    deploy(engine, cooldown=250)
    gauges["load"] = 30
    assert [sample(engine) for _ in range(3)] == [2, 2, 3]
    engine.requests.pause(engine.stack, True)
    gauges["load"] = 50
    assert sample(engine, 3) == 3
    engine.requests.pause(engine.stack, False)
    assert sample(engine) == 5


def test_of_two_autoscalers_the_one_that_needs_more_decides(engine, gauges):
    other = """  other:
    type: Gauge
    properties:
      {group: {get_resource: web}, metric: {pool: other}, per_member: 1, scale_in_after: 0}
    """
    gauges["other"] = 4
    deploy(engine, TIER + other)
    assert [sample(engine) for _ in range(5)] == [4] * 5
    gauges["other"] = Retry("away")
    assert sample(engine, 5) == 4
    gauges["load"] = 50
    assert sample(engine) == 5


def test_a_value_is_followed_as_soon_as_it_changes(engine):
    template = TIER.replace("Gauge", "Stoker::Autoscaler").replace(
        "per_member: 10", "per_member: 0.7"
    )
    deploy(engine, template.replace("pool: load", "value: 2.1"))
    assert len(engine.members("web")) == 3
    deploy(engine, template.replace("pool: load", "value: 2.2"))
    assert len(engine.members("web")) == 4


def test_what_is_no_group_shows_in_health(engine, gauges):
    engine.up(TIER.replace("group: {get_resource: web}", "group: {get_resource: reader}"))
    engine.becomes("degraded")
    assert "is no group that this stack can scale" in engine.findings()["scaler"]["reason"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pool: load", "", 'give one of "pool"'),
        ("pool: load", "pool: load, value: 1", 'give one of "pool"'),
        ("per_member: 10", "per_member: 0", "more than 0"),
        ("pool: load", "prometheus: {query: up}", 'give "url" or "connection"'),
        ("pool: load", "prometheus: {query: up, url: 'ftp://a'}", "not an http"),
        ("pool: load", "prometheus: {query: up, connection: c}", 'no connection "c"'),
        (
            "pool: load",
            "prometheus: {query: up, connection: c, url: 'http://a'}",
            "cannot be given",
        ),
    ],
)
def test_mistakes_are_refused_before_anything_is_made(engine, gauges, old, new, message):
    with pytest.raises(Invalid) as raised:
        engine.begin(TIER.replace(old, new))
    assert message in str([each.message for each in raised.value.reports]).replace("\\", "")


def test_a_secret_value_is_in_no_event(engine):
    template = TIER.replace("Gauge", "Stoker::Autoscaler")
    template = template.replace("default: 0}", "default: 0}\n  n: {type: number, hidden: true}")
    deploy(engine, template.replace("pool: load", "value: {get_param: n}"), n=31.5)
    assert engine.events("scaler")[-1][2] == "web was scaled from 2 to 4, for a secret metric"

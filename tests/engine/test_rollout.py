"""A rollout's steps, their order and their cost."""

import pytest

from stoker.engine.apply.converge import Converge
from stoker.graph.planner.order import Order
from stoker.graph.relationships.ends import Ends

GROUP = """
parameters: {count: {type: number}, fixed: {type: string}, rolling: {type: json}}
resources:
  group:
    type: OS::Heat::ResourceGroup
    update_policy: {rolling_update: {get_param: rolling}}
    properties:
      count: {get_param: count}
      resource_def: {type: %s, properties: {fixed: {get_param: fixed}}}
"""
FILES = {
    "member.yaml": """
    heat_template_version: rocky
    parameters: {fixed: {type: string}}
    resources: {host: {type: Thing, properties: {fixed: {get_param: fixed}}}}
    """
}


def counted(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(None) or real(*a, **k))
    return calls


@pytest.mark.parametrize("member", ["Thing", "member.yaml"])
def test_a_step_decides_about_its_batch_and_not_its_group(engine, world, monkeypatch, member):
    given = {"files": FILES, "count": 40, "rolling": {"max_batch_size": 1}}
    engine.up(GROUP % member, fixed="a", **given)
    decisions = counted(monkeypatch, Converge, "_resource")
    visits = counted(monkeypatch, Order, "_visit")
    engine.up(GROUP % member, fixed="b", **given)
    assert [thing["fixed"] for thing in world.things.values()] == ["b"] * 40
    assert world.most_at_once == 41
    assert 40 < len(decisions) < 40 * 6 and len(visits) == 40


@pytest.mark.parametrize("changed", ["fixed", "size"])
def test_a_step_evaluates_only_the_links_of_its_batch(engine, world, monkeypatch, changed):
    group = (GROUP % "Server").replace("properties: {fixed:", f"properties: {{{changed}:")
    template = f"{group}    relationships: [member_of: pool]\n  pool: {{type: Pool}}"
    given = {"count": 16, "rolling": {"max_batch_size": 1}}
    engine.up(template, fixed="a", **given)
    evaluations = counted(monkeypatch, Ends, "properties")
    visits = counted(monkeypatch, Order, "_visit")
    engine.up(template, fixed="b", **given)
    changed_ones = sorted(id for id, thing in world.things.items() if thing[changed] == "b")
    assert world.serving() == changed_ones == sorted(world.verified) and min(world.sizes) >= 15
    assert len(changed_ones) == 16 > len(evaluations) and len(visits) < 16 * 8


def test_members_go_in_order_with_a_pause_between_batches(engine, world):
    given = {"count": 5, "rolling": {"max_batch_size": 2, "pause_time": 600}}
    engine.up(GROUP % "Thing", fixed="a", **given)
    world.take_writes()
    engine.begin(GROUP % "Thing", fixed="b", **given)
    for batch in ("01", "23", "4"):
        engine.until(lambda batch=batch: len(world.writes) >= 2 * len(batch) and engine.is_idle())
        assert sorted(world.take_writes()) == [(m, n) for m in ("create", "delete") for n in batch]
        engine.skip(600)
    engine.wait()

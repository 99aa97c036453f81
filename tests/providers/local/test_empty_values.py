"""Null, empty and absent properties on the local cloud."""

import pytest

from stoker.graph.evaluation import checks
from stoker.store import instance_format
from tests.support import empty_values
from tests.support.empty_values import NEARLY_ALL, expected, source, subnet
from tests.support.stack import template


@pytest.fixture(autouse=True)
def _deleted(engine):
    yield
    engine.down()


def changes(engine, source):
    return {
        path: each.action for path, each in engine.plan(source).items() if each.action != "keep"
    }


def test_they_mean_what_they_mean_in_heat(engine):
    for step in (0, 1):
        assert engine.up(source(step)) == expected(step)
        assert engine.look() == expected(step) and changes(engine, source(step)) == {}


def test_undoing_an_update_gives_a_subnet_its_gateway_and_pools_back(engine):
    empty_values.check_that_undoing_keeps_the_layout(engine)


def test_rewriting_a_servers_networks_swaps_no_addresses(engine):
    empty_values.check_that_rewriting_networks_swaps_no_addresses(engine, image="i", flavor="f")


def test_empty_text_that_leaves_a_choice_to_the_cloud_is_no_drift(engine):
    engine.up(template("v: {type: OS::Cinder::Volume, properties: {size: 1, name: ''}}"))
    engine.look()
    assert engine.findings() == {}


def test_a_null_that_an_older_release_ignored_stays_so_until_it_is_edited(engine, monkeypatch):
    def stack(gateway_ip, pools=None):
        more = """
group: {type: OS::Neutron::SecurityGroup, description: its own}
router: {type: OS::Neutron::Router, properties: {ha: null}}
"""
        found = subnet(more, gateway_ip=gateway_ip, **pools or {})
        return found | {"convergence": {"drift": "repair"}}

    with monkeypatch.context() as older:
        older.setattr(checks, "fill_nulls", lambda schema, given: given)
        older.setattr(checks, "_with_description", lambda *arguments: arguments[-1])
        older.setitem(instance_format._WRITERS, "kept_literal", lambda value: None)
        made = engine.up(stack(None))
        engine.restart()
    assert made == {"layout": ["10.7.0.1", NEARLY_ALL]}
    assert engine.instance("subnet").spec.kept_literal is None
    events = engine.events("subnet"), engine.events("group"), engine.events("router")
    assert engine.look() == made and changes(engine, stack(None)) == {}
    assert engine.up(stack(None)) == engine.look() == made
    assert (engine.events("subnet"), engine.events("group"), engine.events("router")) == events
    assert engine.up(stack(None, {"allocation_pools": None})) == {"layout": ["10.7.0.1", []]}
    assert engine.up(stack("", {"allocation_pools": None})) == {"layout": [None, []]}
    assert changes(engine, stack(None, {"allocation_pools": []})) == {}

"""What the schemas of Heat's types make of a null."""

import pytest

from stoker.graph.model.desired import Desired
from stoker.graph.model.target import Target
from stoker.graph.planner.choice import choose
from stoker.graph.planner.steps import Occasion
from stoker.hot.properties import EMPTY, check_properties, fill_nulls
from stoker.hot.values import conceal, reveal
from stoker.instance import Applied
from stoker.plugin import GroupType
from stoker.plugin.catalog import Catalog
from stoker.plugin.schema import rules
from stoker.providers.schemas.security_group import SecurityGroupProperties
from tests.graph.rig import instance

CATALOG = Catalog.installed("openstack")


def replaced_by_a_null(name):
    kind = CATALOG.get(name)
    schema = rules(kind.Properties)
    for key, rule in schema.items():
        if rule.required or rule.default is not None or rule.type in ("integer", "number", "any"):
            continue
        before, refused = check_properties({key: rule}, {key: EMPTY[rule.type]}, name)
        after, _ = check_properties({key: rule}, fill_nulls(schema, {key: None}), name)
        if rule.replaces and not refused:
            stored = instance(implementation=name, applied=Applied(before))
            if choose(Desired(Target(name, kind), after), [stored], Occasion())[1].action != "keep":
                yield f"{name}.{key}"


def test_writing_an_empty_value_as_null_replaces_nothing():
    names = [name for name in CATALOG.names() if name.startswith(("OS::", "AWS::"))]
    plain = [name for name in names if not isinstance(CATALOG.get(name), GroupType)]
    assert "OS::Nova::Server" in plain
    assert [each for name in plain for each in replaced_by_a_null(name)] == []


@pytest.mark.parametrize(("protocol", "port"), [("icmp", 0), (58, 0), ("tcp", None), (None, None)])
@pytest.mark.parametrize("mark", [list, conceal])
def test_a_null_port_is_zero_only_where_neutron_takes_that(protocol, port, mark):
    given = {"rules": mark([{"protocol": protocol, "port_range_min": None}])}
    filled = fill_nulls(rules(SecurityGroupProperties), given)
    assert type(filled["rules"]) is type(given["rules"])
    assert reveal(filled)["rules"][0]["port_range_min"] == port

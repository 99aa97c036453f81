"""Each type has the properties and attributes that Heat gives it."""

import json

import pytest

from conformance.outside import SHARED
from stoker.graph.export.type_schema import describe_type
from stoker.plugin.catalog import Catalog
from stoker.plugin.heat_types import HEAT_TYPES
from stoker.plugin.schema import rules

THEIRS = json.loads((SHARED / "heat/resource-types.json").read_text())
CATALOG = Catalog.installed("local")


def test_every_type_of_heat_is_known_by_name():
    assert THEIRS.keys() <= HEAT_TYPES


@pytest.mark.parametrize(
    "name", [n for n in CATALOG.names() if n in THEIRS and not THEIRS[n].get("does_nothing")]
)
def test_a_type_has_heats_properties_and_attributes(name):
    ours, theirs = rules(CATALOG.get(name).Properties), THEIRS[name]
    spellings = {each: rule for key, rule in ours.items() for each in (key, *rule.formerly)}
    assert spellings.keys() == theirs["properties"].keys()
    assert {key: rule.type for key, rule in ours.items()} == {
        key: theirs["properties"][key]["type"] for key in ours
    }
    assert describe_type(CATALOG, name)["attributes"].keys() >= theirs["attributes"].keys()

import json
import subprocess
import sys

import pytest

from conformance.outside import PEER, SHARED, TOOLS
from stoker.graph.export.type_schema import describe_type
from stoker.plugin.catalog import Catalog
from stoker.plugin.heat_types import HEAT_TYPES
from stoker.plugin.schema import rules

THEIRS = json.loads((SHARED / "heat/resource-types.json").read_text())
CATALOG = Catalog.installed("local")


def run(tool, *arguments):
    done = subprocess.run(
        [sys.executable, TOOLS / tool, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr[-5000:]
    return done.stdout


@pytest.fixture
def endpoint(stoker):
    return stoker.serve("--auth", "none").url + "/v1/demo"


@pytest.mark.timeout(1800)
def test_heats_own_tests_pass(endpoint):
    run("heat-suite", PEER, endpoint, "--only", SHARED / "heat/suite.txt", "--jobs", "8")


@pytest.mark.timeout(900)
@pytest.mark.parametrize("cases", ["heat/language.json", "corpus/tripleo.json.gz"])
def test_every_recorded_answer_is_matched(endpoint, cases):
    run("replay", endpoint, SHARED / cases)


def test_most_public_templates_validate(endpoint):
    report = run("replay", endpoint, SHARED / "corpus/templates.json", "--at-least", "85")
    assert "crashed" not in report and "could not be found" not in report


def test_every_benchmark_case_is_correct(endpoint):
    cases = ("single", "flat100", "chain100", "many20x10", "group100", "flat1000")
    run("heatbench", endpoint, "--cases", *cases)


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

import json

import pytest

from stoker.hot.convergence import Convergence, check_convergence
from stoker.hot.expressions import MapOf
from stoker.hot.template import NOTHING
from stoker.hot.values import UNKNOWN, Secret
from stoker.hot.versions import VERSIONS
from tests.hot.rig import Checked, blueprint

PLACE = blueprint("convergence: {}").template.convergence_place
ENVIRONMENT = """
    resource_registry:
      resources:
        web1: {convergence: {drift: ignore}}
        "web*":
          convergence: {drift: repair, ignore: [name]}
          server: {convergence: {interval: 5}}
"""


def test_a_map_gives_only_the_settings_that_it_names():
    given = {"drift": "repair", "ignore": ["name"], "interval": "5", "replace": Secret("True")}
    settings, problems = check_convergence(given | {"propagate": UNKNOWN}, PLACE)
    assert not problems
    assert "propagate" not in settings
    assert Convergence(**settings) == Convergence("repair", True, True, ("name",), 5)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("{drift: repare}", 'did you mean "repair"?'),
        ("{drfit: repair, replace: {get_param: p}}", 'did you mean "drift"?'),
        ("repair", 'write {drift: "repair"}'),
        ("[drift]", "must be a map"),
        ("{replace: maybe}", "true or false"),
        ("{ignore: name}", "write [name]"),
        ("{interval: 30s}", "no unit"),
        ("{interval: 0}", "drift: ignore"),
        ("{interval: true}", "seconds"),
        ("{grace: -1}", "between 0 and"),
        ("{max_unhealthy: 0.4}", "write 2, or 40%"),
        ("{max_unhealthy: 101%}", "up to 100%"),
        ("{max_unhealthy: true}", "a number of members"),
    ],
)
def test_a_mistake_is_reported_where_it_is_written(written, said):
    found = Checked(f"convergence: {written}\nparameters: {{p: {{type: boolean}}}}")
    assert (found.only().severity, found.only().line) == ("error", 2)
    assert said in found.text


@pytest.mark.parametrize("value", [{"drift": Secret("repare")}, Secret({"drift": "repare"})])
def test_a_wrong_secret_is_not_shown(value):
    (problem,) = check_convergence(value, PLACE)[1]
    assert "repare" not in problem.message
    assert problem.hint is None


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.date)
def test_every_version_takes_it_on_a_template_and_on_a_resource(version):
    spell, call = version.spell, {"get_param" if version.is_hot else "Ref": "mode"}
    plain = {spell("type"): "OS::Heat::None"}
    resources = {"a": plain | {spell("convergence"): {"drift": call}}, "b": plain}
    top = {spell("convergence"): {"interval": 5}, spell("resources"): resources}
    read = blueprint({version.key: version.date} | top)
    assert not list(read.problems)
    assert read.template.convergence.value == {"interval": 5}
    assert type(read.template.resources["a"].convergence) is MapOf
    assert read.template.resources["b"].convergence is NOTHING


@pytest.mark.parametrize("again", [False, True])
def test_the_environment_gives_it_by_glob_and_the_exact_name_wins(again):
    environment = blueprint("", ENVIRONMENT).environment
    if again:
        environment = blueprint("", json.dumps(environment.as_data())).environment
    registry = environment.registry
    assert registry.convergence("web1") == {"drift": "ignore", "ignore": ("name",)}
    assert registry.convergence("web2") == {"drift": "repair", "ignore": ("name",)}
    assert registry.convergence("db") == {}
    assert registry.inside("web2", None).convergence("server") == {"interval": 5}
    assert list(registry.inside("web2", None).resources) == ["server"]


def test_a_later_environment_adds_to_a_resources_settings():
    later = "resource_registry: {resources: {web1: {convergence: {replace: true}}}}"
    found = blueprint("", ENVIRONMENT, later).environment.registry.convergence("web1")
    assert found == {"drift": "ignore", "ignore": ("name",), "replace": True}


def test_a_nested_resource_may_be_named_convergence():
    written = "resource_registry: {resources: {web: {convergence: {hooks: pre-create}}}}"
    registry = blueprint("", written).environment.registry
    assert registry.convergence("web") == {}
    assert registry.inside("web", None).setting("convergence", "hooks") == {"pre-create"}


def test_a_mistake_in_the_environment_names_that_file():
    found = Checked("", ENVIRONMENT.replace("interval", "intreval")).only()
    assert (found.file, found.line, found.hint) == ("env1.yaml", 6, 'did you mean "interval"?')


def test_wraps_must_name_a_resource():
    assert '"wraps"' in Checked("wraps: a").only().message

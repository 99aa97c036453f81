"""Finding types, and refusing one without harm to the others."""

import json
import textwrap

import jsonschema
import pytest
from click.testing import CliRunner

from stoker.cli.main import stoker as command
from stoker.graph.planner.plan import validate
from stoker.plugin import Attribute, GroupType, ResourceType
from stoker.plugin.catalog import Catalog, PluginError, cloud_class
from tests.hot.rig import blueprint

MODULE = """
    import pathlib
    from typing import Literal
    from stoker.plugin import ResourceType, Schema, prop

    class Good(ResourceType):
        '''It works.'''
        virtual = True

        class Properties(Schema):
            ttl: int = 300
            kind: Literal["A", "MX"] = prop("Its kind.", default="A")
            port: int | str = prop("A number or a name.", default=80)

    class Bad(ResourceType):
        class Properties(Schema):
            where: pathlib.Path = prop("A folder.")

    TYPES = {"My::Good": Good, "My::Bad": Bad, "My::Lazy": f"{__name__}:Bad"}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(textwrap.dedent(MODULE))
    return tmp_path


def errors(catalog, resource):
    found = validate(blueprint(f"resources: {{r: {resource}}}"), catalog)
    return [report.message for report in found.reports]


def test_a_template_is_checked_by_the_plain_declarations(folder):
    catalog = Catalog.installed("local", folder)
    assert not errors(catalog, "{type: My::Good, properties: {ttl: 5, kind: MX, port: smtp}}")
    assert len(errors(catalog, "{type: My::Good, properties: {ttl: a, kind: B, port: []}}")) == 3


@pytest.mark.parametrize("name", ["My::Bad", "My::Lazy"])
def test_a_template_that_uses_a_refused_type_is_told_the_class_and_the_field(folder, name):
    (message,) = errors(Catalog.installed("local", folder), f"{{type: {name}}}")
    assert name in message and "Bad.Properties.where" in message


def test_a_refused_class_is_reported_before_any_template_uses_it(folder):
    assert "Bad.Properties.where" in Catalog.installed("local", folder).broken["My::Bad"]


def test_the_commands_warn_of_a_refused_type_and_show_the_others(folder):
    def run(*arguments):
        done = CliRunner().invoke(command, [*arguments, "--plugin-dir", str(folder), "--json"])
        assert done.exit_code == 0 and "Bad.Properties.where" in done.stderr, done.output
        return json.loads(done.stdout)

    assert [name for name in run("types") if name.startswith("My::")] == ["My::Good"]
    described = run("types", "My::Good")["properties"]
    assert described["ttl"]["default"] == 300
    assert described["kind"]["constraints"] == [{"allowed_values": ["A", "MX"]}]

    editor = jsonschema.Draft7Validator(run("schema"))

    def takes(**properties):
        resources = {"r": {"type": "My::Good", "properties": properties}}
        return editor.is_valid({"heat_template_version": "2021-04-16", "resources": resources})

    assert takes(ttl=5, kind="MX", port="smtp") and takes(port=25)
    assert not takes(kind="B") and not takes(port=[25])


@pytest.mark.parametrize(
    ("base", "fields", "words"),
    [
        (object, {}, "Odd is not a subclass of ResourceType"),
        (ResourceType, {"Properties": dict}, "Odd.Properties is not a subclass of Schema"),
        (GroupType, {"Policy": dict}, "Odd.Policy is not a subclass of Schema"),
        (ResourceType, {"attributes": ["ip"]}, "Odd.attributes is not a dict"),
        (ResourceType, {"attributes": {"ip": "Its address."}}, r'Odd.attributes\["ip"\]'),
        (ResourceType, {"attributes": {"ip": Attribute("It.", str)}}, r'Odd.attributes\["ip"\]'),
    ],
)
def test_a_class_of_the_wrong_form_is_refused_by_name(base, fields, words):
    with pytest.raises(PluginError, match=words):
        Catalog({"My::Odd": type("Odd", (base,), fields)}).get("My::Odd")


@pytest.mark.parametrize("text", ["import nowhere", "raise SystemExit(1)", "def (", "OTHER = {}"])
def test_a_module_that_fails_to_import_stops_no_other(folder, text):
    (folder / "faulty.py").write_text(text)
    catalog = Catalog.installed("local", folder)
    assert "faulty" in catalog.broken and catalog.get("My::Good").virtual


def test_a_module_in_the_folder_hides_none_of_another_program(tmp_path):
    (tmp_path / "json.py").write_text("import json\nTYPES = json.loads('{}')")
    assert not Catalog.installed("local", tmp_path).broken


def test_a_family_serves_each_name_in_it():
    catalog = Catalog({"Custom::*": ResourceType})
    assert "Custom::Thing" in catalog and type(catalog.get("Custom::Thing")) is ResourceType
    assert not any(name in catalog for name in ("Custom::", "Custom::A::B", "Other::Thing", None))
    with pytest.raises(PluginError, match="not installed"):
        catalog.get("Other::Thing")


@pytest.mark.parametrize("cloud", ["local", "openstack"])
def test_every_type_of_our_own_loads(cloud):
    catalog = Catalog.installed(cloud)
    assert catalog.loadable() == catalog.names() and not catalog.broken


def test_any_other_cloud_is_an_entry_of_clouds_yaml():
    assert cloud_class("production") is cloud_class("openstack") is not cloud_class("local")

import json

import pytest
from click.testing import CliRunner

from stoker.cli.main import stoker

SERVER = """
heat_template_version: 2021-04-16
resources:
  word: {type: OS::Heat::RandomString}
  port: {type: OS::Neutron::Port, properties: {network: private}}
  config:
    type: OS::Heat::CloudConfig
    properties:
      cloud_config:
        KEY
        write_files: [{path: {get_attr: [word, value]}, content: {get_attr: [word, value]}}]
  both: {type: OS::Heat::MultipartMime, properties: {parts: [config: {get_resource: config}]}}
  server:
    type: OS::Nova::Server
    properties:
      image: any
      flavor: any
      networks: [port: {get_resource: port}]
      user_data_format: RAW
      user_data: GIVEN
"""


@pytest.fixture
def validate(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_HOME", str(tmp_path / "home"))

    def run(text, *flags):
        (path := tmp_path / "t.yaml").write_text(text)
        done = CliRunner().invoke(stoker, ["validate", str(path), "--json", *flags])
        found = json.loads(done.stdout)
        assert found["valid"] == (done.exit_code == 0)
        return done.exit_code, [each for each in found["diagnostics"] if each["kind"] != "skipped"]

    return run


@pytest.mark.parametrize(
    "given", ["{get_resource: config}", "{get_resource: both}", "{get_attr: [config, config]}"]
)
def test_an_ignored_key_of_a_cloud_config_is_a_warning_that_strict_counts(validate, given):
    template = SERVER.replace("GIVEN", given)
    assert validate(template.replace("KEY", "runcmd: [ls]"), "--strict") == (0, [])
    status, (warning,) = validate(ignored := template.replace("KEY", "packages: [nginx]"))
    assert (status, warning["severity"], warning["line"]) == (0, "warning", 8)
    assert 'ignores the cloud-config key "packages"' in warning["message"]
    assert validate(ignored, "--strict") == (1, [warning | {"severity": "error"}])
    assert validate(ignored, "--strict", "--cloud", "openstack") == (0, [])


def test_a_groups_size_is_suggested_by_its_name(validate):
    _, (problem,) = validate("""
    heat_template_version: 2021-04-16
    resources:
      web:
        type: OS::Heat::AutoScalingGroup
        properties: {min_size: 1, max_size: 2, resource: {type: OS::Heat::None}}
    outputs: {size: {value: {get_attr: [web, size]}}}
    """)
    assert problem["hint"] == 'did you mean "current_size"?'

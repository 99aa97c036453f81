"""The stock `openstack` command and openstacksdk."""

import json
import select
import socket
from urllib.parse import urlsplit

import openstack as sdk
import pytest

TEMPLATE = """
parameters: {word: {type: string, default: one}}
resources:
  value: {type: OS::Heat::Value, properties: {value: {get_param: word}}}
  nested: {type: inner.yaml}
  handle: {type: OS::Heat::WaitConditionHandle}
outputs:
  word: {value: {get_attr: [value, value]}}
"""


@pytest.fixture(scope="module")
def path(served):
    served.write("inner.yaml", "resources: {inner: {type: OS::Heat::RandomString}}")
    return served.write("t.yaml", TEMPLATE)


@pytest.fixture
def client(served):
    variables = served.json("env")

    def run(line, as_json=True):
        words = line.split() + ["-f", "json"] * as_json
        printed = served.run(*words, program="openstack", env=variables).stdout
        return json.loads(printed) if as_json else printed

    return run


def column(rows, name):
    return [row[name] for row in rows]


def test_stack_commands(client, path):
    assert "CREATE_COMPLETE" in client(f"stack create --wait -t {path} --tags a s", False)
    assert column(client("stack list --tags a --long"), "Stack Name") == ["s"]
    assert "updated" in client("stack update --existing --dry-run --parameter word=two s")
    client("stack update --existing --wait --parameter word=two s", False)
    assert client("stack show s")["stack_status"] == "UPDATE_COMPLETE"
    assert client("stack output show s word")["output_value"] == "two"
    assert "inner" in column(client("stack resource list -n 2 s"), "resource_name")
    assert client("stack resource show s value")["attributes"]["value"] == "two"
    assert "inner" in column(client("stack event list --nested-depth 2 s"), "resource_name")
    client("stack resource signal s handle", False)
    assert client("stack resource metadata s handle")["1"]["status"] == "SUCCESS"
    assert client("stack environment show s")["parameters"] == {"word": "two"}
    assert "value" in client("stack template show s")["resources"]
    client("stack delete --yes --wait s", False)
    assert "s" not in column(client("stack list"), "Stack Name")


def test_lifecycle_commands(client, path, served):
    client(f"stack create --wait -t {path} life", False)
    for action in ("suspend", "resume", "check"):
        assert f"{action.upper()}_COMPLETE" in client(f"stack {action} --wait life", False)
    snapshot = client("stack snapshot create life")["ID"]
    assert column(client("stack snapshot list life"), "id") == [snapshot]
    client("stack resource mark unhealthy life value slow", False)
    assert "CHECK_FAILED" in client("stack resource list life", False)
    client(f"stack abandon --output-file {served.folder}/data life", False)
    assert "ADOPT_COMPLETE" in client(
        f"stack adopt --wait --adopt-file {served.folder}/data again", False
    )


def test_software_commands(client, served):
    (served.folder / "script").write_text("#!/bin/sh")
    config = client("software config create --group script --config-file script c")["id"]
    assert client(f"software config show --config-only {config}", False).strip() == "#!/bin/sh"
    assert config in column(client("software config list"), "id")
    line = f"software deployment create --config {config} --server x --signal-transport NO_SIGNAL"
    deployment = client(f"{line} --input-value a=b d")["id"]
    assert column(client("software deployment list --server x"), "id") == [deployment]
    assert '"value": "b"' in client("software deployment metadata show x", False)
    client(f"software deployment delete {deployment}", False)
    client(f"software config delete {config}", False)


def test_orchestration_commands(client, path):
    assert "stoker" in client("orchestration build info")["engine"]["revision"]
    assert column(client("orchestration service list"), "Status") == ["up"]
    assert "OS::Heat::Value" in column(client("orchestration resource type list"), "Resource Type")
    assert "value" in client("orchestration resource type show OS::Heat::Value")["properties"]
    versions = column(client("orchestration template version list"), "Version")
    assert "if" in column(
        client(f"orchestration template function list {versions[-1]}"), "Functions"
    )
    assert "word" in client(f"orchestration template validate -t {path}")["Parameters"]


def test_the_sdk(served, path):
    variables = served.json("env")
    heat = sdk.connect(
        auth_type="admin_token",
        auth={"endpoint": variables["OS_ENDPOINT"], "token": variables["OS_TOKEN"]},
        load_yaml_config=False,
        load_envvars=False,
    ).orchestration
    sources = heat.read_env_and_templates(template_file=str(path))
    assert heat.validate_template(sources["template"] | {"resources": {}, "outputs": {}}).parameters
    stack = heat.create_stack(name="sdk", **sources)
    heat.wait_for_status(heat.get_stack(stack.id), "CREATE_COMPLETE", interval=0.1, wait=60)
    heat.update_stack(stack.id, **sources, parameters={"word": "two"})
    stack = heat.wait_for_status(heat.get_stack(stack.id), "UPDATE_COMPLETE", interval=0.1, wait=60)
    assert stack.outputs[0]["output_value"] == "two"
    assert heat.find_stack("sdk").id in [each.id for each in heat.stacks()]
    assert {each.name for each in heat.resources(stack)} == {"value", "nested", "handle"}
    assert len(list(heat.stack_events(stack))) > 8
    assert heat.get_stack_environment(stack).parameters == {"word": "two"}
    assert list(heat.get_stack_files(stack)) == list(sources["files"])
    assert "value" in heat.get_stack_template(stack).resources
    assert heat.export_stack(stack)["name"] == "sdk"
    heat.check_stack(stack)
    heat.wait_for_status(heat.get_stack(stack.id), "CHECK_COMPLETE", interval=0.1, wait=60)
    config = heat.create_software_config(name="c", config="x")
    deployment = heat.create_software_deployment(config_id=config.id, server_id="y")
    assert heat.update_software_deployment(deployment, status="FAILED").status == "FAILED"
    heat.delete_software_deployment(deployment, ignore_missing=False)
    heat.delete_software_config(config, ignore_missing=False)
    heat.delete_stack(stack, ignore_missing=False)
    heat.wait_for_delete(stack, interval=0.1, wait=60)


def test_an_idle_connection_outlasts_the_clients_pause_between_polls(served):
    with socket.create_connection(("127.0.0.1", urlsplit(served.url).port), timeout=60) as idle:
        idle.sendall(b"HEAD / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert idle.recv(4096).endswith(b"\r\n\r\n")
        assert select.select([idle], [], [], 6)[0] == []  # a close would make it readable

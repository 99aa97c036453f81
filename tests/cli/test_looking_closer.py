"""`show NAME PATH`, `logs`, `up --replace` and `test`, on one server with real sandboxes."""

import signal
import subprocess

from tests.support.server import BIN, eventually

HOST = """
parameters:
  status: {type: number, default: 0}
  word: {type: string, hidden: true, default: marker-word}
resources:
  server:
    type: OS::Nova::Server
    protect: true
    properties: {image: any, flavor: any, user_data_format: SOFTWARE_CONFIG, user_data: "#!/bin/sh\\necho booted"}
  config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs: [{name: status}, {name: word}]
      config: "#!/bin/sh\\necho run with $word\\necho a warning >&2\\necho ends with $status >&2\\nexit $status"
  app:
    type: OS::Heat::SoftwareDeployment
    properties:
      config: {get_resource: config}
      server: {get_resource: server}
      input_values: {status: {get_param: status}, word: {get_param: word}}
"""  # noqa: E501
VALUES = """
resources: {key: {type: OS::Heat::RandomString, protect: true}, other: {type: OS::Heat::RandomString}}
outputs:
  secret: {value: {get_attr: [other, value]}}
  the-list: {value: [1, a b]}
"""  # noqa: E501


def names(served):
    return [each["stack_name"] for each in served.http().get("/stacks").json()["stacks"]]


def test_a_deployments_output_is_followed_and_its_failure_is_shown(served, tmp_path):
    served.write("host.yaml", HOST.replace("protect: true", ""))
    served.run("up", "s", served.write("s.yaml", "resources: {host: {type: host.yaml}}"))
    assert "booted" in served.run("logs", "s", "host").stdout
    assert "has no server" in served.run("restart", "s", "host.app", status=1).stderr
    with (printed := tmp_path / "printed").open("w") as file:
        command = [BIN / "stoker", "logs", "s", "host.app", "-f"]
        interruptible = ["env", "--default-signal=INT", *command]  # as a background job is not
        following = subprocess.Popen(interruptible, env=served.env, stdout=file)
    try:
        first = "run with ******\n--- standard error\na warning\nends with 0\n"
        eventually(lambda: printed.read_text() == first)
        failing = "resources: {host: {type: host.yaml, properties: {status: 3}}}"
        served.run("up", "s", served.write("s.yaml", failing), status=1)
        eventually(lambda: printed.read_text().endswith("ends with 3\n--- exit status 3\n"))
    finally:
        following.send_signal(signal.SIGINT)
    assert following.wait(10) == 130
    shown = served.run("show", "s", "host.app").stdout
    assert shown.startswith("host.app  UPDATE_FAILED  failing") and "status code: 3" in shown
    assert "input_values" in shown and "marker-word" not in shown
    assert 'did you mean "host.app"' in served.run("show", "s", "host.ap", status=1).stderr
    served.run("down", "s")


def test_a_saved_plan_replaces_what_it_names(served):
    served.run("up", "r", served.write("r.yaml", VALUES))
    before = served.json("outputs", "r")["secret"]
    planned = served.run("plan", "r", "--replace", "other", "-o", "r.plan").stdout
    assert "--replace names it" in planned
    served.run("up", "r", "--plan", "r.plan")
    assert served.json("outputs", "r")["secret"] != before
    served.run("down", "r", "--abandon")


def test_a_tests_command_gets_the_outputs_and_gives_its_status(served):
    template = served.write("v.yaml", VALUES)
    (served.folder / "e.yaml").write_text(
        "resource_registry: {resources: {other: {protect: true}}}"
    )
    script = 'echo "$OUTPUT_THE_LIST ${#OUTPUT_SECRET} ${STOKER_STACK%-*}"; exit 7'
    done = served.run("test", template, "-e", "e.yaml", "--", "sh", "-c", script, status=7)
    assert done.stdout == '[1, "a b"] 32 test\n' and names(served) == []
    net = "resources: {net: {type: OS::Neutron::Net, KEY}}"
    served.run(
        "up", "theirs", served.write("n.yaml", net.replace("KEY", "deletion_policy: Retain"))
    )
    theirs = served.ids("theirs", "OS::Neutron::Net")["net"]
    adopts = served.write("a.yaml", net.replace("KEY", f"adopt: '{theirs}'"))
    assert "a test would delete" in served.run("test", adopts, "--", "true", status=1).stderr
    served.run("down", "theirs")
    assert "no command" in served.run("test", template, "--", "./absent", status=1).stderr


def test_a_test_that_fails_to_deploy_prints_the_logs_and_runs_nothing(served):
    template = served.write("h.yaml", HOST)
    done = served.run("test", template, "-p", "status=4", "--", "echo", "ran", status=1)
    assert done.stdout == "" and names(served) == []
    assert done.stderr.index("The log of app:\n  run with ******") < done.stderr.index("  booted")


def test_a_test_that_passes_on_an_unhealthy_stack_says_so(served):
    server = '{image: cirros, flavor: m1.tiny, user_data_format: RAW, user_data: "#!/bin/false"}'
    template = served.write(
        "b.yaml", f"resources: {{it: {{type: OS::Nova::Server, properties: {server}}}}}"
    )
    script = (
        f"until {BIN}/stoker list | grep -q degraded; do {BIN}/stoker drift $STOKER_STACK; done"
    )
    said = served.run("test", template, "--", "timeout", "30", "sh", "-c", script).stderr
    assert "it is degraded" in said and names(served) == []


def test_a_test_that_is_cancelled_ends_its_command_and_deletes_its_stack(served):
    template = served.write("v.yaml", VALUES)
    command = [BIN / "stoker", "test", template, "--", "sh", "-c", "echo running; exec sleep 60"]
    with subprocess.Popen(command, env=served.env, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"running\n"
        process.terminate()
        assert process.communicate(timeout=30)[0] == b""
    assert process.returncode == 143 and names(served) == []

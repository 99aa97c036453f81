"""Software deployments in real servers, run by Stoker's agent and by Heat's."""

import os
import signal
import subprocess

from tests.support.server import BIN, CHECKOUT, eventually, keeper_of

DEPLOYED = """
parameters:
  word: {type: string, default: "it's $HOME"}
  script:
    type: string
    default: |
      #!/bin/sh
      printf '%s %s' "$deploy_action" "$word" | tee "$heat_outputs_path.said"
  group: {type: string, default: script}
  user_data: {type: string, default: ""}
  format: {type: string, default: SOFTWARE_CONFIG}
convergence: {drift: repair, interval: 0.5}
resources:
  server:
    type: OS::Nova::Server
    properties:
      image: any
      flavor: any
      user_data_format: {get_param: format}
      user_data: {get_param: user_data}
  config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: {get_param: group}
      config: {get_param: script}
      inputs: [name: word]
      outputs: [name: said]
  deploy:
    type: OS::Heat::SoftwareDeployment
    properties:
      server: {get_resource: server}
      config: {get_resource: config}
      actions: [CREATE, UPDATE, DELETE]
      input_values: {word: {get_param: word}}
outputs:
  said: {value: {get_attr: [deploy, said]}}
  printed: {value: {get_attr: [deploy, deploy_stdout]}}
"""

# By default os-collect-config also asks the cloud's metadata address, so name its one collector.
AS_IN_HEATS_IMAGES = """#!/usr/bin/python3
import json
given = json.load(open("/var/lib/heat-cfntools/cfn-init-data"))["os-collect-config"]
assert given["collectors"] == ["request"]
open("/etc/os-collect-config.conf", "w").write(f'''[DEFAULT]
collectors = request
command = os-refresh-config
polling_interval = 1
[request]
metadata_url = {given["request"]["metadata_url"]}
''')
"""
START_HEATS_AGENTS = """
set -e
tar -x -C /opt --no-same-owner
cd /opt/hooks
mkdir -p /var/lib/heat-config/hooks /opt/bin /opt/refresh/configure.d /opt/templates
cp -r heat-config/os-apply-config/var /opt/templates
install heat-config/os-refresh-config/configure.d/* /opt/refresh/configure.d
install heat-config-script/install.d/hook-script.py /var/lib/heat-config/hooks/script
install heat-config/bin/heat-config-notify /opt/python/bin/os-* /opt/python/bin/dib-* /opt/bin
sed -i '1s|^#!.*python.*|#!/usr/bin/python3|' /opt/bin/* /opt/refresh/*/* /var/lib/heat-*/hooks/*
export PATH=/opt/bin:$PATH PYTHONPATH=/opt/python
export OS_REFRESH_CONFIG_BASE_DIR=/opt/refresh OS_CONFIG_APPLIER_TEMPLATES=/opt/templates
grep -qx 'collectors = request' /etc/os-collect-config.conf
setsid os-collect-config --config-file /etc/os-collect-config.conf </dev/null >/var/log/occ 2>&1 &
"""


def reasons(stoker):
    return "\n".join(event["reason"] for event in stoker.json("events", "s"))


def test_a_script_runs_on_each_action_with_its_inputs_and_outputs(stoker):
    stoker.run("up", "s", stoker.write("t.yaml", DEPLOYED))
    assert stoker.json("outputs", "s") == dict.fromkeys(("said", "printed"), "CREATE it's $HOME")
    stoker.run("stop")
    stoker.run("up", "s", "-p", "word=again")
    assert stoker.json("outputs", "s")["said"] == "UPDATE again"
    assert "to run DELETE" in stoker.run("down", "s").stdout


def test_a_failure_says_why(stoker):
    template = stoker.write("t.yaml", DEPLOYED.replace(", DELETE", ""))
    for parameter, why in (
        ("script=#!/bin/sh\necho no disk >&2; exit 3", "status code: 3\nIts errors end:\nno disk"),
        ("group=puppet", 'and not "puppet"'),
        ("format=RAW", "should be set to SOFTWARE_CONFIG"),
    ):
        assert why in stoker.run("up", "s", template, "-p", parameter, status=1).stderr


def test_a_killed_server_is_drift_and_so_is_a_reboot(stoker):
    stoker.serve()
    stoker.run("up", "s", stoker.write("t.yaml", DEPLOYED))
    stoker.run("pause", "s")
    os.kill(stoker.pid_of("s", "server"), signal.SIGKILL)
    (found,) = eventually(lambda: stoker.json("drift", "s")["resources"])
    assert (found["resource"], found["health"]) == ("server", "drifted")
    stoker.run("resume", "s")
    eventually(lambda: stoker.health("s") == "converged")
    stoker.run("exec", "s", "server", "--", "true")

    before, keeper = stoker.ids("s", "OS::Nova::Server"), keeper_of(stoker.pid_of("s", "server"))
    stoker.kill()
    os.kill(keeper, signal.SIGKILL)
    stoker.serve()
    eventually(lambda: stoker.ids("s", "OS::Nova::Server") != before)
    eventually(lambda: stoker.health("s") == "converged")
    assert reasons(stoker).count("to run CREATE") == 3


def test_heats_own_agents_run_deployments(stoker):
    template = stoker.write("t.yaml", DEPLOYED)
    command = [BIN / "stoker", "up", "s", template, "-p", f"user_data={AS_IN_HEATS_IMAGES}"]
    with subprocess.Popen(command, env=stoker.serve().env, stdin=subprocess.DEVNULL) as up:
        eventually(
            lambda: "left to that agent" in stoker.run("logs", "s", "server", status=None).stdout
        )
        agents = ["tar", "-c", "-C", CHECKOUT / ".venv/heat-agents", "."]
        with subprocess.Popen(agents, stdout=subprocess.PIPE) as tar:
            start = ("exec", "s", "server", "--", "sh", "-c", START_HEATS_AGENTS)
            stoker.run(*start, input=None, stdin=tar.stdout)
        try:
            assert up.wait(90) == 0
        finally:
            up.terminate()
            print(stoker.run("exec", "s", "server", "--", "tail", "-40", "/var/log/occ").stdout)
    assert stoker.json("outputs", "s")["said"] == "CREATE it's $HOME"
    stoker.run("up", "s", "-p", "word=again")
    assert stoker.json("outputs", "s")["said"] == "UPDATE again"

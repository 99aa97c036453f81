"""Software deployments in real servers, run by Stoker's agent and by Heat's."""

import json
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

PUPPET = r"""
heat_template_version: 2021-04-16
parameters:
  word: {type: string, default: "it's é $HOME"}
  options: {type: json, default: {}}
  more: {type: string, default: ""}
resources:
  server:
    type: OS::Nova::Server
    properties:
      image: any
      flavor: any
      user_data_format: SOFTWARE_CONFIG
      user_data: |
        #!/bin/sh
        mkdir -p /srv/modules/site/manifests /etc/facter /etc/puppet
        printf 'version: 5\n# hierarchy:\nhierarchy: []\n' >/etc/puppet/hiera.yaml  # as Debian's
        cd /srv/modules/site/manifests
        echo 'class site(Hash $ports, String $size) { $said = "$ports $size" }' >init.pp
        echo 'facts: {blocklist: [kernel]}' >/etc/facter/facter.conf
  config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: puppet
      options: {get_param: options}
      inputs: [name: word, {name: "site::ports", type: Json}, name: "site::size"]
      outputs: [name: fact, name: data, name: gathered, name: more]
      config:
        list_join:
          - "\n"
          - - |
              $out = $facts['heat_outputs_path']
              $names = '<%= Facter::FactLoader.instance.internal_facts.map(&:name)
                .grep(/^(ec2|az_|gce|cloud|kernel$|timezone)/).join(" ") %>'
              file { "${out}.fact": content => "<${facts['word']}>" }
              file { "${out}.data": content => lookup('word', undef, undef, 'none') }
              file { "${out}.gathered": content => inline_template($names) }
            - {get_param: more}
  deploy:
    type: OS::Heat::SoftwareDeployment
    properties:
      name: web/site
      server: {get_resource: server}
      config: {get_resource: config}
      input_values: {word: {get_param: word}, "site::ports": {http: [80]}, "site::size": 2}
outputs:
  fact: {value: {get_attr: [deploy, fact]}}
  data: {value: {get_attr: [deploy, data]}}
  gathered: {value: {get_attr: [deploy, gathered]}}
  more: {value: {get_attr: [deploy, more]}}
  errors: {value: {get_attr: [deploy, deploy_stderr]}}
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
        ("group=chef", 'and not "chef"'),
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
    eventually(lambda: stoker.run("logs", "s", "server").stdout.count("deploy again") == 2)
    eventually(lambda: stoker.health("s") == "converged")
    assert stoker.ids("s", "OS::Nova::Server") == before
    assert reasons(stoker).count("boots again from its disk") == 2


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


def apply(stoker, options, more="", status=0):
    flags = ("-p", f"options={json.dumps(options)}", "-p", f"more={more}")
    done = stoker.run("up", "s", stoker.write("t.yaml", PUPPET), *flags, status=status)
    return done.stderr if status else stoker.json("outputs", "s")


def test_puppet_gets_inputs_as_facts_and_gathers_none_from_the_cloud(stoker):
    said = apply(stoker, {})
    assert (said["fact"], said["data"]) == ("<it's é $HOME>", "none")
    assert said["gathered"] == "timezone"  # the server's own block holds too


def test_puppet_gets_inputs_as_hiera_data_for_a_modules_class(stoker):
    options = {"enable_hiera": True, "enable_facter": False, "modulepath": "/srv/modules"}
    more = 'include site file { "${out}.more": content => $site::said }'
    said = apply(stoker, options, more)
    assert (said["fact"], said["data"]) == ("<>", "it's é $HOME")
    assert said["more"] == "{http => [80]} 2"
    data = "/etc/puppet/hieradata/heat_config_web_site.json"
    assert stoker.run("exec", "s", "server", "--", "stat", "-c", "%a", data).stdout == "600\n"

    own = "version: 5\nhierarchy: [{name: own, path: own.yaml, data_hash: yaml_data}]"
    write = f"echo '{own}' >/etc/puppet/hiera.yaml; cd /etc/puppet; mkdir data"
    stoker.run("exec", "s", "server", "--", "sh", "-c", f"{write}; echo 'word: own' >data/own.yaml")
    said = apply(stoker, options)
    assert said["data"] == "own" and "hiera.yaml lacks the inputs" in said["errors"]


def test_puppet_applies_only_what_is_tagged_and_keeps_a_debug_log(stoker):
    more = 'file { "${out}.more": content => "tagged", tag => "chosen" }'
    said = apply(stoker, {"tags": "chosen", "enable_debug": True, "use_hiera": True}, more)
    assert (said["fact"], said["more"]) == (None, "tagged")
    assert 'the option "use_hiera" has no effect' in said["errors"]
    stoker.run(
        "exec", "s", "server", "--", "grep", "-qi", "debug", "/var/log/puppet/heat-debug.log"
    )


def test_a_puppet_run_that_fails_says_why(stoker):
    said = apply(stoker, {}, "exec { '/bin/false': }", status=1)
    assert "status code: 6" in said and "'/bin/false' returned 1" in said
    assert "status code: 1" in apply(stoker, {}, "not a manifest", status=1)
    braces = "echo '{facts: {}}' >/etc/facter/facter.conf"
    stoker.run("exec", "s", "server", "--", "sh", "-c", braces)
    assert "remove the outer braces" in apply(stoker, {}, status=1)


def test_a_components_tool_may_be_puppet(stoker):
    template = """
    resources:
      server:
        type: OS::Nova::Server
        properties: {image: any, flavor: any, user_data_format: SOFTWARE_CONFIG}
      component:
        type: OS::Heat::SoftwareComponent
        properties:
          configs:
            - {actions: [CREATE], tool: puppet, config: 'notice("on ${facts[deploy_action]}")'}
      deploy:
        type: OS::Heat::SoftwareDeployment
        properties: {server: {get_resource: server}, config: {get_resource: component}}
    outputs:
      printed: {value: {get_attr: [deploy, deploy_stdout]}}
    """
    stoker.run("up", "s", stoker.write("t.yaml", template))
    assert "on CREATE" in stoker.json("outputs", "s")["printed"]

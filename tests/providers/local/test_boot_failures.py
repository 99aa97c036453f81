"""A sandbox whose boot fails, or that is started again."""

import os
import signal

import pytest

from stoker.plugin import Failure
from tests.support.outside import Knot
from tests.support.server import eventually

WAITING = """
parameters:
  script: {type: string}
resources:
  handle: {type: OS::Heat::WaitConditionHandle}
  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: handle}, count: 5, timeout: 8}
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: 5
      resource_def:
        type: OS::Nova::Server
        properties:
          image: "Ubuntu [22]"
          flavor: any
          user_data:
            str_replace:
              template: "#!/bin/sh\\n[ %index% = 4 ] || exec NOTIFY\\nSCRIPT"
              params: {NOTIFY: {get_attr: [handle, curl_cli]}, SCRIPT: {get_param: script}}
"""

ONLY_ONCE = """
convergence: {drift: repair, interval: 0.5}
resources:
  lone: &server
    type: OS::Nova::Server
    properties: {image: any, flavor: any, user_data: "#!/bin/sh\\nmkdir /data"}
  group: {type: OS::Heat::ResourceGroup, properties: {resource_def: *server}}
"""

COMPONENT = """
parameters:
  word: {type: string, default: first}
resources:
  server:
    type: OS::Nova::Server
    properties: {image: any, flavor: any, user_data_format: SOFTWARE_CONFIG}
  config:
    type: OS::Heat::SoftwareComponent
    properties:
      inputs: [name: word]
      configs:
        - {actions: [CREATE], tool: script, config: "echo start $word >>/runs; ! [ -e /broken ]"}
        - {actions: [UPDATE], tool: script, config: "echo reload $word >>/runs"}
  deploy:
    type: OS::Heat::SoftwareDeployment
    properties:
      server: {get_resource: server}
      config: {get_resource: config}
      input_values: {word: {get_param: word}}
"""

NAMED = """
resources:
  zone: {type: Stoker::DNS::Zone, properties: ZONE}
  db:
    type: OS::Nova::Server
    relationships: [named_in: zone]
    properties: {image: any, flavor: any}
outputs:
  address: {value: {get_attr: [db, first_address]}}
"""


def test_a_failed_boot_is_an_event_while_the_wait_goes_on_which_then_quotes_that_log(stoker):
    template = stoker.write("t.yaml", WAITING)
    said = stoker.run("up", "s", template, "-p", "script=echo trying; none-such", status=1).stderr
    assert "4 of 5 received" in said and "none-such: not found" in said
    assert said.count("The log of") == 1 and "The log of group.4" in said
    failed = [e for e in stoker.json("events", "s") if e["status"].endswith("FAILED")]
    assert [each["resource"] for each in failed] == ["group.4", "wait", None]
    assert "failed with status 127" in failed[0]["reason"]
    assert "`stoker image build debian --alias 'Ubuntu [[]22]'`" in failed[0]["reason"]


def test_a_wait_quotes_the_server_that_hangs(stoker):
    template = stoker.write("t.yaml", WAITING)
    said = stoker.run("up", "s", template, "-p", "script=echo stuck; sleep 99", status=1).stderr
    assert said.count("The log of") == 1 and "The log of group.4" in said and "stuck" in said


def test_a_package_that_cannot_be_installed_is_no_silent_success(stoker):
    text = ONLY_ONCE.replace("mkdir /data", "apt-get install -y nginx; echo done")
    stoker.serve().run("up", "s", stoker.write("t.yaml", text))
    eventually(lambda: stoker.health("s") == "degraded")
    before = stoker.ids("s", "OS::Nova::Server")
    os.kill(stoker.pid_of("s", "group", "0"), signal.SIGKILL)
    eventually(lambda: stoker.run("logs", "s", "group.0").stdout.count("boot finished") == 2)
    eventually(lambda: stoker.json("drift", "s")["health"] == "degraded")
    assert stoker.ids("s", "OS::Nova::Server") == before, "its script ended well"
    assert "stoker image build debian" in stoker.run("logs", "s", "lone").stdout
    assert "which runs no sshd" in stoker.run("ssh", "s", "lone", status=1).stderr


def test_if_user_data_fails_the_second_time_a_member_is_replaced_and_a_lone_disk_kept(stoker):
    stoker.serve().run("up", "s", stoker.write("t.yaml", ONLY_ONCE))
    before = stoker.ids("s", "OS::Nova::Server")
    for path in (["lone"], ["group", "0"]):
        eventually(lambda p=path: "finished" in stoker.run("logs", "s", ".".join(p)).stdout)
        stoker.run("exec", "s", ".".join(path), "--", "touch", "/data/mine")
        os.kill(stoker.pid_of("s", *path), signal.SIGKILL)
    eventually(
        lambda: stoker.ids("s", "OS::Nova::Server")["group.0"] not in ("", before["group.0"])
    )
    eventually(lambda: stoker.health("s") == "held")
    (finding,) = stoker.json("show", "s")["findings"]
    assert finding["resource"] == "lone" and "with an empty disk" in finding["reason"]
    assert stoker.run("exec", "s", "lone", "--", "ls", "/data").stdout == "mine\n"


def test_a_restart_runs_each_deployment_as_a_new_server_would(stoker):
    stoker.run("up", "s", stoker.write("t.yaml", COMPONENT))
    stoker.run("up", "s", "-p", "word=second")
    stoker.run("restart", "s", "server")
    runs = stoker.run("exec", "s", "server", "--", "sh", "-c", "cat /runs; touch /broken").stdout
    assert runs.splitlines() == ["start first", "reload second", "start second"]
    assert stoker.health("s") == "converged"
    assert "deployment deploy failed" in stoker.run("restart", "s", "server", status=1).stderr
    assert stoker.health("s") == "degraded"
    assert 'no server "config"' in stoker.run("restart", "s", "config", status=1).stderr


def test_servers_resolve_their_projects_names_and_no_others(stoker, tmp_path_factory):
    def resolved(project):
        asking = ("exec", "lone", "lone", "--project", project, "--", "getent", "hosts")
        return stoker.run(*asking, "DB.example.org", status=None).stdout.split()[:1]

    for project in ("default", "other"):
        stoker.run("up", "lone", stoker.write("lone.yaml", ONLY_ONCE), "--project", project)
    try:
        with Knot(tmp_path_factory.mktemp("knot")) as knot:
            zone = str({"name": "example.org", **knot.settings})
            stoker.run("up", "s", stoker.write("t.yaml", NAMED.replace("ZONE", zone)))
            assert resolved("default") == [stoker.json("outputs", "s")["address"]]
            assert resolved("other") == []
            stoker.run("down", "s")
        assert resolved("default") == []
    finally:
        stoker.run("down", "lone", "--project", "other")


def test_a_restart_that_a_user_asked_for_never_costs_a_member_its_disk(stoker):
    stoker.run("up", "s", stoker.write("t.yaml", ONLY_ONCE))
    eventually(lambda: "finished" in stoker.run("logs", "s", "group.0").stdout)
    before = stoker.ids("s", "OS::Nova::Server")
    assert "degraded" in stoker.run("restart", "s", "group.0", status=1).stderr
    assert stoker.json("drift", "s")["health"] == "degraded"
    assert stoker.ids("s", "OS::Nova::Server") == before


def test_a_failed_restart_that_is_tried_again_as_an_update_starts_the_server(rig):
    server = rig.server(user_data="#!/bin/sh\nmkdir /once || ! mkdir /twice || sleep 60").booted()
    while "booted_at" not in server.ctx.progress:
        server.kind.restart(server.ctx, server.props)
    eventually(lambda: server.run("test -d /twice").returncode == 0)
    os.kill(server.observe().attributes["show"]["pid"], signal.SIGKILL)
    eventually(lambda: server.observe().stopped)
    with pytest.raises(Failure, match="stopped again"):
        server.kind.restart(server.ctx, server.props)
    server.update()
    assert server.observe().stopped is None


def test_a_disk_of_the_first_release_keeps_its_system_files(rig):
    server = rig.server(personality={"/etc/motd": "given"}).booted()
    server.out("echo edited >/etc/motd; : >/var/lib/cloud/instance/boot-started")
    assert server.do("restart").out("cat /etc/motd") == "edited"


def test_repair_boots_a_broken_server_again_on_its_own_disk(rig):
    server = rig.server(user_data="#!/bin/sh\necho boot >>/boots\n! test -e /broken").booted()
    server.out("touch /broken")
    os.kill(server["show"]["pid"], signal.SIGKILL)
    eventually(lambda: server.observe().stopped)
    assert "boot failed" in server.do("resume").observe().error
    with pytest.raises(Failure, match="boot failed"):
        server.do("repair")
    server.out("rm /broken")
    seen = server.do("repair").observe()
    assert (seen.error, seen.degraded) == (None, None)
    assert server.out("cat /boots").split() == ["boot"] * 4

"""Restarting a server on its own disk."""

import subprocess

import pytest

from stoker.engine.reconcile.inbox import RESTART
from tests.support.server import eventually
from tests.testcloud.wire import rewritten

SERVER = """
resources:
  s:
    type: OS::Nova::Server
    properties: {image: tiny, flavor: m1.tiny, networks: [{allocate_network: none}]}
"""


def restart(engine):
    """The status and the reason that it ends with."""
    engine.requests.tell(engine.instance("s"), RESTART)
    ends = ("UPDATE_COMPLETE", "UPDATE_FAILED")
    return engine.until(lambda: [e[1:] for e in engine.events("s") if e[1] in ends])[0]


@pytest.mark.parametrize(
    ("before", "status", "actions"),
    [
        (None, "ACTIVE", ["reboot"]),
        ("os-stop", "SHUTOFF", ["start", "stop"]),
        ("pause", "PAUSED", ["reboot", "unpause", "pause"]),
    ],
)
def test_a_server_boots_once_more_whatever_its_state(engine, cloud, before, status, actions):
    engine.up(SERVER)
    at = f"compute servers/{engine.instance('s').physical_id}"
    if before:
        cloud.do("POST", f"{at}/action", {before: None})
    eventually(lambda: cloud.get(at)["status"] == status, pause=0.2)
    assert restart(engine)[0] == "UPDATE_COMPLETE"
    assert (cloud.get(at)["status"], cloud.get(at)["OS-EXT-STS:task_state"]) == ("ACTIVE", None)
    done = [each["action"] for each in cloud.list(f"{at}/os-instance-actions")]
    assert done == [*actions, "create"]


def test_a_reboot_that_fails_is_a_failure_though_the_server_is_active(engine, cloud):
    engine.up(SERVER)

    def failed(body):
        body["instanceActions"][0]["message"] = "Error"

    cloud.wire.on("os-instance-actions", lambda _, send: rewritten(send(), failed))
    status, reason = restart(engine)
    assert status == "UPDATE_FAILED" and "could not reboot" in reason


def test_the_command_prints_the_console_and_restarts_the_server(server, stack, project):
    server.run("up", "console", server.write("s.yaml", SERVER), "--cloud", project.name)
    try:
        assert "CONSOLE OUTPUT" in server.run("logs", "console", "s").stdout
        with pytest.raises(subprocess.TimeoutExpired) as followed:
            server.run("logs", "console", "s", "-f", timeout=8)
        assert followed.value.stdout.count(b"CONSOLE OUTPUT") == 1
        assert "UPDATE_COMPLETE" in server.run("restart", "console", "s").stdout
    finally:
        server.run("down", "console")

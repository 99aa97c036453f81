"""Restarting a server on its own disk."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stoker.engine.surroundings import Surroundings
from stoker.plugin import NotReady, Ready
from tests.support.server import eventually
from tests.testcloud.project import admin
from tests.testcloud.wire import rewritten

SERVER = """
resources:
  s:
    type: OS::Nova::Server
    properties: {image: tiny, flavor: m1.tiny, networks: [{allocate_network: none}]}
"""


def restart(engine):
    """Call the type as the engine does: again and again, with the progress of the last call."""
    around, progress = Surroundings(engine.runtime, engine.state, engine.runtime.default_cloud), {}
    for _ in range(300):
        call = around.prepare(engine.instance("s"), "restart")[0]
        call.context.progress = progress
        with ThreadPoolExecutor(1) as thread:  # the wire lets the main thread pass unseen
            thread.submit(engine.runtime.caller.run, call).result()
        if not isinstance(call.answer, NotReady):
            return call.error or call.answer
        progress = call.context.progress
        time.sleep(0.1)
    pytest.fail("the restart did not end")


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
    assert isinstance(restart(engine), Ready)
    assert (cloud.get(at)["status"], cloud.get(at)["OS-EXT-STS:task_state"]) == ("ACTIVE", None)
    done = [each["action"] for each in cloud.list(f"{at}/os-instance-actions")]
    assert done == [*actions, "create"]


def test_a_reboot_that_fails_is_a_failure_though_the_server_is_active(engine, cloud):
    engine.up(SERVER)

    def failed(body):
        body["instanceActions"][0]["message"] = "Error"

    cloud.wire.on("os-instance-actions", lambda _, send: rewritten(send(), failed))
    assert "could not reboot" in str(restart(engine))
    at = f"compute servers/{engine.instance('s').physical_id}/action"
    admin().do("POST", at, {"os-resetState": {"state": "error"}})
    assert "in the state ERROR" in str(restart(engine))

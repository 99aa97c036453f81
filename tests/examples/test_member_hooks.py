import collections
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.server import EXAMPLES, eventually

FOLDER = EXAMPLES / "member-hooks"
SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


@pytest.fixture
def registry():
    command, env = [sys.executable, FOLDER / "registry.py", "0"], {"HOOK_SECRET": SECRET}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, env=os.environ | env, **pipes) as process:
        process.url = process.stdout.readline().split()[-1]
        yield process
        process.kill()


def has_unread_request(url):
    port = f":{httpx.URL(url).port:04X}"
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return any(r[1].endswith(port) and r[3] == "01" and int(r[4][9:], 16) for r in rows)


def test_the_list_is_right_after_everything(registry, stoker):
    def settled(size, without=None):
        def done():
            outputs = stoker.json("outputs", "g")
            ready = len(outputs["ids"]) == size and without not in outputs["ids"]
            return ready and stoker.health("g") == "converged" and outputs

        outputs = eventually(done)
        listed = httpx.get(registry.url, trust_env=False).json()
        assert listed == dict(zip(outputs["ids"], outputs["addresses"], strict=True))
        return outputs

    def alarm(which):
        httpx.post(outputs[f"scale_{which}_url"], trust_env=False).raise_for_status()

    stoker.serve()
    stoker.run("up", "g", FOLDER / "group.yaml", f"-psecret={SECRET}", f"-pregistry={registry.url}")
    outputs = settled(2)
    for which in ("out", "out", "in"):
        alarm(which)
    before = settled(3)

    stoker.run("up", "g", "-p", "release=2")
    outputs = settled(3)
    assert not {*outputs["ids"]} & {*before["ids"]}

    victim, id = next(iter(stoker.ids("g", "OS::Nova::Server").items()))
    stoker.mark_unhealthy("g", *victim.split("."))
    settled(3, without=id)

    for which, size in (("out", 4), ("in", 3)):
        registry.send_signal(signal.SIGSTOP)
        alarm(which)
        eventually(lambda: has_unread_request(registry.url))
        stoker.kill()
        registry.send_signal(signal.SIGCONT)
        stoker.serve()
        settled(size)

    stoker.run("down", "g")
    assert httpx.get(registry.url, trust_env=False).json() == {}
    assert httpx.post(registry.url, json={}, trust_env=False).status_code == 401
    registry.kill()
    calls = [tuple(line.split()) for line in registry.stdout]
    ids = collections.Counter((hook, id) for _, hook, _, id in set(calls))
    assert set(ids.values()) == {1} and len(ids) == len({call[0] for call in calls}) == 18
    assert len(calls) == 20  # the two that were cut off came again

import asyncio
import shlex
import socket

import httpx
import pytest

from stoker.engine.runtime import egress
from stoker.hot.webhooks import is_forbidden
from tests.support.server import eventually

HOOKED = """
parameters: {url: {type: string}}
resources:
  it:
    type: OS::Heat::Value
    properties: {value: 1}
    hooks: [{events: [pre-create], url: {get_param: url}}]
"""


def post(url, **options):
    return httpx.post(url, trust_env=False, timeout=60, **options).status_code


def create(served, name, url, **more):
    template = served.write(f"{name}.yaml", HOOKED).read_text()
    body = {"stack_name": name, "template": template, "parameters": {"url": url}, **more}
    served.http().post("/stacks", json=body).raise_for_status()


def ended(served, name):
    return eventually(lambda: (s := served.json("show", name))["status"][-4:] != "RESS" and s)


@pytest.mark.parametrize(
    ("name", "body", "status"),
    [
        ("go", None, "CREATE_COMPLETE"),
        ("veto", {"status": "FAILED", "reason": "no"}, "CREATE_FAILED"),
    ],
)
def test_a_receiver_may_call_back_from_inside_its_handler(served, receiver, name, body, status):
    accepted = []
    receiver.answer = lambda call: accepted.append(post(call["callback_url"], json=body)) or 202
    create(served, name, receiver.url)
    assert ended(served, name)["status"] == status
    assert eventually(lambda: accepted) == [200]


def test_a_callback_needs_its_own_token_and_a_clear_answer(served, receiver):
    receiver.answer = lambda call: 202
    create(served, "strict", receiver.url)
    url = eventually(lambda: receiver.calls)[0]["callback_url"]
    path, _, token = url.partition("?")
    assert post(f"{path}?token=0") == post(f"{path}0?{token}") == 401
    assert post(f"{path.rpartition('/')[0].replace('/hooks/', '/signals/')}?{token}") == 401
    assert {post(url, json=body) for body in ([1], False, 0, {"status": "maybe"})} == {400}
    assert "it has not called back" in served.run("show", "strict").stdout
    assert post(url, json={"status": "SUCCESS"}) == 200
    assert ended(served, "strict")["status"] == "CREATE_COMPLETE"


def test_show_says_which_hook_is_waiting_and_how_to_clear_it(served, receiver):
    receiver.answer = lambda call: 503
    sinks = [{"type": "webhook", "target": receiver.url, "secret": "whsec_bWFya2Vy"}]
    create(served, "stuck", f"{receiver.url}?key=private", environment={"event_sinks": sinks})
    shown = eventually(lambda: (t := served.run("show", "stuck").stdout).count("503") == 2 and t)
    hooks = shown.partition("Hooks")[2].partition("Parameters")[0]
    assert "it waits at pre-create" in hooks and "private" not in hooks
    served.run(*shlex.split(hooks.partition("To clear it: stoker")[2].partition("\n")[0]))
    stack = ended(served, "stuck")
    assert stack["status"] == "CREATE_COMPLETE"
    environment = served.http().get(f"/stacks/stuck/{stack['id']}/environment").json()
    assert environment["event_sinks"][0]["secret"] == "******"
    served.run("up", "stuck", "--existing")
    receiver.answer = lambda call: 200
    eventually(
        lambda: (
            "UPDATE" in str(receiver.calls) and not served.json("show", "stuck")["failing_sinks"]
        )
    )


@pytest.mark.parametrize(
    ("host", "forbidden"),
    [
        *[
            (host, True)
            for host in ("169.254.0.1", "::ffff:169.254.0.1", "fe80::1%lo", "224.0.0.1")
        ],
        *[(host, False) for host in ("127.0.0.1", "10.0.0.1", "::1", "example.test")],
    ],
)
def test_link_local_addresses_are_forbidden(host, forbidden):
    assert is_forbidden(host) == forbidden


def test_a_name_is_checked_once_it_is_resolved(receiver, monkeypatch):
    url = receiver.url.replace("127.0.0.1", "localhost")
    assert asyncio.run(egress.post(egress.Egress(), url, b"{}", {})) == 204
    assert receiver.calls.pop()["headers"]["Host"] == httpx.URL(url).netloc.decode()
    monkeypatch.setattr(egress, "is_forbidden", socket.gethostbyname("localhost").__eq__)
    with pytest.raises(egress.Unreachable, match="link-local"):
        asyncio.run(egress.post(egress.Egress(), url, b"{}", {}))
    assert receiver.calls == []

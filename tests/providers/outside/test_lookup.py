import contextlib
import socket
import threading
import time

import pytest

from tests.support.server import EXAMPLES, eventually
from tests.support.stack import template
from tests.support.web import Web


def looking(**given):
    reader = {"value": {"get_attr": ["look", "value"]}}
    resources = {
        "look": {"type": "Stoker::Lookup", "properties": given},
        "reader": {"type": "OS::Heat::Value", "properties": reader},
    }
    return template(resources, outputs={"read": {"value": {"get_attr": ["reader", "value"]}}})


def follows(stack, value):
    stack.drift()
    eventually(lambda: stack.send("GET", "/outputs")["outputs"] == {"read": value})


def test_readers_follow_the_value_and_keep_it_while_its_source_is_down(web, stack):
    web.answer = lambda request: (200, {"key": request.headers["X-Key"]})
    stack.up(looking(url=web.url, headers={"X-Key": 7}))
    follows(stack, {"key": "7"})
    web.answer = lambda request: (503, "")
    assert "answers 503" in str(stack.drift())
    follows(stack, {"key": "7"})
    web.answer = lambda request: (200, "text\n")
    follows(stack, "text")


def test_a_key_in_etcd_has_its_default_until_it_is_there(etcd, stack):
    given = {"endpoints": [etcd.url], "key": "/size"}
    assert stack.up(looking(etcd=given, default="1")) == {"read": "1"}
    etcd.ctl("put", "/size", "3")
    follows(stack, "3")


def test_a_hidden_value_is_in_no_event(web, stack):
    web.answer = lambda request: (200, "first-secret")
    stack.up(looking(url=web.url, hidden=True))
    web.answer = lambda request: (200, "second-secret")
    follows(stack, "second-secret")
    assert "-secret" not in str([stack.events(), stack.show()["resources"], stack.drift()])


def test_headers_do_not_follow_a_redirect_to_another_service(web, stack):
    with Web(lambda request: (200, request.headers["X-Key"] or "none")) as other:
        web.answer = lambda request: (302, "", {"Location": other.url})
        assert stack.up(looking(url=web.url, headers={"X-Key": "k"})) == {"read": "none"}


@pytest.mark.parametrize(
    ("answer", "said"),
    [((401, ""), "refuses the credentials"), ((404, ""), "no such value, and no default")],
)
def test_a_refusal_is_said(web, stack, answer, said):
    web.answer = lambda request: answer
    stack.up(looking(url=web.url), ends="FAILED")
    assert said in stack.show()["reason"]


def test_the_examples_group_grows_by_itself(etcd, stack):
    source = (EXAMPLES / "lookup/workers.yaml").read_text()
    assert stack.up(source, parameters={"etcd": etcd.url}) == {"workers": ["worker-0"]}
    etcd.ctl("put", "/workers/count", "2")
    eventually(lambda: stack.show()["outputs"] == {"workers": ["worker-0", "worker-1"]}, pause=0.2)


def test_drift_and_repair_fail_when_they_cannot_tell(web, stack, served):
    web.answer = lambda request: (200, "text")
    stack.up(looking(url=web.url))
    web.answer = lambda request: (504, "")
    for command in (["drift"], ["drift", "--json"], ["up", "--existing", "--repair"]):
        said = served.run(command[0], stack.name, *command[1:], status=1)
        assert "could not tell" in said.stderr and "converged" not in said.stdout


def test_an_answer_that_drips_for_ever_is_given_up(engine, monkeypatch):
    def drip():
        with listener.accept()[0] as connection, contextlib.suppress(OSError):
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            for _ in range(1200):
                connection.sendall(b"a line\n")
                time.sleep(0.05)

    monkeypatch.setattr("stoker.providers.outside.http._LONGEST_READ", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        engine.up(looking(url=url), ends="CREATE_FAILED")
    assert "resources.look: the answer is too large, or too slow" in engine.stack.reason
    engine.down()

"""Swift's containers, which hold data, and its signals."""

import json

import httpx
import pytest

from tests.support.server import eventually
from tests.support.stack import template
from tests.testcloud.heat import InHeat
from tests.testcloud.test_leaving_heat import imports
from tests.testcloud.wire import page

BOX = """
convergence: {drift: repair}
resources:
  box: {type: OS::Swift::Container, properties: {name: é box, PurgeOnDelete: %s}}
"""
SIGNALS = """
handle: {type: OS::Heat::SwiftSignalHandle}
wait: {type: OS::Heat::SwiftSignal, properties: {handle: {get_resource: handle}, count: 2, timeout: %s}}
"""
DATA = {"data": {"value": {"get_attr": ["wait", "data"]}}}


def put(url, *signals):
    for each in signals:
        body = each if type(each) is str else json.dumps(each)
        assert httpx.put(url, content=body, trust_env=False).status_code == 201


def handle_of(engine, timeout=100):
    engine.begin(json.dumps(template(SIGNALS % timeout, outputs=DATA)))
    engine.until(lambda: "wait" in engine.instances() and engine.instance("wait").physical_id)
    return engine.instance("handle").reference.value


def test_objects_are_deleted_only_if_the_template_says_so(engine, cloud):
    engine.up(BOX % "false")
    for name in ("a", "b/../c d", "%2E"):
        cloud.connection.object_store.put(
            f"/é box/{name.replace('%', '%25').replace('/', '%2F')}", data="x"
        )
    engine.up("resources: {}", ends="FAILED")
    assert "is not empty, and PurgeOnDelete is false" in engine.stack.reason
    assert len(cloud.connection.object_store.get("/é box?format=json").json()) == 3
    engine.up(BOX % "true")


def test_a_container_that_is_anothers_is_refused_and_left(engine, cloud):
    cloud.do("PUT", "object_store é%20box")
    cloud.kept = {("object_store ?format=json", "é box")}
    engine.up(BOX % "true", ends="FAILED")
    assert "exists already" in engine.stack.reason


def test_only_swifts_own_404_means_gone_and_even_then_a_new_one_is_held(engine, cloud):
    engine.up(BOX % "false")
    cloud.wire.on("HEAD .*box", lambda request, _: page(request))
    engine.look("failing")
    cloud.wire.rules.clear()
    cloud.do("DELETE", "object_store é%20box")
    cloud.wire.seen.clear()
    engine.look("held")
    assert cloud.wire.matching("^(PUT|POST|DELETE) .*AUTH_") == []


def test_signals_are_counted_by_their_ids(engine, cloud):
    url = handle_of(engine)
    put(url, {"id": "a", "data": 1}, {"id": "a", "data": 2})
    engine.until(lambda: "1 of 2 received" in str(engine.waits()) + str(engine.events()))
    assert httpx.put(url.replace("sig=", "sig=0"), trust_env=False).status_code == 401
    put(url, "")
    assert json.loads(engine.wait()["data"]) == {"a": 2, "3": None}
    engine.look()


@pytest.mark.parametrize(
    ("signal", "timeout", "says"),
    [
        ({"status": "FAILURE", "reason": "no disk"}, 100, "no disk"),
        ({"status": "MAYBE"}, 100, "Unknown status: MAYBE"),
        ("[1", 100, "neither empty nor a JSON object"),
        ({"reason": "up"}, 5, "1 of 2 received - up"),
    ],
)
def test_a_bad_or_missing_signal_fails_it(engine, cloud, signal, timeout, says):
    put(handle_of(engine, timeout), signal)
    engine.wait("FAILED")
    assert says in engine.stack.reason


def test_heats_handle_keeps_its_url_and_its_signals(server, project, stack):
    outputs = DATA | {"url": {"value": {"get_resource": "handle"}}}
    heat = InHeat(project, stack.name, template=template(SIGNALS % 100, outputs=outputs))
    handle = f"{heat.at}/resources/handle"
    url = eventually(lambda: project.get(handle).get("attributes", {}).get("endpoint"), pause=0.5)
    put(url, {"id": "a", "data": 1}, "")
    heat.wait("CREATE_COMPLETE")
    report = imports(server, project, stack.name)[stack.name]
    assert report["changes"] == report["drifted"] == report["left_out"] == []
    stack.id = heat.id
    assert stack.plan() == {} == stack.drift()
    assert stack.send("GET", "/outputs")["outputs"] == heat.outputs()

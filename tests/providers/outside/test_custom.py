import contextlib
import json
import subprocess
import sys
import threading

import httpx
import pytest
import yaml

from tests.support.outside import free_port
from tests.support.server import EXAMPLES, eventually
from tests.support.stack import Stack, template


def answer(request, status="SUCCESS", **more):
    body = json.dumps({"Status": status, "RequestId": request["RequestId"], **more})
    url, headers = request["ResponseURL"], {"Content-Type": ""}
    return httpx.put(url, content=body, headers=headers, trust_env=False).status_code


@pytest.fixture
def service(web):
    """It accepts each request, and answers as `replies` says: by default, only a Delete."""

    def accept(http):
        web.requests.append(request := json.loads(http.body))
        if (reply := web.replies.get(request["RequestType"])) is not None:
            answer(request, **reply)
        return 202, ""

    web.answer, web.requests, web.replies = accept, [], {"Delete": {}}
    return web


def asked(service):
    return [(each["RequestType"], each.get("PhysicalResourceId")) for each in service.requests]


def custom(url, **given):
    resources = {"it": {"type": "Custom::Thing", "properties": {"ServiceToken": url, **given}}}
    return template(resources, outputs={"a": {"value": {"get_attr": ["it", "A"]}}})


def test_a_handler_with_cfnresponse_manages_a_resource(stack, tmp_path):
    port, example = free_port(), EXAMPLES / "custom-resource"
    source = yaml.safe_load((example / "note.yaml").read_text().replace("2021-04-16", "wallaby"))
    source["parameters"]["service"]["default"] = f"http://127.0.0.1:{port}/"

    def notes():
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    stack.begin(source)
    eventually(lambda: "takes no connection" in str([stack.events(), stack.show()]))
    handler = subprocess.Popen([sys.executable, example / "handler.py", tmp_path, str(port)])
    try:
        assert stack.wait() == {"path": str(tmp_path / "hello")} and notes() == {"hello": "Hello"}
        stack.up(source, parameters={"text": "Updated"})
        assert notes() == {"hello": "Updated"}
        stack.up(source, parameters={"name": "other"})
        assert notes() == {"other": "Hello"} and stack.ids() == {"note": "other"}
        rolling_back = {"ends": "ROLLBACK_COMPLETE", "disable_rollback": False}
        stack.up(source, parameters={"name": "other", "text": ""}, **rolling_back)
        assert "a note needs some text" in str(stack.events()) and notes() == {"other": "Hello"}
        failing = {"type": "OS::Heat::TestResource", "properties": {"fail": True}}
        source["resources"]["failing"] = failing | {"depends_on": "note"}
        stack.up(source, parameters={"name": "third"}, **rolling_back)
        assert notes() == {"other": "Hello"}
        stack.down()
        assert notes() == {}
    finally:
        handler.terminate()
        handler.wait()


def test_a_failed_create_is_followed_by_a_delete(service, stack):
    service.replies["Create"] = {"status": "FAILED", "Reason": "no", "PhysicalResourceId": "half"}
    stack.up(custom(service.url, Size=1, On=True), ends="FAILED")
    stack.down()
    create, delete = service.requests
    assert create["ResourceProperties"] == {"ServiceToken": service.url, "Size": "1", "On": "true"}
    assert (delete["RequestType"], delete["PhysicalResourceId"]) == ("Delete", "half")


def test_a_silent_service_times_out_and_its_late_answer_is_refused(service, stack):
    stack.up(custom(service.url, ServiceTimeout=2), ends="FAILED")
    assert "did not answer Create within 2 s" in stack.show()["reason"]
    assert 400 <= answer(service.requests[0], PhysicalResourceId="late") < 500


def test_a_cancelled_create_records_what_its_service_makes(service, stack):
    stack.begin(custom(service.url))
    eventually(lambda: service.requests)
    stack.send("POST", "/cancel")
    assert answer(service.requests[0], PhysicalResourceId="made") == 200
    stack.wait("CREATE_FAILED")
    stack.down()
    assert asked(service) == [("Create", None), ("Delete", "made")]


def test_an_answer_may_have_one_mib(service, stack):
    stack.begin(custom(service.url))
    (request,) = eventually(lambda: service.requests)
    said = {"Status": "SUCCESS", "RequestId": request["RequestId"], "PhysicalResourceId": "p"}
    text = "x" * (2**20 - len(json.dumps(said | {"Data": {"A": ""}})))
    assert answer(request, PhysicalResourceId="p", Data={"A": text}) == 200
    assert stack.wait() == {"a": text}


@pytest.mark.parametrize("order", [1, -1], ids=["id first", "id last"])
def test_what_an_answer_that_is_too_large_names_is_deleted(service, stack, order):
    data = {"PhysicalResourceId": "decoy", "A": "x" * 3 * 2**20, "Z": "z"}
    said = [("PhysicalResourceId", "made"), ("Data", dict(list(data.items())[::order]))]
    stack.begin(custom(service.url))
    (request,) = eventually(lambda: service.requests)
    forged = request | {"ResponseURL": request["ResponseURL"] + "x"}
    with contextlib.suppress(httpx.TransportError):  # its body is not even read
        assert answer(forged, PhysicalResourceId="forged", Data=data) == 401
    assert answer(request, **dict(said[::order])) == 413
    stack.wait("CREATE_FAILED")
    assert stack.show()["reason"].endswith("its service's answer is over the limit of 1 MiB")
    service.replies["Delete"] = {"Data": data}
    stack.down()
    assert asked(service) == [("Create", None), ("Delete", "made")]


def test_a_replacement_whose_answer_is_too_large_is_rolled_back(service, stack):
    service.replies["Create"] = {"PhysicalResourceId": "old"}
    service.replies["Update"] = {"PhysicalResourceId": "new", "Data": {"A": "x" * 2**20}}
    stack.up(custom(service.url, Size=1))
    stack.up(custom(service.url, Size=2), ends="ROLLBACK_COMPLETE", disable_rollback=False)
    assert asked(service)[1:] == [("Update", "old"), ("Delete", "new")]


def test_an_id_that_cannot_be_read_is_said(service, stack):
    large = "x" * 2**20
    service.replies["Create"] = {"Reason": large, "PhysicalResourceId": "p", "Data": {"A": large}}
    stack.up(custom(service.url), ends="FAILED")
    assert "1 MiB; its PhysicalResourceId could not be read" in stack.show()["reason"]


def test_a_request_is_sent_again_with_its_id_after_a_crash(service, stoker):
    (stack := Stack(stoker.serve().native())).begin(custom(service.url))
    eventually(lambda: service.requests)
    stoker.kill()
    stoker.serve()
    eventually(lambda: len(service.requests) == 2)
    assert service.requests[0] == service.requests[1]
    forged = service.requests[0] | {"ResponseURL": service.requests[0]["ResponseURL"] + "x"}
    assert answer(forged, PhysicalResourceId="forged") in (401, 403, 404)
    assert answer(service.requests[0], PhysicalResourceId="p", Data={"A": 1}) == 200
    assert stack.wait() == {"a": 1}


def test_no_echo_masks_the_data(service, stack):
    service.replies["Create"] = {"PhysicalResourceId": "p", "Data": {"A": "hush"}, "NoEcho": True}
    source = custom(service.url)
    stack.up(source)
    reader = {"type": "OS::Heat::Value", "properties": {"value": {"get_attr": ["it", "A"]}}}
    source["resources"]["reader"] = reader | {"properties": {"value": "plain"}}
    stack.up(source)
    source["resources"]["reader"] = reader
    assert "hush" not in str(planned := stack.plan(source)) and "***" in str(planned)


def test_a_service_that_reads_is_observed_and_repaired(service, stack):
    service.replies |= {kind: {"PhysicalResourceId": "p"} for kind in ("Create", "Update")}
    service.replies["Read"] = {"ResourceProperties": {"Size": "1"}}
    stack.up(custom(service.url, ServiceRead=True, Size=1))
    assert stack.drift() == {}
    service.replies["Read"] = {"ResourceProperties": {"Size": "9"}}
    assert "it" in stack.drift()
    stack.up(repair=True)
    (update,) = [each for each in service.requests if each["RequestType"] == "Update"]
    assert (update["OldResourceProperties"]["Size"], update["ResourceProperties"]["Size"]) == (
        "9",
        "1",
    )


@pytest.mark.parametrize(
    ("reply", "said"),
    [({}, "no PhysicalResourceId"), ({"status": "MAYBE"}, "no Status of SUCCESS or FAILED")],
)
def test_nonsense_is_said(service, stack, reply, said):
    service.replies["Create"] = reply
    stack.up(custom(service.url), ends="FAILED")
    assert said in stack.show()["reason"]


def test_an_empty_answer_to_a_delete_is_no_success(service, stack):
    service.replies = {"Create": {"PhysicalResourceId": "p"}}
    stack.up(custom(service.url))
    stack.send("DELETE", "")
    request = eventually(lambda: service.requests[1:])[0]
    httpx.put(request["ResponseURL"], content="{}", trust_env=False)
    stack.wait("DELETE_FAILED")
    assert "no Status of SUCCESS or FAILED" in stack.show()["reason"]
    service.replies["Delete"] = {}


def test_a_service_that_hangs_for_one_stack_holds_up_no_other(service, stack, served):
    accept, release, hung = service.answer, threading.Event(), []

    def hang_for_one(http):
        if json.loads(http.body)["LogicalResourceId"] == "it":
            return accept(http)
        hung.append(http)
        release.wait(120)
        return 400, ""

    service.answer, service.replies["Create"] = hang_for_one, {"PhysicalResourceId": "made"}
    each = {"type": "Custom::Thing", "properties": {"ServiceToken": service.url}}
    crowd = Stack(served.native())
    try:
        crowd.begin(template({f"r{n}": each for n in range(260)}))
        eventually(lambda: len(hung) == 256, seconds=90)
        stack.up(custom(service.url))
        assert stack.ids() == {"it": "made"} and len(hung) == 256
    finally:
        served.run("down", crowd.name, "--abandon")
        release.set()

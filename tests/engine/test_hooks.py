import socket
import threading

import pytest
from standardwebhooks import Webhook

from stoker.engine.reconcile.inbox import ANSWER
from stoker.engine.runtime.errors import Refused
from stoker.plugin import Failure
from stoker.store import deliveries

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
ALL = [f"{when}-{what}" for when in ("pre", "post") for what in ("create", "update", "delete")]
FILES = {
    "member.yaml": """
    heat_template_version: rocky
    parameters: {fixed: {type: string}, value: {type: string}}
    resources:
      host: {type: Thing, properties: {fixed: {get_param: fixed}, value: {get_param: value}}}
    outputs: {address: {value: {get_attr: [host, address]}}}
    """
}


def stack(url, events=ALL, member="", fixed="a", value="a", **hook):
    """One hooked resource, or a group of two whose members are."""
    it = {"type": member or "Thing", "properties": {"fixed": fixed, "value": value}}
    if member:
        it = {"type": "OS::Heat::ResourceGroup", "properties": {"count": 2, "resource_def": it}}
    hook = {"events": events, "url": url, "scope": "members" if member else "self", **hook}
    resources = {"it": it | {"hooks": [hook]}, "other": {"type": "Thing"}}
    return {
        "heat_template_version": "rocky",
        "convergence": {"drift": "repair"},
        "resources": resources,
    }


def call_back(engine, call, veto=""):
    instance = engine.state.instances[call["callback_url"].split("/")[-2]]
    engine.requests.tell(instance, ANSWER, {"id": call["id"], "veto": veto})


@pytest.fixture
def dead_url():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}/"


def test_each_hook_fires_once_for_each_real_change(engine, world, receiver):
    engine.up(stack(receiver.url))
    assert receiver.take() == [("pre-create", "it"), ("post-create", "it")]
    engine.up(stack(receiver.url))
    assert receiver.take() == []
    engine.up(stack(receiver.url, value="b"))
    assert receiver.take() == [("pre-update", "it"), ("post-update", "it")]
    world.one("it")["value"] = "tampered"
    engine.look()
    assert receiver.take() == [("pre-update", "it"), ("post-update", "it")]
    engine.up(stack(receiver.url, value="b", fixed="b"))
    assert [hook for hook, _ in receiver.take()] == [
        *("pre-update", "pre-create", "post-create", "pre-delete", "post-delete")
    ]
    engine.down()
    assert receiver.take() == [("pre-delete", "it"), ("post-delete", "it")]


@pytest.mark.parametrize("member", ["Thing", "member.yaml"])
def test_a_group_sets_hooks_on_its_members(engine, world, receiver, member):
    engine.up(stack(receiver.url, member=member), files=FILES)
    made = [call for call in receiver.calls if call["hook"] == "post-create"]
    addresses = {thing["address"] for thing in world.things.values() if thing["label"] != "other"}
    assert {call["attributes"]["address"] for call in made} == addresses
    assert len(receiver.take()) == 4
    engine.scale("it", 3)
    assert receiver.take() == [("pre-create", "it.2"), ("post-create", "it.2")]
    engine.scale("it", 1, "0", "1")
    assert sorted(receiver.take()) == [(h, f"it.{n}") for h in ALL[::-3] for n in (0, 1)]
    next(t for t in world.things.values() if t["label"] != "other")["value"] = "tampered"
    engine.look()
    assert receiver.take() == [("pre-update", "it.2"), ("post-update", "it.2")]


def test_what_is_replaced_inside_a_member_is_one_update_of_it(engine, receiver):
    template = stack(receiver.url, member="member.yaml")
    template["resources"]["it"]["hooks"].append({"events": ALL, "url": receiver.url})
    engine.up(template, files=FILES)
    receiver.take()
    template["resources"]["it"]["properties"]["resource_def"]["properties"]["fixed"] = "b"
    engine.up(template, files=FILES)
    calls = receiver.take()
    assert sorted(calls) == [(h, r) for h in ALL[4::-3] for r in ("it", "it.0", "it.1")]
    assert (calls[0], calls[-1]) == (("pre-update", "it"), ("post-update", "it"))
    engine.scale("it", 1)
    assert receiver.take() == [
        *(("pre-update", "it"), ("post-update", "it")),
        *(("pre-delete", "it.1"), ("post-delete", "it.1")),
    ]


def test_a_hook_is_signed_and_says_what_it_is_about(engine, world, receiver):
    engine.up(stack(receiver.url, ["post-create"], secret=SECRET))
    (call,) = receiver.calls
    said = Webhook(SECRET).verify(call["raw"], call["headers"])
    assert (said["id"], said["stack"]) == (call["headers"]["webhook-id"], "s")
    assert said["physical_id"] == world.one("it")["id"]


def test_secrets_are_masked_in_what_is_sent(engine, receiver):
    template = stack(receiver.url, value={"get_param": "p"})
    engine.up(template | {"parameters": {"p": {"type": "string", "hidden": True}}}, p="m4rker")
    assert receiver.calls[1]["attributes"]["value"] == "******"
    assert not any(b"m4rker" in call["raw"] for call in receiver.calls)


@pytest.mark.parametrize("status", [201, 302, 404, 500])
def test_anything_else_is_retried_with_the_same_id_across_restarts(engine, world, receiver, status):
    receiver.answer = lambda call: status
    engine.begin(stack(receiver.url, ["pre-create"]))
    engine.until(lambda: len(receiver.calls) >= 2)
    engine.restart()
    engine.begin(stack(receiver.url, ["pre-create"], value="b"))
    assert world.labelled("it") == []
    receiver.answer = lambda call: 200
    engine.wait()
    assert len({(call["id"], call["path"]) for call in receiver.calls}) == 1


def test_a_202_waits_for_the_callback(engine, world, receiver):
    receiver.answer = lambda call: 202
    engine.begin(stack(receiver.url, ["pre-create"]))
    engine.until(lambda: receiver.calls and world.labelled("other"))
    assert engine.waits()[0] == "it (the hook pre-create)" and not world.labelled("it")
    call_back(engine, receiver.calls[0])
    engine.wait()
    with pytest.raises(Refused, match="no longer waiting"):
        call_back(engine, receiver.calls[0], "too late")


@pytest.mark.parametrize("event", ["pre-update", "pre-delete"])
def test_a_veto_leaves_the_resource_as_it_is(engine, world, receiver, event):
    engine.up(stack(receiver.url, [event]))
    before = dict(world.one("it"))
    receiver.answer = lambda call: call_back(engine, call, "not today") or 200
    if event == "pre-update":
        engine.begin(stack(receiver.url, [event], value="b"))
    else:
        engine.requests.delete(engine.stack)
    engine.wait("FAILED")
    assert f"the hook {event} was vetoed: not today" in engine.stack.reason
    engine.up(stack(receiver.url, [event]))
    assert world.one("it") == before and len(receiver.calls) == 1


def test_a_vetoed_scale_in_is_asked_again_under_a_new_id(engine, world, receiver):
    engine.up(stack(receiver.url, ["pre-delete"], "Thing"))
    receiver.answer = lambda call: call_back(engine, call, "busy") or 200
    engine.scale("it", 1, then="failing")
    assert "vetoed: busy" in engine.findings()["it.1"]["reason"] and world.labelled("1")
    receiver.answer = lambda call: 200
    engine.becomes()
    assert not world.labelled("1")
    assert len({call["id"] for call in receiver.calls}) == len(receiver.calls) > 1


def test_a_member_that_stays_after_all_is_announced_again(engine, world, receiver):
    engine.up(stack(receiver.url, ["post-create", "pre-delete"], "Thing"))
    receiver.take()
    receiver.answer = lambda call: 202 if call["hook"] == "pre-delete" else 200
    engine.scale("it", 1, then=None)
    engine.until(lambda: receiver.calls)
    engine.scale("it", 2)
    assert receiver.take() == [("pre-delete", "it.1"), ("post-create", "it.1")]
    assert ("delete", "1") not in world.take_writes()


def test_a_pre_delete_hook_blocks_on_a_failed_resource_too(engine, world, receiver):
    """tests/api/test_hooks.py has its callback."""
    template = stack(receiver.url, ["pre-delete"])
    template["resources"]["it"]["properties"]["fail"] = "no"
    engine.up(template, ends="FAILED")
    receiver.answer = lambda call: 202
    engine.requests.delete(engine.stack)
    engine.until(lambda: receiver.calls)
    assert world.labelled("it")
    call_back(engine, receiver.calls[0])
    engine.wait()
    assert not world.things


def test_a_failed_delete_is_not_asked_about_twice(engine, world, receiver):
    engine.up(stack(receiver.url, ["pre-delete"]))
    world.faults["delete", "it"] = Failure("no")
    engine.requests.delete(engine.stack)
    engine.wait("FAILED")
    world.faults.clear()
    engine.down()
    assert len(receiver.calls) == 1


@pytest.mark.parametrize(("on_timeout", "ends"), [("fail", "FAILED"), ("continue", "COMPLETE")])
def test_a_time_out_fails_or_goes_on(engine, world, dead_url, on_timeout, ends):
    engine.up(stack(dead_url, ["pre-create"], timeout=0.3, on_timeout=on_timeout), ends=ends)
    assert "got no answer in 0.3 s" in str(engine.events("it"))
    assert bool(world.labelled("it")) == (ends == "COMPLETE")
    with engine.database.reading() as tx:
        assert deliveries.of_root(tx, engine.id) == []


def test_a_dead_receiver_delays_only_what_waits_on_it(engine, world, receiver, dead_url):
    template = stack(dead_url, ["pre-create"])
    template["resources"]["other"]["hooks"] = [{"events": ["pre-create"], "url": receiver.url}]
    engine.begin(template, {"event_sinks": [{"type": "webhook", "target": dead_url}]})
    engine.until(lambda: world.labelled("other"))
    engine.signal("it", {"unset_hook": "pre-create"})
    engine.wait()


def test_a_sink_gets_every_event_in_order_across_failures_and_restarts(engine, receiver):
    template = {"heat_template_version": "rocky", "resources": {"it": {"type": "Thing"}}}
    sink = {"event_sinks": [{"type": "webhook", "target": receiver.url, "secret": SECRET}]}
    receiver.answer = lambda call: 503 if call["resource"] else 200
    engine.up(template, sink)
    engine.until(lambda: len(receiver.calls) > 1)
    engine.restart()
    receiver.answer = lambda call: 200
    engine.down()

    def owed():
        with engine.database.reading() as tx:
            return deliveries.of_root(tx, engine.id)

    engine.until(lambda: not owed())
    notices = {c["id"]: Webhook(SECRET).verify(c["raw"], c["headers"]) for c in receiver.calls}
    sent = [notice["payload"] for notice in notices.values()]
    assert [
        (p["resource_name"], f"{p['resource_action']}_{p['resource_status']}") for p in sent
    ] == [event[:2] for event in engine.events()]


def test_a_sink_that_is_removed_gets_no_later_event(engine, receiver):
    template = {"heat_template_version": "rocky"}
    engine.up(template, {"event_sinks": [{"type": "webhook", "target": receiver.url}]})
    engine.up(template)

    def owed():
        with engine.database.reading() as tx:
            return deliveries.of_root(tx, engine.id)

    engine.until(lambda: not owed())
    assert [call["payload"]["resource_action"] for call in receiver.calls] == ["CREATE"] * 2


def test_the_time_of_a_hook_runs_from_when_it_is_sent(engine, receiver):
    """The receiver takes 16 at a time, and each takes a third of the time that is allowed."""
    turn = threading.Semaphore(0)
    receiver.answer = lambda call: turn.acquire(timeout=30) and 204
    template = stack(receiver.url, ["post-create"], member="Thing", timeout=600)
    template["resources"]["it"]["properties"]["count"] = 80
    engine.begin(template)
    for sent in range(16, 81, 16):
        engine.until(lambda sent=sent: len(receiver.calls) == sent)
        engine.skip(200)
        turn.release(16)
    engine.wait()
    assert len({call["resource"] for call in receiver.calls}) == 80
    assert not [event for event in engine.events() if "no answer" in event[2]]

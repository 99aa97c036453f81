"""An update, a rollback, a cancel or a delete comes while a service is working on a request."""

import threading
import time

import pytest

from stoker.engine.service.requests import Options
from stoker.plugin import NotReady, Ready
from tests.support.outside import free_port
from tests.support.slow_service import SlowService
from tests.support.world import types_of

EMPTY = {"heat_template_version": "rocky"}


@pytest.fixture
def service(engine):
    with SlowService(engine) as running:
        yield running
    assert not running.overlaps


def stack(url, thing, **more):
    """`thing` is a name and a value, as in "a 1"."""
    if not thing:
        return EMPTY
    given = dict(zip(("Name", "Value"), thing.split(), strict=True))
    it = {"type": "Custom::Thing", "properties": {"ServiceToken": url, **given, **more}}
    return EMPTY | {"resources": {"it": it}}


def overtake(engine, how, template):
    """Returns once the engine has done all that it will do without an answer."""
    if how == "delete":
        engine.requests.delete(engine.stack)
    elif how in ("cancel", "rollback"):
        engine.requests.cancel(engine.stack, rollback=how == "rollback")
    else:
        engine.begin(template(how))
    time.sleep(0.15)


@pytest.mark.parametrize(
    ("first", "slow", "how", "then", "holds"),
    [
        ("", "a 1", "a 2", ["Update a 2"], {"a": "2"}),
        ("", "a 1", "", ["Delete a 1"], {}),
        ("", "a 1", "rollback", ["Delete a 1"], {}),
        ("", "a 1", "delete", ["Delete a 1"], {}),
        ("", "a 1", "cancel", [], {"a": "1"}),
        ("", "a bad", "a 2", ["Create a 2"], {"a": "2"}),
        ("a 1", "a 2", "a 3", ["Update a 3"], {"a": "3"}),
        ("a 1", "a 2", "a 2", [], {"a": "2"}),
        ("a 1", "a 2", "rollback", ["Update a 1"], {"a": "1"}),
        ("a 1", "a 2", "delete", ["Delete a 2"], {}),
        ("a 1", "a 2", "cancel", [], {"a": "2"}),
        ("a 1", "b 2", "rollback", ["Delete b 2"], {"a": "1"}),
        ("a 1", "b 2", "a 3", ["Update a 3", "Delete b 2"], {"a": "3"}),
        ("a 1", "b 2", "c 3", ["Update c 3", "Delete a 1", "Delete b 2"], {"c": "3"}),
        ("a 1", "b 2", "", ["Delete a 1", "Delete b 2"], {}),
        ("a 1", "b 2", "delete", ["Delete a 1", "Delete b 2"], {}),
        ("a 1", "", "a 2", ["Create a 2"], {"a": "2"}),
        ("a 1", "", "rollback", ["Create a 1"], {"a": "1"}),
    ],
)
def test_a_custom_resource_is_answered_before_it_is_asked_again(
    engine, service, first, slow, how, then, holds
):
    engine.begin(stack(service.url, first))
    service.finish_all()
    engine.begin(stack(service.url, slow))
    service.asked()
    before = len(service.story())
    overtake(engine, how, lambda thing: stack(service.url, thing))
    assert engine.stack.status == "IN_PROGRESS" and len(service.story()) == before
    assert "waiting for its service to answer" in engine.waits()[0]
    service.finish_all()
    engine.wait("FAILED" if how == "cancel" else "COMPLETE")
    assert (sorted(service.story()[before:]), service.holds) == (sorted(then), holds)
    assert [each.physical_id for each in engine.state.instances.values()] == list(holds)


@pytest.mark.parametrize(
    ("how", "holds"),
    [("a 3", {"a": "3"}), ("rollback", {"a": "1"}), ("", {}), ("delete", {}), ("cancel", None)],
)
def test_the_wait_for_an_answer_survives_a_restart(engine, service, how, holds):
    engine.begin(stack(service.url, "a 1"))
    service.finish_all()
    engine.begin(stack(service.url, "b 2"))
    service.asked()
    overtake(engine, how, lambda thing: stack(service.url, thing))
    service.restart_stoker()
    engine.until(lambda: service.repeats)
    assert engine.stack.status == "IN_PROGRESS" and service.story()[1:] == ["Update b 2"]
    service.finish_all()
    assert service.holds == ({"a": "1", "b": "2"} if holds is None else holds)
    assert {each.physical_id for each in engine.state.instances.values()} == set(service.holds)


@pytest.mark.parametrize("how", ["", "delete"])
def test_both_things_of_a_late_replacement_go_with_their_nested_stack(engine, service, how):
    outer = EMPTY | {"resources": {"inner": {"type": "inner.yaml"}}}
    engine.begin(outer, files={"inner.yaml": stack(service.url, "a 1")})
    service.finish_all()
    engine.begin(outer, files={"inner.yaml": stack(service.url, "b 2")})
    service.asked()
    overtake(engine, how, lambda _: EMPTY)
    service.finish_all()
    engine.wait()
    assert service.holds == {} == engine.state.instances


def test_a_request_outlasts_the_time_out_of_its_stack(engine, service):
    engine.begin(stack(service.url, "a 1"), options=Options(timeout_mins=2, rollback=True))
    service.asked()
    engine.skip(121)
    engine.until(lambda: engine.status == "ROLLBACK_IN_PROGRESS")
    service.finish_all()
    engine.wait("ROLLBACK_COMPLETE")
    assert (service.story(), service.holds) == (["Create a 1", "Delete a 1"], {})


def test_a_silent_service_is_waited_for_until_its_own_deadline(engine, service):
    engine.begin(stack(service.url, "a 1", ServiceTimeout=100))
    service.asked()
    overtake(engine, "delete", None)
    service.open.clear()
    engine.skip(100)
    service.finish_all()
    engine.wait("DELETE_COMPLETE")
    assert "did not answer Create within 100 s" in str(engine.events("it"))
    assert [each.split()[0] for each in service.story()] == ["Create", "Delete"]


@pytest.mark.parametrize("how", ["delete", "cancel", "a 1"])
@pytest.mark.parametrize("trouble", ["takes no connection", "answers 503"])
def test_a_request_that_no_service_has_taken_is_not_waited_for(engine, service, how, trouble):
    with SlowService(engine) as other:
        other.status = 503
        url = other.url if "503" in trouble else f"http://127.0.0.1:{free_port()}"
        engine.begin(stack(url, "a 1"))
        engine.until(lambda: trouble in str(engine.waits()))
        overtake(engine, how, lambda thing: stack(service.url, thing))
        engine.until(lambda: "called off" in str(engine.events("it")))
        other.status = 202
        service.finish_all(lambda: other.open or engine.stack.status != "IN_PROGRESS")
        other.finish_all()
    engine.wait("FAILED" if how == "cancel" else "COMPLETE")
    assert (other.holds, service.holds) == ({}, {"a": "1"} if how == "a 1" else {})


def test_after_a_restart_a_request_is_given_time_before_it_is_repeated(engine, service):
    engine.begin(stack(service.url, "a 1"))
    service.asked()
    service.restart_stoker(seconds=0)
    time.sleep(0.3)
    assert service.repeats == 0
    engine.skip(10)
    engine.until(lambda: service.repeats == 1)


def test_a_stack_is_abandoned_without_waiting(engine, service):
    engine.begin(stack(service.url, "a 1"))
    service.asked()
    engine.requests.delete(engine.stack, abandon=True)
    engine.wait("DELETE_COMPLETE")
    assert service.story() == ["Create a 1"]


def test_what_an_update_made_is_recorded_though_its_data_is_wrong(engine, service):
    engine.begin(stack(service.url, "a 1"))
    service.finish_all()
    engine.begin(stack(service.url, "b 2"), options=Options(rollback=True))
    service.finish(Data=["no map"])
    service.finish_all(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert service.holds == {"a": "1"}


def plain(value):
    return f"resources: {{it: {{type: Slow, properties: {{value: {value}}}}}}}" if value else EMPTY


@pytest.mark.parametrize(
    ("first", "slow", "how", "writes", "values"),
    [
        ("", "a", "b", ["create", "update"], ["b"]),
        ("", "a", "rollback", ["create", "delete"], []),
        ("", "a", "delete", ["create", "delete"], []),
        ("", "a", "cancel", ["create"], ["a"]),
        ("a", "b", "c", ["update", "update"], ["c"]),
        ("a", "b", "rollback", ["update", "update"], ["a"]),
        ("a", "b", "delete", ["update", "delete"], []),
        ("a", "b", "cancel", ["update"], ["b"]),
        ("a", "", "b", ["delete", "create"], ["b"]),
        ("a", "", "rollback", ["delete", "create"], ["a"]),
        ("a", "", "cancel", ["delete"], []),
    ],
)
def test_a_call_of_a_plug_in_returns_before_the_next(
    engine, world, first, slow, how, writes, values
):
    called, goes, act = [], threading.Event(), world.act
    engine.add_types(type("Slow", (types_of(world)["Thing"],), {}))
    engine.up(plain(first))
    world.take_writes()
    world.act = lambda *call: called.append(call) or (goes.wait(30) and act(*call))
    engine.begin(plain(slow))
    engine.until(lambda: called)
    overtake(engine, how, plain)
    meanwhile = (engine.stack.status, len(called))
    goes.set()
    assert meanwhile == ("IN_PROGRESS", 1)
    engine.wait("FAILED" if how == "cancel" else "COMPLETE")
    assert [method for method, _ in world.take_writes()] == writes
    assert [each["value"] for each in world.things.values()] == values
    assert [each.physical_id for each in engine.state.instances.values()] == list(world.things)


@pytest.mark.parametrize("restarts", [False, True], ids=["", "restarted"])
def test_what_is_added_again_is_made_once_its_slow_delete_has_ended(engine, world, restarts):
    names, goes = set(), threading.Event()

    class Slow(types_of(world)["Thing"]):
        """Its service goes by names."""

        def create(self, ctx, props):
            names.add(ctx.name)
            ctx.id = ctx.name
            return Ready()

        def delete(self, ctx, props):
            if not goes.is_set():
                return NotReady(0.02, "it is going")
            names.discard(ctx.id)
            return Ready()

    engine.add_types(Slow)
    engine.up(plain("a"))
    engine.begin(EMPTY)
    engine.until(lambda: engine.waits() == ["it (it is going)"])
    overtake(engine, "a", plain)
    if restarts:
        engine.restart()
    goes.set()
    engine.wait()
    assert names == {"it"}


@pytest.mark.parametrize("restarts", [False, True], ids=["", "restarted"])
def test_a_receiver_answers_one_hook_before_it_gets_the_next(engine, receiver, restarts):
    listed, goes = set(), threading.Event()

    def answer(call):
        if call["hook"] == "post-create":
            goes.wait(30)
            listed.add(call["physical_id"])
        else:
            listed.discard(call["physical_id"])
        return 204

    receiver.answer = answer
    hook = {"events": ["post-create", "pre-delete"], "url": receiver.url}
    engine.begin(EMPTY | {"resources": {"it": {"type": "Thing", "hooks": [hook]}}})
    engine.until(lambda: receiver.calls)
    engine.requests.delete(engine.stack)
    engine.until(lambda: engine.waits() == ["it (the hook pre-delete)"])
    if restarts:
        engine.restart()
    engine.skip(30)
    engine.worker._outbox._woken.set()
    time.sleep(0.2)
    meanwhile = {call["id"] for call in receiver.calls}
    goes.set()
    engine.wait("DELETE_COMPLETE")
    assert len(meanwhile) == 1 and receiver.calls[-1]["hook"] == "pre-delete" and not listed

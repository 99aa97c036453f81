"""Calls of resource types that hang, answer wrongly, or read the stack while it changes."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stoker.engine.runtime.errors import Refused, Unavailable
from stoker.engine.service.requests import Options
from stoker.graph.planner.steps import Repair
from stoker.plugin import NotReady, Observed, Ready, Retry
from tests.support.world import types_of

ONE = "resources: {it: {type: Odd}}"


@pytest.fixture
def odd(engine):
    """The type Odd. Its methods hang while they are in `hangs`, or give what `answers` has."""

    def wrapped(name):
        def method(self, ctx, *args):
            if name in Odd.hangs:
                Odd.hung.append(ctx)
                Odd.release.wait(60)
            answer = getattr(Thing, name)(self, ctx, *args) if name != "signal" else None
            return Odd.answers.get(name, answer)

        return method

    Thing = types_of(engine.world)["Thing"]
    methods = {name: wrapped(name) for name in ("create", "find", "observe", "delete", "signal")}
    facts = {"hangs": set(), "hung": [], "answers": {}, "release": threading.Event()}
    engine.add_types(Odd := type("Odd", (Thing,), methods | facts))
    yield Odd
    Odd.release.set()


def hang(engine, odd, method="create"):
    odd.hangs.add(method)
    engine.begin(ONE)
    engine.until(lambda: odd.hung)


def test_a_call_ends_at_the_time_out_of_its_type(engine, odd):
    odd.call_timeout = 90
    hang(engine, odd)
    engine.skip(90)
    engine.wait("CREATE_FAILED")
    assert "resources.it: create timed out after 90 s" in engine.stack.reason


def test_a_coroutine_is_cancelled_at_its_deadline(engine, odd):
    seen = []

    async def create(self, ctx, props):
        try:
            seen.append("began")
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            seen.append("cancelled")
            raise

    odd.create, odd.call_timeout = create, 90
    engine.begin(ONE)
    engine.until(lambda: seen)
    engine.skip(90)
    engine.wait("CREATE_FAILED")
    engine.until(lambda: seen == ["began", "cancelled"])


def test_a_delete_names_the_call_that_it_waits_for_and_outlasts_it(engine, world, odd):
    hang(engine, odd)
    engine.skip(600)
    engine.requests.delete(engine.stack)
    engine.until(lambda: engine.waits() == ["it (an earlier call of create to return)"])
    engine.skip(3000)
    engine.wait("DELETE_COMPLETE")
    odd.release.set()  # what the create now makes is not leaked
    engine.until(lambda: world.writes == [(m, "it", "thing-1") for m in ("create", "delete")])


@pytest.mark.parametrize("method", ["create", "observe", "delete"])
def test_a_stack_is_abandoned_whatever_hangs(engine, odd, method):
    odd.hangs.add(method)
    engine.begin("convergence: {interval: 0.1}\n" + ONE)
    if method == "delete":
        engine.wait()
        engine.requests.delete(engine.stack)
    engine.until(lambda: odd.hung)
    engine.requests.delete(engine.stack, abandon=True)
    engine.wait("DELETE_COMPLETE")
    assert not engine.state.instances


def test_stacks_that_hang_leave_threads_for_others_however_many_they_are(engine, world, odd):
    odd.hangs.add("create")
    many = {"heat_template_version": "rocky", "resources": {}}
    many["resources"] = {f"r{n}": {"type": "Odd"} for n in range(40)}
    for number in range(12):
        engine.id = None
        engine.begin(many, name=f"hung{number}")
    engine.until(lambda: len({ctx.stack_name for ctx in odd.hung}) == 12)
    assert len(odd.hung) <= 12 * 32

    together = threading.Barrier(32, timeout=20)  # it has as many threads as on an idle server

    class Wide(types_of(world)["Thing"]):
        def create(self, ctx, props):
            together.wait()
            return super().create(ctx, props)

    engine.add_types(Wide)
    engine.id = None
    engine.up(many | {"resources": {f"r{n}": {"type": "Wide"} for n in range(32)}})
    assert len(world.things) == 32


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (None, "create answered None, and not Ready or NotReady"),
        ({"a": 1}, "create answered dict"),
        (NotReady("soon"), "seconds must be a number"),
        (NotReady(float("nan")), "seconds must be a number"),
        (NotReady(1, 404), "reason text"),
        (Ready(["a"]), "must be maps"),
        (Ready({"value": 1}, ["value"]), "list of paths"),
        (Ready({"value": object()}), "cannot be stored"),
    ],
)
def test_a_wrong_answer_fails_its_resource_by_name(engine, world, odd, answer, said):
    odd.answers["create"] = answer
    engine.up(ONE, ends="CREATE_FAILED")
    assert "resources.it: " in engine.stack.reason and said in engine.stack.reason
    odd.answers.clear()
    engine.up(ONE)
    assert world.labels() == ["it"]


def test_a_wrong_answer_to_a_signal_is_shown_and_stops_no_update(engine, world, odd):
    engine.up(ONE)
    odd.answers["signal"] = Ready()
    with pytest.raises(Refused, match="it: signal answered Ready, and not text or None"):
        engine.signal("it")
    engine.becomes("failing")
    assert "the type Odd" in engine.findings()["it"]["reason"]
    engine.up("resources: {it: {type: Odd, properties: {value: 2}}}")
    engine.becomes()
    assert world.take_writes() == [("create", "it"), ("update", "it")]


def test_a_wrong_answer_of_observe_is_never_taken_for_drift(engine, odd):
    engine.up(ONE)
    odd.answers["observe"] = Observed(properties=["value"])
    engine.look("failing")
    assert not engine.instance("it").observed.drift and not engine.findings()["it"]["observed"]


@pytest.mark.parametrize("command", ["drift", "repair"])
def test_a_poll_that_does_not_answer_is_not_called_converged(engine, odd, command):
    engine.up(ONE)
    odd.hangs.add("observe")
    with ThreadPoolExecutor() as pool:
        if command == "drift":
            asked = pool.submit(engine.requests.observe, engine.stack)
        else:
            asked = pool.submit(engine.begin, ONE, options=Options(repair=Repair.ALL))
        engine.until(lambda: odd.hung)
        engine.skip(31)
        with pytest.raises(Unavailable, match="could not tell"):
            asked.result()
    engine.skip(120)
    engine.becomes("failing")
    assert "observe timed out after 120 s" in engine.findings()["it"]["reason"]


def test_a_repair_is_refused_while_a_resource_cannot_be_observed(engine, world):
    engine.up(template := "resources: {it: {type: Thing}}")
    world.faults["observe", "it"] = Retry("it timed out")
    with pytest.raises(Unavailable, match=r"could not tell.*it timed out"):
        engine.begin(template, options=Options(repair=Repair.ALL))
    assert (engine.status, engine.health) == ("CREATE_COMPLETE", "failing")


def test_a_call_reads_the_stack_as_it_was_when_it_was_sent(engine, world, odd):
    template = """
    resources:
      other: {type: Thing, properties: {value: %s}}
      it: {type: Odd, depends_on: other}
    """
    odd.hangs.add("create")
    engine.begin(template % "before")
    (ctx,) = engine.until(lambda: odd.hung)
    engine.begin(template % "after")
    engine.until(lambda: world.one("other")["value"] == "after")
    assert ctx.stoker.properties_of(world.one("other")["id"])["value"] == "before"
    odd.release.set()
    engine.wait()

"""Stoker::StackOutputs: one stack reads another, and follows it."""

import json

import pytest

from stoker.engine.runtime.errors import Refused
from stoker.engine.service.requests import Options
from stoker.engine.state import readers
from stoker.hot.diagnostics import Invalid
from tests.engine.test_adopt import as_stack
from tests.hot.rig import blueprint

SHARED = """
    parameters:
      release: {type: number, default: 1}
      password: {type: string, hidden: true, default: hunter2}
      fail: {type: string, default: ""}
    resources:
      net: {type: Thing, properties: {value: {get_param: release}}}
      last: {type: Thing, depends_on: net, properties: {fail: {get_param: fail}}}
    outputs:
      release: {value: {get_attr: [net, value]}}
      password: {value: {get_param: password}}
      unused: {value: 0}
"""
READER = """
    resources:
      shared: {type: Stoker::StackOutputs, properties: {stack: shared}}
      app:
        type: Thing
        properties:
          value: {get_attr: [shared, outputs, release]}
          fixed: {get_attr: [shared, outputs, password]}
"""


@pytest.fixture
def reader(engine):
    """The engine speaks of the stack that is read. This is the id of the one that reads it."""
    engine.up(SHARED, name="shared")
    with as_stack(engine, None):
        engine.up(READER, name="reader")
        return engine.id


def without(output):
    return "".join(line for line in SHARED.splitlines(True) if f"{output}: {{value" not in line)


def test_a_change_propagates_at_once_and_a_secret_stays_one(engine, world, reader):
    engine.restart()
    engine.up(SHARED, release=2)
    engine.until(lambda: world.one("app")["value"] == 2, seconds=10)
    assert world.one("app")["fixed"] == "hunter2"
    engine.up(SHARED, release=2, password="hunter3")
    with as_stack(engine, reader):
        engine.becomes("held")
        (cause,) = engine.plan(READER)["app"].causes
        shown = json.dumps([str(cause), engine.events(), engine.findings()])
    assert "hunter" not in shown


def test_what_an_update_has_half_done_is_not_read(engine, world, reader):
    world.faults["update", "last"] = "wait"
    engine.begin(SHARED, release=2, fail="no", options=Options(rollback=True))
    engine.until(lambda: engine.outputs["release"] == 2)
    with as_stack(engine, reader):
        engine.look()
    world.faults.clear()
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert ("update", "app") not in world.take_writes()


def test_an_update_reads_afresh_even_if_nothing_is_polled(engine, world, reader):
    unwatched = READER + "    convergence: {drift: ignore}\n"
    with as_stack(engine, reader):
        engine.up(unwatched)
    engine.up(SHARED, release=2)
    with as_stack(engine, reader):
        assert [cause.after for cause in engine.plan(unwatched)["app"].causes] == [2]
        engine.up(unwatched)
    assert world.one("app")["value"] == 2


def test_a_stack_that_is_read_keeps_itself_and_the_outputs_in_use(engine, reader):
    with engine.database.reading() as tx:
        assert readers.neighbours(tx, engine.stack) == ([], ["reader"])
    with pytest.raises(Refused, match="deleted while it is read by the stack reader"):
        engine.down()
    for ask in (engine.plan, engine.begin):
        with pytest.raises(Refused, match=r"output release of shared .* by the stack reader"):
            ask(without("release"))
    engine.up(without("unused"))
    with as_stack(engine, reader):
        engine.up(READER.replace(", release]", "]"))
    with pytest.raises(Refused, match="output release"):
        engine.begin(without("release"))
    with as_stack(engine, reader):
        engine.requests.delete(engine.stack, abandon=True)
        engine.wait()
    engine.down()


def test_the_reader_of_an_abandoned_stack_keeps_its_values_and_says_so(engine, world, reader):
    engine.requests.delete(engine.stack, abandon=True)
    engine.wait()
    engine.id = reader
    engine.becomes("degraded")
    assert "no stack shared" in engine.findings()["shared"]["reason"]
    engine.up(READER)
    assert world.one("app")["value"] == 1


def test_a_cycle_another_project_and_a_misspelt_name_are_refused(engine, reader):
    def reading(name):
        read = f"      it: {{type: Stoker::StackOutputs, properties: {{stack: {name}}}}}\n"
        return SHARED.replace("    outputs:\n", read + "    outputs:\n")

    for text, words in [
        (reading("reader"), "cycle: shared -> reader -> shared"),
        (reading("shared"), "cycle: shared -> shared"),
        (reading("raeder"), 'did you mean "reader"'),
    ]:
        with pytest.raises(Invalid, match=words):
            engine.begin(text)
    with as_stack(engine, reader), pytest.raises(Invalid, match="has no output relaese"):
        engine.begin(READER.replace("release", "relaese"))
    for name in ("shared", engine.id):
        bundle = blueprint(reading(name)).bundle
        with pytest.raises(Invalid, match="there is no stack"):
            engine.requests.create("other", "spy", bundle, Options())


def test_a_new_reader_waits_for_its_stack_to_be_made(engine, world):
    world.faults["create", "last"] = "wait"
    engine.begin(SHARED, name="shared")
    engine.id = None
    engine.begin(READER, name="reader")
    engine.until(lambda: "waiting for the operation" in str(engine.waits()))
    world.faults.clear()
    engine.wait()
    assert world.one("app")["value"] == 1

"""Observing again what an action on another resource has changed."""

from typing import Any

import pytest

from stoker.plugin import Attribute, Failure, NotReady, Observed, Ready, ResourceType, Schema, prop

STACK = """
    resources:
      board: {type: Board}
      pin: {type: Pin, properties: {board: {get_resource: board}, text: %s}}
"""
READER = """
      %s:
        type: Thing
        depends_on: [%s]
        properties: {%s: {get_attr: [board, pinned]}}
"""
OUTPUT = """
    outputs:
      pinned: {value: {get_attr: [board, pinned]}}
"""


@pytest.fixture
def board(engine):
    real = {"pinned": None, "looks": 0, "fault": None, "held": False}

    class Board(ResourceType):
        attributes = {"pinned": Attribute("The text of its pin.")}  # noqa: RUF012

        def create(self, ctx, props):
            ctx.id = "the-board"
            return Ready({"pinned": None})

        def observe(self, ctx, props):
            real["looks"] += 1
            if real["fault"]:
                raise real["fault"]
            return Observed({"pinned": real["pinned"]})

        def delete(self, ctx, props):
            return Ready()

    class Pin(ResourceType):
        class Properties(Schema):
            board: str = prop("Where it is.")
            text: Any = prop("What it says.")

        def create(self, ctx, props):
            ctx.id = "the-pin"
            return self.update(ctx, props, None)

        def update(self, ctx, props, old):
            if real["held"]:
                return NotReady(0.01)
            real["pinned"] = f"<{props.text}>"
            return Ready()

        def delete(self, ctx, props):
            real["pinned"] = None
            return Ready()

    engine.add_types(Board, Pin)
    return real


def test_a_later_reader_is_made_once_with_the_new_value(engine, board):
    template = STACK + READER % ("late", "pin", "fixed") + OUTPUT
    assert engine.up(template % "a") == {"pinned": "<a>"}
    assert engine.world.take_writes() == [("create", "late")]
    assert engine.world.one("late")["fixed"] == "<a>" and engine.health == "converged"
    assert engine.up(template % "b") == {"pinned": "<b>"}
    assert engine.world.one("late")["fixed"] == "<b>"


def test_an_update_that_changes_nothing_observes_nothing(engine, board):
    engine.up(STACK % "a")
    assert engine.instance("board").attributes == {"pinned": "<a>"} and board["looks"] == 1
    engine.up(STACK % "a")
    assert board["looks"] == 1


def test_earlier_readers_follow_in_the_background_and_a_replacement_is_held(engine, board):
    board["held"] = True
    engine.begin(STACK % "a" + READER % ("soft", "", "value") + READER % ("hard", "", "fixed"))
    engine.until(lambda: len(engine.world.things) == 2)
    board["held"] = False
    engine.wait()
    assert engine.health != "converged"
    engine.until(lambda: engine.world.one("soft")["value"] == "<a>")
    engine.until(lambda: engine.instance("hard").blocked.hold)
    assert "pinned of board changed" in str(engine.instance("hard").blocked.hold)
    assert engine.world.one("hard")["fixed"] is None


def test_a_resource_that_changes_what_it_reads_does_not_loop(engine, board):
    engine.up(STACK % "{get_attr: [board, pinned]}")
    engine.becomes()
    assert board["pinned"] == "<<None>>"


def test_what_is_stale_is_remembered_across_a_restart(engine, board):
    engine.world.faults["create", "slow"] = "wait"
    slow = "      slow: {type: Thing, depends_on: pin}\n"
    engine.begin(STACK % "a" + slow + READER % ("late", "slow", "value"))
    engine.until(lambda: "slow" in engine.instances())
    engine.restart()
    del engine.world.faults["create", "slow"]
    engine.wait()
    assert engine.world.one("late")["value"] == "<a>"
    assert not engine.instance("board").observed.stale


def test_a_failure_to_observe_is_reported_and_the_next_poll_makes_up_for_it(engine, board):
    board["fault"] = Failure("the service is away")
    assert engine.up(STACK % "a" + OUTPUT) == {"pinned": None}
    assert "may be out of date: the service is away" in engine.events("board")[-1][2]
    board["fault"] = None
    engine.look()
    engine.until(lambda: engine.outputs == {"pinned": "<a>"})

"""A cloud in a dictionary, for injecting faults and drift."""

import itertools
import threading
from typing import Any, ClassVar

from stoker.plugin import (
    Attribute,
    Change,
    Failure,
    Gone,
    NotReady,
    Observed,
    Ready,
    ResourceType,
    Schema,
    prop,
)


class World:
    def __init__(self):
        self.things = {}
        self.writes = []
        """Each as (method, label, id)."""
        self.faults = {}
        """By (method, label): an exception to raise, or "wait"."""
        self.most_at_once = 0
        self._serial = itertools.count(1)
        self._lock = threading.Lock()

    def labelled(self, label):
        return [thing for thing in list(self.things.values()) if thing["label"] == label]

    def one(self, label):
        (found,) = self.labelled(label)
        return found

    def labels(self):
        return sorted(thing["label"] for thing in list(self.things.values()))

    def take_writes(self):
        taken, self.writes = self.writes, []
        return [(method, label) for method, label, _ in taken]

    def act(self, method, ctx, props):
        label = props.label or ctx.name
        if (fault := self.faults.get((method, label))) == "wait":
            return NotReady(0.02)
        if fault:
            raise fault
        with self._lock:
            if method == "create" and ctx.id is None:
                ctx.id = f"thing-{next(self._serial)}"
                self.things[ctx.id] = {"id": ctx.id, "token": ctx.token, "address": f"at-{ctx.id}"}
                self.most_at_once = max(self.most_at_once, len(self.things))
            self.writes.append((method, label, ctx.id))
            if method == "delete":
                self.things.pop(ctx.id, None)
                return Ready()
            if ctx.id not in self.things:
                raise Failure("it is not there")
            thing = self.things[ctx.id]
            thing |= dict.fromkeys(("value", "fixed", "size")) | props.as_dict() | {"label": label}
            thing["suspended"] = method == "suspend"
        if props.fail:
            raise Failure(props.fail)
        return Ready(attributes_of(thing))


def attributes_of(thing):
    return {name: thing.get(name) for name in ("value", "address", "ticks")}


class ThingProperties(Schema):
    label: str | None = prop("Its name in tests.")
    value: Any = prop("Changes in place.")
    fixed: Any = prop("A change replaces it.", replaces=True)
    size: Any = prop("A change interrupts it.")
    serial: str | None = prop("Cannot change.", immutable=True)
    fail: str | None = prop("An error for its create and update.")


def types_of(world):
    class Thing(ResourceType):
        Properties = ThingProperties
        attributes: ClassVar = {
            "value": Attribute("Its value."),
            "address": Attribute("Where it is."),
            "ticks": Attribute("Changes by itself.", volatile=True),
        }

        def create(self, ctx, props):
            return world.act("create", ctx, props)

        def update(self, ctx, props, old):
            return world.act("update", ctx, props)

        def delete(self, ctx, props):
            return world.act("delete", ctx, props)

        def suspend(self, ctx, props):
            return world.act("suspend", ctx, props)

        def resume(self, ctx, props):
            return world.act("resume", ctx, props)

        def find(self, ctx, props):
            return next(
                (t["id"] for t in list(world.things.values()) if t["token"] == ctx.token), None
            )

        def observe(self, ctx, props):
            if fault := world.faults.get(("observe", props.label or ctx.name)):
                raise fault
            if (thing := world.things.get(ctx.id)) is None:
                return Gone()
            real = {name: thing.get(name) for name in ("value", "fixed", "size")}
            return Observed(attributes_of(thing), real, thing.get("error"))

        def change(self, name, props, old):
            return Change.DISRUPTIVE if name == "size" else super().change(name, props, old)

    class Disk(Thing):
        holds_data = True

    class Server(Thing):
        role = "server"
        lends: ClassVar = {"address": "address"}

        def create(self, ctx, props):
            ctx.metadata["os-collect-config"] = {}
            return super().create(ctx, props)

    class Software(Thing):
        expendable = leaves_first = True

    return {"Thing": Thing, "Disk": Disk, "Server": Server, "Software": Software}

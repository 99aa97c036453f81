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
from stoker.providers.schemas.membership import MEMBER_OF, MemberOf, waiting_for_monitor


class World:
    def __init__(self):
        self.things = {}
        self.writes = []
        """Each as (method, label, id)."""
        self.faults = {}
        """By (method, label): an exception to raise, or "wait"."""
        self.most_at_once = 0
        self.pool = {}
        """Each link's properties, by its id. One that is healthy has `serving`."""
        self.unhealthy = set()
        """Values of servers that never pass a check."""
        self.verified = []
        """The server of each check that a rollout has asked for, and that has passed."""
        self.sizes = []
        """How many served, after each link was undone."""
        self.outrages = []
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

    def serving(self):
        return sorted(link["host"] for link in list(self.pool.values()) if link.get("serving"))

    def passes(self, host):
        """By its own value, and by the input `release` of what last ran on it."""
        thing = self.things.get(host)
        return bool(thing) and self.unhealthy.isdisjoint(
            [str(thing["value"]), thing.get("release")]
        )

    def check_health(self, host):
        if not self.passes(host):
            return NotReady(0.02, "waiting for health")
        self.verified.append(host)
        return Ready()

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
            resized = method == "update" and self.things.get(ctx.id, {}).get("size") != props.size
            ends = {link[end] for link in self.pool.values() for end in ("host", "target")}
            if (method == "delete" or resized) and ctx.id in ends:
                self.outrages.append(f"{method} of {ctx.id}, which is linked")
            if method == "delete":
                self.things.pop(ctx.id, None)
                return Ready()
            if ctx.id not in self.things:
                raise Failure("it is not there")
            thing = self.things[ctx.id]
            thing |= dict.fromkeys(("value", "fixed", "size")) | props.as_dict() | {"label": label}
            thing["suspended"] = method == "suspend"
            if method == "resume" or (method == "repair" and thing.get("mendable")):
                thing["stopped" if method == "resume" else "error"] = None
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
            told = {name: thing.get(name) for name in ("error", "stopped", "degraded", "pending")}
            return Observed(attributes_of(thing), real, **told)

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

    class Machine(Server):
        """It boots from a volume if its `fixed` says so."""

        has_disk = True

        def repair(self, ctx, props):
            return world.act("repair", ctx, props)

        def restart(self, ctx, props):
            return world.act("restart", ctx, props)

        def deletes_data(self, props):
            return props.fixed == "volume"

    class Balancer(Thing):
        carries_traffic = True

    class Software(Thing):
        expendable = leaves_first = True

    class Pool(Thing):
        role = "pool"

    class PoolMember(Thing):
        """As one that is written by hand, it is complete without being healthy."""

        class Properties(ThingProperties):
            address: str = prop("Its server's.", replaces=True)

        expendable = True

        def check_health(self, ctx, props):
            return world.check_health(props.address.removeprefix("at-"))

    class Membership(MemberOf):
        def create(self, ctx, props):
            hosts = {thing["address"]: id for id, thing in list(world.things.items())}
            host = hosts.get(props.source_address, props.source)
            if ctx.id is None:
                ctx.id, world.pool[ctx.token] = ctx.token, props.as_dict() | {"host": host}
                return NotReady(0.02)
            if not world.passes(host):
                return NotReady(0.02, "waiting for health")
            world.pool[ctx.id]["serving"] = True
            world.writes.append(("link", world.things[host]["label"], host))
            return Ready()

        def check_health(self, ctx, props):
            answer = world.check_health(world.pool[ctx.id]["host"])
            if isinstance(answer, NotReady):
                waiting_for_monitor("it", 80, "it answered 500", ctx.elapsed, props.timeout)
            return answer

        def find(self, ctx, props):
            return ctx.token if ctx.token in world.pool else None

        def observe(self, ctx, props):
            link = world.pool.get(ctx.id)
            if link is None:
                return Gone()
            host = world.things.get(link["host"], {})
            lack = host.get("answer")
            healthy = None if host.get("error") and not (lack or host.get("serves")) else not lack
            return Observed({}, {"weight": link["weight"]}, degraded=lack, healthy=healthy)

        def update(self, ctx, props, old):
            world.pool[ctx.id] |= props.as_dict()
            return Ready()

        def delete(self, ctx, props):
            if link := world.pool.pop(ctx.id, None):
                label = world.things.get(link["host"], {}).get("label")
                world.writes.append(("unlink", label, link["host"]))
                world.sizes.append(len(world.serving()))
            return Ready()

    plain = {
        kind.__name__: kind
        for kind in (Thing, Disk, Server, Machine, Software, Pool, Balancer, PoolMember)
    }
    return plain | {MEMBER_OF: Membership}

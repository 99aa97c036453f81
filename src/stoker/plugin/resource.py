"""A resource type: a schema, a few actions on real things, and a few pure questions."""

from __future__ import annotations

import enum
from collections.abc import Awaitable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

from stoker.hot.properties import PropertyType
from stoker.plugin.context import Context
from stoker.plugin.outcomes import Failure, Gone, NotReady, Observed, Ready
from stoker.plugin.schema import Schema, rules
from stoker.plugin.snapshot import Snapshot

T = TypeVar("T")
Answer: TypeAlias = T | Awaitable[T]


class Change(enum.IntEnum):
    """What changing a property does to a living resource, from least to most."""

    HARMLESS = 1
    DISRUPTIVE = 2
    """It keeps its id, but stops serving for a while or loses its disk: a resize, a rebuild."""
    REPLACING = 3


@dataclass(frozen=True)
class Attribute:
    description: str
    type: PropertyType = "any"
    secret: bool | str = False
    """True, or the path of the one part of a map that is secret, with dots."""
    volatile: bool = False
    """It changes by itself, like a console's URL, and what reads it must not follow."""
    costly: bool = False
    """It need be fetched only if `is_read` says so."""


@dataclass(frozen=True)
class Problem:
    """What `check` finds. `property` may be a path with dots, such as `networks.0.port`."""

    property: str
    message: str
    hint: str | None = None
    warning: bool = False
    undeployable: bool = False
    """The template is right, and this cloud cannot make it. So `validate` only warns."""


class Sibling(Protocol):
    """A resource of the same template, before anything has been created."""

    @property
    def name(self) -> str: ...

    def refers_to(self, prop: str) -> frozenset[str]:
        """The resources that a property, in any of its spellings, reads."""

    def value(self, prop: str) -> Any:
        """A property's value, with None for each part that is unset or not known yet."""


class Siblings(Protocol):
    def of_type(self, name: str) -> Sequence[Sibling]:
        """The template's resources of this type, after aliases are followed."""


class ResourceType:
    """Subclass this, with a docstring for users. One object serves all resources: keep no state.

    Each action may be `async def`, or a plain function that runs on a thread pool. It may be
    called again after a crash, so it must be safe to repeat. `props` is a `Properties`.

    The pure questions are also asked by `validate` and `plan`, when some values are not known
    yet. Reading such a property ends the call, and Stoker assumes the worst until it asks again.
    """

    Properties: ClassVar[type[Schema]] = Schema
    attributes: ClassVar[Mapping[str, Attribute]] = {}

    reference: ClassVar[str | None] = None
    """The attribute that `get_resource` gives, in place of the id."""

    aliases: ClassVar[Collection[str]] = ()
    """All the names of one type. A template may change from one to another, and replace nothing."""

    virtual: ClassVar[bool] = False
    """It exists only in Stoker's store. Its actions are plain, quick functions with no effect but
    on the context, so they run in line, with no commit before them and no `find`."""

    any_property: ClassVar[bool] = False
    """Properties outside the schema are accepted, and dropped."""

    other_properties: ClassVar[str | None] = None
    """The property, a map, that gathers all those outside the schema."""

    embeds: ClassVar[Mapping[str, str]] = {}
    """`verbatim` properties that refer to a resource of the same template, each with its type.
    After `check`, each holds a map of that resource's `properties` and `metadata` instead."""

    any_attribute: ClassVar[bool] = False
    """Attributes that are not declared may be read, and are null until an action sets them."""
    expendable: ClassVar[bool] = False
    """It holds nothing of its own, like a link or a config, so background work may replace it."""
    reference_counted: ClassVar[bool] = False
    """Two with equal properties are one real thing, which stays until both are deleted."""
    holds_data: ClassVar[bool] = False
    """A new one is no substitute for it, so repair makes one only under `replace: true`."""
    has_disk: ClassVar[bool] = False
    """If it is broken, repair replaces it only as a group's member, or under `replace: true`."""
    carries_traffic: ClassVar[bool] = False
    """Requests pass through it, as through a load balancer. Repair treats it as `has_disk`."""
    only_interrupts: ClassVar[Collection[str]] = ()
    """The properties whose `DISRUPTIVE` change loses nothing, so that `protect` allows it."""
    role: ClassVar[str | None] = None
    """What it is to a relationship, such as "pool". Software can be deployed to a "server"."""
    lends: ClassVar[Mapping[str, str]] = {}
    """What its links are given unless they say otherwise, each from a property or an attribute
    of its own: its `address`, another `id` to link to, or an option such as `port`.
    A part of an attribute is written with dots."""
    runs_on: ClassVar[str | None] = None
    """It is software, and this property gives its server, whose monitors a change must pass."""
    leaves_first: ClassVar[bool] = False
    """In a member that leaves its peers, this is deleted before they are told."""
    has_parts: ClassVar[bool] = False
    """`create` makes other things first, so `delete` is called even if `find` finds nothing."""
    update_may_replace: ClassVar[bool] = False
    """`update` may set a new `ctx.id`. The old one is then deleted as any that is replaced."""
    uninterruptible: ClassVar[bool] = False
    """An action leaves a request with its service between calls, so newer work waits for it to
    end. It needs a deadline of its own. Once `ctx.cancelled` is set, it should raise `Failure`
    as soon as no request is outstanding."""
    connects: ClassVar[bool | str] = False
    """Its property `connection`, or the one at this path with dots, names one of the operator's."""
    simulated: ClassVar[str] = ""
    """What the real thing does and this one does not. A plan says so."""
    call_timeout: ClassVar[float | None] = None
    """The seconds after which one call fails. By default a call has until its stack times out,
    and `observe` and `log` have two minutes. Waiting with `NotReady` does not count."""

    def create(self, ctx: Context, props: Any) -> Answer[Ready | NotReady]:
        """Make the resource, with `ctx.token` on it, and set `ctx.id`.

        If `ctx.id` is set already, the resource exists: finish it, and make no other.
        """
        raise NotImplementedError

    def find(self, ctx: Context, props: Any) -> Answer[str | None]:
        """The id of the real thing that carries `ctx.token`, if a create got that far."""
        raise NotImplementedError

    def find_twins(self, ctx: Context, props: Any) -> Answer[Sequence[str]]:
        """Optional. The ids of all that certainly carries `ctx.token`, whether or not it is wanted.

        After a create of unknown outcome, Stoker asks from time to time and at the delete, and
        deletes each that no resource has. Without this it asks `find`, which can name only one.
        """
        raise NotImplementedError

    def may_have_made(self, ctx: Context) -> bool:
        """Optional. Whether an earlier call may yet make something whose id is not stored.

        It is asked before each create, update or delete but the first, and may read only `ctx`.
        """
        return ctx.id is None

    def observe(self, ctx: Context, props: Any) -> Answer[Observed | Gone]:
        """Read the real thing with `ctx.id`, and change nothing.

        For an `external_id` the template need give no properties, so any of them may be None.
        """
        if self.virtual:
            return Observed()
        raise NotImplementedError

    def update(self, ctx: Context, props: Any, old: Any) -> Answer[Ready | NotReady]:
        """Bring the resource to `props`. `old` differs from it wherever the real thing may."""
        if self.virtual:
            return Ready(self.predict(props))
        raise NotImplementedError

    def delete(self, ctx: Context, props: Any) -> Answer[Ready | NotReady]:
        """Remove the resource, which may be half made. If it is gone already, that is success."""
        if self.virtual:
            return Ready()
        raise NotImplementedError

    def adopt(self, ctx: Context, props: Any) -> Answer[Ready | NotReady | Observed | Gone]:
        """Optional. Take over what exists. `ctx.id` and `ctx.data` come from the adopt data."""
        if not self.virtual:
            return self.observe(ctx, props)
        kept = {name: ctx.data.pop(name) for name in self.attributes if name in ctx.data}
        return Ready({**kept, **self.predict(props)})

    def release(self, ctx: Context, props: Any) -> Answer[Ready | NotReady]:
        """Optional. Give up what a replacement `collides` on, such as a fixed address."""
        raise NotImplementedError

    def restore(self, ctx: Context, props: Any) -> Answer[Ready | NotReady]:
        """Undo `release`, or a `revocable` delete, because the resource stays after all."""
        raise NotImplementedError

    def suspend(self, ctx: Context, props: Any) -> Answer[Ready | NotReady]:
        """Optional. Stop working, and lose nothing."""
        return Ready()

    def resume(self, ctx: Context, props: Any) -> Answer[Ready | NotReady]:
        """Undo `suspend`."""
        return Ready()

    def restart(self, ctx: Context, props: Any) -> Answer[Ready | NotReady]:
        """Optional. Stop it if it runs, and start it again, losing nothing that it has stored."""
        raise Failure(f"{ctx.name} cannot be restarted")

    def repair(self, ctx: Context, props: Any) -> Answer[Ready | NotReady]:
        """Optional. Mend in place what `observe` finds broken, losing nothing that it has stored.

        It is tried once, before a replacement is considered. `Failure` says that it did not help.
        """
        raise NotImplementedError

    def snapshot(
        self, ctx: Context, props: Any, snapshot: Snapshot
    ) -> Answer[Ready | NotReady | Gone]:
        """Optional. Save its disk, with `snapshot.token` on the copy, and set `snapshot.id`.

        After a crash the id may be lost, so look for the token first. `Ready` means that the copy
        is whole or, with no id, that there is no disk. A type that has this also has
        `delete_snapshot`, and its `create` starts from `ctx.restore_from` if that is set.
        """
        raise NotImplementedError

    def verify_snapshot(
        self, ctx: Context, props: Any, snapshot: Snapshot
    ) -> Answer[Ready | NotReady | Gone]:
        """Optional. Whether the copy is still whole. A restore asks before it changes anything."""
        return Ready()

    def delete_snapshot(
        self, ctx: Context, props: Any, snapshot: Snapshot
    ) -> Answer[Ready | NotReady]:
        """Remove what `snapshot` has made, by its token if it has no id. It may be gone already.

        So may the resource: `ctx.id`, `ctx.data` and `props` are as they were when it was saved.
        """
        raise NotImplementedError

    def check_health(self, ctx: Context, props: Any) -> Answer[Ready | NotReady]:
        """Optional, for a pool member or the like. A rollout waits for this, so change nothing.

        Answer `Ready` if it has no monitor, or has passed a check that began in the last
        `ctx.elapsed` seconds. Otherwise give the monitor's reason in `NotReady`, or give up with
        `Failure`. It speaks for its link's source, or for the server at its property `address`.
        """
        return Ready()

    def signal(self, ctx: Context, props: Any, details: Any) -> Answer[str | None]:
        """Optional. Take a signal, and return the text of its event. `Failure` refuses it."""
        raise Failure(f"{ctx.name} takes no signals")

    def log(self, ctx: Context, props: Any) -> Answer[str | None]:
        """Optional. What the resource has printed, such as a server's boot log."""
        return None

    def check(self, props: Any) -> Iterable[Problem]:
        """Pure. Yield what the schema cannot say, such as two properties that exclude each other.

        Ask `props.has` first and read values last, so that most is found before a deployment.
        """
        return ()

    def predict(self, props: Any) -> Mapping[str, Any]:
        """Pure. The attributes that follow from the properties alone. They sharpen a plan."""
        return {}

    def change(self, name: str, props: Any, old: Any) -> Change:
        """Pure. What it does to the resource that the property `name` differs from `old`."""
        return Change.REPLACING if rules(self.Properties)[name].replaces else Change.HARMLESS

    def replaced_by_every_update(self, props: Any) -> bool:
        """Pure. Whether each update of the stack replaces the resource, changed or not."""
        return False

    def deletes_data(self, props: Any) -> bool:
        """Pure. Whether its delete takes a volume with it. Repair then needs `replace: true`."""
        return False

    def snapshot_refusal(self, props: Any, *, final: bool) -> str | None:
        """Pure. Why `snapshot` could not save all its data. A delete follows a `final` one."""
        return None

    def restore_replaces(self, props: Any, old: Any, snapshot: Snapshot) -> bool:
        """Pure. Whether a restore needs a new resource. If not, `update` has `ctx.restore_from`."""
        return True

    def deleted_with(self, props: Any) -> Iterable[str]:
        """Pure. The ids of what its delete takes with it, so that their `protect` holds."""
        return ()

    def collides(self, props: Any, old: Any) -> bool:
        """Pure. Whether a replacement cannot exist beside the old resource.

        The old one is then released first or, if the type has no `release`, deleted first.
        """
        return False

    def replacement_refusal(self, props: Any, old: Any, *, deleted_first: bool) -> str | None:
        """Pure. Why a replacement is bound to fail, whatever the old resource releases.

        `deleted_first` is true under `replacement: delete_first`, and if the old one is broken.
        """
        return None

    def claims(self, props: Any) -> Iterable[str]:
        """Pure. What no two resources of any type can have at once, such as "attach volume 12".

        A resource that is leaving the stack makes way for a new one that shares a claim, unless
        they are of one type and `collides` says no. It is released or, if it has no disk or data,
        deleted first. By default, all of an `expendable` type that has `collides` share a claim.
        """
        return [type(self).__qualname__] if self.expendable and overrides(self, "collides") else ()

    def is_occupied_by(self, attributes: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        """Pure. Whether it cannot be deleted while a resource with the `other` attributes exists.

        If it would have to be deleted first, a plan then refuses.
        """
        return False

    def part_ids(self, attributes: Mapping[str, Any]) -> Iterable[str]:
        """Pure. The ids of what belongs to it, such as a server's ports.

        It is observed again after an action on a resource whose properties have its id, or
        one of these.
        """
        return ()

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        """Pure. The siblings to wait for, though no property refers to them."""
        return ()


def overrides(kind: ResourceType, method: str) -> bool:
    """Whether a type has its own version of an optional method."""
    return getattr(type(kind), method) is not getattr(ResourceType, method)

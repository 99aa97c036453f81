"""A type whose resource is one thing in a REST collection."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    Context,
    Failure,
    Gone,
    Observed,
    Ready,
    ResourceType,
    Retry,
    Schema,
    declared_properties,
)
from stoker.providers.openstack import marks
from stoker.providers.openstack.fields import UNREAD, Field
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import PATIENCE, Busy, Refusal
from stoker.providers.openstack.site import Site, action, commit, renewable
from stoker.providers.openstack.statuses import Reading, State, Statuses

Values = dict[str, Any]

_PLAIN = Field()
_LAG_SECONDS = 120.0
_RECOVERY_SECONDS = 600.0
"""How long an action waits for a service to retry. Designate does so every two minutes."""


def values_of(props: Schema) -> Values:
    """Empty text is left out. A type to which it means something reads the property itself."""
    return {name: value for name, value in props.as_dict().items() if value not in (None, "")}


class Rest(ResourceType):
    """Each property is the field of the same name, unless `fields` has it.

    A subclass may also change the `body`, say how to `finish` a create or an update, and add to
    the `properties` and `more_attributes` that are seen.
    """

    kind: ClassVar[Kind]
    fields: ClassVar[Mapping[str, Field]] = {}
    parent: ClassVar[str | None] = None
    """The property that names what it is under."""
    longest_name: ClassVar[int] = 255
    """The length limit of a generated name. With 0, no name is generated."""
    marked: ClassVar[str | None] = "description"
    """The field that carries the token. With none, the thing is recognised by being new."""
    longest_mark: ClassVar[int] = 255
    likeness: ClassVar[Collection[str]] = ("name",)
    """The fields that an unmarked thing shares with the request that made it."""
    statuses: ClassVar[Statuses | None] = None
    """None if the service gives this kind no status."""

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        """The fields for these properties. Once it exists, also for those that are unset."""
        values, body = values_of(props), Values()
        for name in names:
            field = self.fields.get(name, _PLAIN)
            if name in values and name != self.parent:
                body.update(field.write(site, name, values[name]))
            elif name == "name" and self.is_nameless(props):
                body["name"] = ""
            elif site.id and name == "name" and self.longest_name:
                body["name"] = marks.own_name(site.ctx, self.longest_name)
            elif site.id and name == "description":
                body[name] = ""
            elif site.id:
                body.update(field.clear(site, name))
        return body

    def is_nameless(self, props: Any) -> bool:
        """Heat passes an empty name on to some services, and makes one up for the others."""
        return props.name == "" and bool(declared_properties(self.Properties)["name"].null_is_empty)

    def post(self, site: Site, props: Any, body: Values) -> Real:
        return site.make(self.where(site, props), body)

    def put(self, site: Site, props: Any, real: Real, changed: Collection[str], old: Any) -> None:
        if body := self.body(site, props, changed):
            site.change(self.where(site, props), site.id, body)

    def finish(self, site: Site, props: Any, real: Real, old: Any) -> None:
        """`old` is None in a create."""
        new, before = values_of(props), values_of(old) if old else {}
        for name, field in self.fields.items():
            if new.get(name) != before.get(name):
                field.apply(site, self.where(site, props), real, new.get(name), before.get(name))

    def properties(self, site: Site, props: Any, real: Real) -> Values:
        """Return the real values of the properties that an update can change."""
        schema = declared_properties(self.Properties)
        seen = {
            name: self.fields.get(name, _PLAIN).read(site, name, real, desired)
            for name, desired in values_of(props).items()
            if not (schema[name].replaces or schema[name].immutable)
        }
        return {name: value for name, value in seen.items() if value is not UNREAD}

    def more_attributes(self, site: Site, real: Real) -> Values:
        return {}

    def reading(self, real: Real) -> Reading:
        """What its status means, to an action and to a poll."""
        return self.statuses.read(self.kind.noun, real) if self.statuses else Reading(State.SERVING)

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        """What a poll reports. A subclass adds here what must hold up no action."""
        reading = self.reading(real)
        wanted = getattr(props, "admin_state_up", True)
        if real.get("admin_state_up") is False and reading.state in (State.SERVING, State.DEGRADED):
            by_hand = Reading(State.DEGRADED, f"the {self.kind.noun} has admin_state_up false")
            return by_hand if wanted else Reading(State.SERVING)
        return reading

    def fault(self, real: Real) -> str | None:
        state, reason = self.reading(real)
        return reason if state in (State.FAILED, State.BROKEN) else None

    def is_busy(self, real: Real) -> bool:
        return self.reading(real).state in (State.PENDING, State.UNKNOWN)

    def fetch(self, site: Site, props: Any) -> Real | None:
        real = site.get(self.where(site, props), site.id)
        return None if real is None or self.reading(real).state is State.GONE else real

    def where(self, site: Site, props: Any) -> Kind:
        if self.kind.parent is None:
            return self.kind
        if "parent" not in site.ctx.data:
            site.ctx.data["parent"] = self.parent_id(site, props)
        return self.kind.under(site.ctx.data["parent"])

    def parent_id(self, site: Site, props: Any) -> str:
        if not (text := values_of(props).get(self.parent or "")) or self.kind.parent is None:
            raise Failure(f"a {self.kind.noun} cannot be found without the property {self.parent}")
        return site.id_of(self.kind.parent, text)

    def create(self, ctx: Context, props: Any) -> Any:
        if ctx.id is None:
            marks.nothing_sent(ctx)
        try:
            return self._create(ctx, props)
        except Failure:
            if not marks.may_have_sent(ctx):
                marks.never_sent(ctx)
            raise

    @action
    def _create(self, site: Site, props: Any) -> Ready:
        site.ctx.data["managed"] = True
        if not site.id:
            self._make(site, props)
        if (real := self.fetch(site, props)) is None:  # reads may lag behind writes
            raise Busy(f"the new {self.kind.noun} cannot be read yet", patience=_LAG_SECONDS)
        writes, text = site.writes, values_of(props).get("description")
        self.settled(site, props, real)
        if text and marks.bears_token(site.ctx, real.get("description")):
            self.unmark(site, props, text)
        self.finish(site, props, real, None)
        return self.ready(site, props, real if site.writes == writes else None)

    def unmark(self, site: Site, props: Any, description: str) -> None:
        """Remove the token from the description, now that the id is stored."""
        if not site.ctx.progress.get("stored"):
            site.ctx.progress["stored"] = True
            raise commit()
        site.change(self.where(site, props), site.id, {"description": description})

    def find(self, ctx: Context, props: Any) -> str | None:
        if not marks.may_have_sent(ctx):
            return None
        with renewable(ctx):
            found = self._candidates(Site(ctx), props)
        if len(found) > 1 and "namesakes" in ctx.data:
            raise Failure(f"an interrupted create made one of {', '.join(found)}: delete that one")
        if not found:
            marks.doubt(ctx)
        return found[0] if found else None

    def may_have_made(self, ctx: Context) -> bool:
        return marks.may_have_sent_part(ctx) or (ctx.id is None and marks.may_have_sent(ctx))

    def find_twins(self, ctx: Context, props: Any) -> list[str]:
        if "namesakes" in ctx.data:
            return []  # being new is no proof, once some time has passed
        with renewable(ctx):
            return self._candidates(Site(ctx), props)

    def observe(self, ctx: Context, props: Any) -> Observed | Gone:
        site = Site(ctx, observing=True)
        real = self.fetch(site, props)
        if real and self.reading(real).state in (State.BROKEN, State.STOPPED):
            real = self.fetch(site.directly(), props)  # the listing may be stale
        return Gone() if real is None else self.seen(site, props, real)

    def seen(self, site: Site, props: Any, real: Real) -> Observed:
        state, reason = self.diagnose(site, props, real)
        if state is State.UNKNOWN:
            raise Retry(reason)
        return Observed(
            self.attributes_of(site, real),
            self.properties(site, props, real),
            error=reason if state is State.BROKEN else None,
            stopped=reason if state is State.STOPPED else None,
            degraded=reason if state in (State.DEGRADED, State.FAILED) else None,
            pending=reason if state in (State.PENDING, State.RETRIED) else None,
        )

    @action
    def update(self, site: Site, props: Any, old: Any) -> Ready:
        progress = site.ctx.progress
        real = self.settled(site, props) if progress.get("sent") else self.changeable(site, props)
        if "managed" not in site.ctx.data:  # it came by an external_id
            self.take_over(site, old, real, {})
            site.ctx.data["managed"] = True
        if not progress.get("sent"):
            new, before = props.as_dict(), old.as_dict()
            changed = [
                name
                for name in declared_properties(self.Properties)
                if new.get(name) != before.get(name)
            ]
            self.put(site, props, real, changed, old)
            progress["sent"] = True
            real = self.settled(site, props, None if site.writes else real)
        writes = site.writes
        self.finish(site, props, real, old)
        return self.ready(site, props, real if site.writes == writes else None)

    @action
    def delete(self, site: Site, props: Any) -> Ready:
        self.erase(site, props)
        return Ready()

    def erase(self, site: Site, props: Any) -> None:
        if not site.ctx.progress.get("erased"):
            site.remove(self.where(site, props), site.id)
            site.ctx.progress["erased"] = True
        if real := self.fetch(site, props):
            if not self.is_busy(real) and (fault := self.fault(real)):
                raise Failure(f"it could not be deleted: {fault}")
            raise Busy(f"waiting for the {self.kind.noun} to go")

    @action
    def adopt(self, site: Site, props: Any) -> Ready:
        given = site.ctx.data
        site.ctx.data = {"project": site.project, "managed": True}
        try:
            if (real := self.fetch(site, props)) is None:
                raise Failure(f"the {self.kind.noun} {site.id} can not be found")
            if (reading := self.reading(real)).state is State.UNKNOWN:
                raise Busy(reading.reason)
            kept = self.take_over(site, props, real, given)
            self.properties(site, props, real)  # which remembers what each name means
        except Busy:
            site.ctx.data = given
            raise
        return Ready(self.attributes_of(site, real) | kept)

    def take_over(self, site: Site, props: Any, real: Real, given: Values) -> Values:
        """Set the data that a create would have. Returns attributes that only `given` holds."""
        return {}

    def idle(self, site: Site, props: Any, real: Real | None = None) -> Real:
        """Raises Busy while the service works on it, or cannot say how it is."""
        if (real := real or self.fetch(site, props)) is None:
            hint = "`stoker up --repair` makes it again"
            raise Failure(f"the {self.kind.noun} {site.id} no longer exists: {hint}")
        if self.is_busy(real):
            state, reason = self.reading(real)
            raise Busy(reason if state is State.UNKNOWN else f"waiting for the {self.kind.noun}")
        return real

    def settled(self, site: Site, props: Any, real: Real | None = None) -> Real:
        """It is idle, and its last change has taken effect."""
        state, reason = self.reading(real := self.idle(site, props, real))
        if state is State.RETRIED:
            raise Busy(reason, patience=_RECOVERY_SECONDS)
        if fault := self.fault(real):
            raise Failure(fault)
        return real

    def act_once(self, site: Site, verb: str, body: Real | None, again: str | None = None) -> None:
        """Ask Nova or Cinder for an action, and wait. A later call fails with `again`, if given."""
        if verb not in site.ctx.progress:
            site.send("POST", self.kind, site.id, "action", json={verb: body})
            site.ctx.progress[verb] = True
            raise Busy(f"waiting for the {self.kind.noun}")
        if again:
            raise Failure(again)

    def changeable(self, site: Site, props: Any) -> Real:
        """What an update starts from. Some services take a change after one that has failed."""
        return self.settled(site, props)

    def ready(self, site: Site, props: Any, real: Real | None = None) -> Ready:
        return Ready(self.attributes_of(site, self.settled(site, props, real)))

    def attributes_of(self, site: Site, real: Real) -> Values:
        taken = {name: real.get(name) for name in self.attributes if name in real}
        return copy.deepcopy({**taken, "show": real, **self.more_attributes(site, real)})

    def _make(self, site: Site, props: Any) -> None:
        ctx = site.ctx
        body = self.body(site, props, list(declared_properties(self.Properties)))
        if self.longest_name and "name" not in body:
            body["name"] = marks.own_name(ctx, self.longest_name)
        name_has_token = marks.bears_token(ctx, body.get("name"))
        if self.marked and not name_has_token:
            body[self.marked] = marks.marked(ctx, body.get(self.marked), self.longest_mark)
        elif not name_has_token and "namesakes" not in ctx.data:
            likeness = ctx.data["likeness"] = {key: body.get(key) for key in self.likeness}
            ctx.data["namesakes"] = self._alike(self._everything(site, props), likeness)
            raise commit()
        self.where(site, props)  # a parent that is not found must fail before anything is sent
        try:
            with marks.sending(ctx):
                ctx.id = str(self.post(site, props, body)[self.kind.key])
        except Refusal as refusal:
            if not marks.may_be_own_doing(ctx, refusal):
                raise
            raise Busy(str(refusal), 1, PATIENCE) from None

    def _candidates(self, site: Site, props: Any) -> list[str]:
        ctx, kind, listed = site.ctx, self.kind, self._everything(site, props)
        if "namesakes" in ctx.data:
            likeness = ctx.data.get("likeness", {"name": values_of(props).get("name")})
            named = self._alike(listed, likeness)
            return [k for k in named if k not in ctx.data["namesakes"] and not site.is_sibling(k)]
        places = ("name", self.marked or "name")
        ours = [e for e in listed if any(marks.bears_token(ctx, e.get(p)) for p in places)]
        return [
            str(each[kind.key]) for each in sorted(ours, key=lambda each: bool(self.fault(each)))
        ]

    def _everything(self, site: Site, props: Any) -> list[Real]:
        kind, values = self.where(site, props), values_of(props)
        elsewhere = any(map(values.get, ("tenant_id", "value_specs", "owner")))
        return site.session.every(kind) if elsewhere else self.listed(site, props, kind)

    def _alike(self, listed: list[Real], likeness: Values) -> list[str]:
        alike = (e for e in listed if all(e.get(k) == v for k, v in likeness.items()))
        return [str(each[self.kind.key]) for each in alike]

    def listed(self, site: Site, props: Any, kind: Kind) -> list[Real]:
        """Return every thing that may be the one that was being made."""
        return site.ours(kind)

"""What is the same for every type here: a resource is one record, found by its token."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Generic, TypeVar

from stoker.plugin import Context, Failure, Gone, NotReady, Observed, Ready, ResourceType, Schema
from stoker.providers.local.cloud import LocalCloud
from stoker.providers.local.model import usage
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.model.records import R

P = TypeVar("P", bound=Schema)

NOT_RUNNING = "the local cloud is not running"


def cloud_of(ctx: Context) -> LocalCloud:
    cloud = ctx.stoker.cloud
    if not isinstance(cloud, LocalCloud):
        raise Failure(f"{ctx.name} is a resource of the local cloud, and its stack is on another")
    return cloud


class Recorded(ResourceType, Generic[R, P]):
    """A subclass says how to `make` its record, `configure` it and `describe` it."""

    kind: type[R]
    readable: ClassVar[tuple[str, ...]] = ()
    """The properties that `describe` gives back under the same names."""

    def make(self, edit: Edit, props: P) -> R:
        """Add the record, with all that cannot change later."""
        raise NotImplementedError

    def configure(self, edit: Edit, record: R, props: P, old: P | None) -> None:
        """Set all that can change. `old` is None in a create."""

    def describe(self, ctx: Context, records: Records, record: R) -> dict[str, Any]:
        """The attribute `show`, from which the others are taken."""
        raise NotImplementedError

    def more_attributes(
        self, ctx: Context, records: Records, record: R, show: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        return {}

    def ports(self, records: Records, record: R) -> list[str]:
        """The ports that a change to this record acts on."""
        return []

    def id_of(self, record: R) -> str:
        return record.id

    def record(self, ctx: Context, records: Records) -> R | None:
        found = records.get(self.kind, ctx.id)
        return found if found is not None and found.project == ctx.project else None

    def create(self, ctx: Context, props: P) -> Ready | NotReady:
        return self.record_once(ctx, props)

    def record_once(self, ctx: Context, props: P) -> Ready:
        with self.editing(ctx) as edit:
            record = self.record(ctx, edit.records) or self._with_token(ctx, edit.records)
            if record is None:
                record = self.make(edit, props)
                self.configure(edit, record, props, None)
        ctx.id = self.id_of(record)
        return self.settle(ctx)

    def find(self, ctx: Context, props: P) -> str | None:
        record = self._with_token(ctx, cloud_of(ctx).ledger.read())
        return None if record is None else self.id_of(record)

    def observe(self, ctx: Context, props: P) -> Observed | Gone:
        records = cloud_of(ctx).ledger.read()
        record = self.record(ctx, records)
        if record is None:
            return Gone()
        attributes = self._attributes(ctx, records, record)
        show = attributes["show"]
        blank = {name for name, value in props.as_dict().items() if value == ""}
        properties = {name: show.get(name) for name in self.readable if name not in blank}
        fault = show.get("fault", {}).get("message")
        if fault == NOT_RUNNING:  # it is whole, and its attributes will be as they were
            return Observed(properties=properties, stopped=fault)
        return Observed(attributes, properties, fault)

    def resume(self, ctx: Context, props: P) -> Ready | NotReady:
        cloud = cloud_of(ctx)
        cloud.keeper.sync(start=cloud.ledger.read().need_keeper)
        return Ready()

    def repair(self, ctx: Context, props: P) -> Ready | NotReady:
        """The keeper tries again whatever it could not set up."""
        done = self.settle(ctx)
        if fault := done.attributes["show"].get("fault"):
            raise Failure(fault["message"])
        return done

    def update(self, ctx: Context, props: P, old: P) -> Ready | NotReady:
        with self.editing(ctx) as edit:
            self.configure(edit, self.living(ctx, edit.records), props, old)
        return self.settle(ctx)

    def delete(self, ctx: Context, props: P) -> Ready | NotReady:
        with self.editing(ctx) as edit:
            if record := self.record(ctx, edit.records):
                self.remove(edit, record)
        cloud_of(ctx).keeper.sync()
        return Ready()

    def remove(self, edit: Edit, record: R) -> None:
        usage.remove(edit.records, record)

    @contextlib.contextmanager
    def editing(self, ctx: Context) -> Iterator[Edit]:
        with cloud_of(ctx).change() as records:
            edit = Edit(records, ctx)
            yield edit
        for note in edit.notes:
            ctx.stoker.note(note)

    def living(self, ctx: Context, records: Records) -> R:
        record = self.record(ctx, records)
        if record is None:
            raise Failure(f"the {self.kind.noun} {ctx.id} no longer exists")
        return record

    def settle(self, ctx: Context) -> Ready:
        """Have the keeper catch up with the records, and then give the attributes."""
        cloud = cloud_of(ctx)
        records = cloud.ledger.read()
        record = self.living(ctx, records)
        for notices in cloud.keeper.sync(self.ports(records, record), start=records.need_keeper):
            ctx.stoker.note(notices)
        return Ready(self._attributes(ctx, records, record))

    def _attributes(self, ctx: Context, records: Records, record: R) -> dict[str, Any]:
        show = self.describe(ctx, records, record)
        taken = {name: show[name] for name in self.attributes if name in show}
        return {**taken, **self.more_attributes(ctx, records, record, show), "show": show}

    def _with_token(self, ctx: Context, records: Records) -> R | None:
        return next(iter(records.where(self.kind, token=ctx.token)), None)

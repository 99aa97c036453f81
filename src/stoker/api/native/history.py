"""A stack's revisions, their differences, and going back to one."""

from __future__ import annotations

import dataclasses
from typing import Annotated, Any, Literal

from msgspec import Struct, field
from msgspec.structs import asdict

from stoker.api.bodies import read_options
from stoker.api.calls import Call
from stoker.api.heat.views import timestamp
from stoker.api.models import ChangeRequest, Count, Name, doc
from stoker.api.native import models, plans
from stoker.api.native.changes import named_stack, update_to
from stoker.api.operations import Sent
from stoker.engine.service import history
from stoker.engine.service.options import Options
from stoker.engine.service.queries import find_stack, root_of
from stoker.graph.model.blueprint import Bundle
from stoker.status import RESTORE
from stoker.store import records, revisions

Change = Literal["added", "removed", "changed"]


class RevisionChanges(Struct):
    """What differs from the revision that the stack had before."""

    template: bool
    environment: bool
    files: list[str]
    parameters: list[str]


class Revision(Struct):
    """One create, update, restore or revert."""

    revision: Annotated[int, doc("1, 2, ...")]
    status: Annotated[str, doc("How it ended, such as UPDATE_COMPLETE or UPDATE_SUPERSEDED.")]
    reason: str
    created_at: models.Timestamp | None
    ended_at: models.Timestamp | None
    user: Annotated[str | None, doc("Null on a server that has no users.")]
    current: Annotated[bool, doc("The stack has its files. After a rollback, an earlier one does.")]
    rolled_back: bool
    reverts_to: Annotated[int | None, doc("The revision that a revert went back to.")]
    changes: Annotated[RevisionChanges | None, doc("Null for the first.")]
    summary: Annotated[str, doc("What it changed, in words.")]


class History(Struct):
    """The revisions, oldest first."""

    revisions: list[Revision]
    last_good: Annotated[int | None, doc("What a revert goes back to by default.")]


class FileDiff(Struct):
    name: str
    kind: Literal["template", "environment", "file"]
    change: Change
    diff: Annotated[str, doc("Unified hunks. It is empty if only what is masked differs.")]


class ParameterDiff(Struct):
    name: str
    change: Change
    before: Any
    after: Any


class Diff(Struct):
    """What differs between two revisions, with secrets masked."""

    source: Annotated[int | None, doc("Null if no earlier one is kept.")] = field(name="from")
    to: int
    files: list[FileDiff]
    parameters: list[ParameterDiff]


class RevertRequest(Struct):
    """The revision to go back to, and the options of an update."""

    revision: Annotated[Count | None, doc("By default, the history's last_good.")] = None
    timeout_mins: Count | None = None
    disable_rollback: bool | None = None
    keep_sizes: Annotated[bool, doc("Leave groups at the sizes that they were scaled to.")] = False
    after_operation: Annotated[Name | None, doc("From the plan, as for an update.")] = None
    plan_digest: Annotated[str | None, doc("The plan's digest, as for an update.")] = None


class RevertPlan(models.Plan, kw_only=True):
    """The changes, and the revision that they lead back to."""

    revision: int


def list_revisions(call: Call) -> History:
    """List the stack's revisions, oldest first."""
    with call.database.reading() as tx:
        stack = find_stack(tx, call.project, call.path["name"])
        found, root = history.listed(tx, stack), root_of(tx, stack)
    good = revisions.last_good_before_latest(found)
    return History([_revision(each, root) for each in found], good.number if good else None)


def diff(
    call: Call,
    *,
    old: Annotated[int | None, doc("By default, the revision before `new`.")] = None,
    new: Annotated[int | None, doc("By default, the latest revision.")] = None,
) -> Diff:
    """Show what differs between two revisions, with secrets masked."""
    found = history.difference(call.requests.runtime, named_stack(call), old, new)
    files = [FileDiff(*each) for each in found.files]
    return Diff(found.old, found.new, files, [ParameterDiff(*each) for each in found.parameters])


def plan_revert(call: Call, body: Sent[RevertRequest]) -> RevertPlan:
    """Show what a revert would do."""
    stack, known = plans.stack_to_plan(call)
    number, bundle, options = _read(call, stack, body.read())
    found = plans.plan_view(call.requests.plan_update(stack, bundle, options), known)
    return RevertPlan(**asdict(found), revision=number)


def revert(call: Call, body: Sent[RevertRequest]) -> models.Accepted:
    """Update a stack to the files and parameters of an earlier revision."""
    stack = named_stack(call)
    _, bundle, options = _read(call, stack, body.read())
    return update_to(call, stack, bundle, options)


def _read(call: Call, stack: records.Stack, sent: RevertRequest) -> tuple[int, Bundle, Options]:
    given = asdict(sent)
    number, bundle = history.to_revert_to(call.database, stack, given.pop("revision"))
    options = read_options(ChangeRequest(**given))
    return number, bundle, dataclasses.replace(options, reverts_to=number)


def _revision(stored: records.Revision, root: records.Root) -> Revision:
    changes = history.changes_of(stored)
    summary = str(changes) if changes else "the first revision"
    if stored.action == RESTORE:
        summary = "back to a snapshot" + f": {summary}" * (summary != "nothing")
    return Revision(
        revision=stored.number,
        status=f"{stored.action}_{stored.status}",
        reason=stored.reason,
        created_at=timestamp(stored.created_at),
        ended_at=timestamp(stored.ended_at),
        user=stored.user_name or None,
        current=stored.id == root.revision_id,
        rolled_back=stored.rolled_back,
        reverts_to=stored.reverts_to,
        changes=changes
        and RevisionChanges(
            changes.template, changes.environment, [*changes.files], [*changes.parameters]
        ),
        summary=f"back to revision {stored.reverts_to}: " * bool(stored.reverts_to) + summary,
    )

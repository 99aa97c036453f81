"""A stack's history: recording each revision, comparing two, and choosing one to go back to."""

from __future__ import annotations

import dataclasses
import uuid
from typing import NamedTuple

from stoker.engine.runtime import clock
from stoker.engine.runtime.errors import NotFound, Refused, Unsupported
from stoker.engine.runtime.process import Runtime
from stoker.engine.service.queries import root_of
from stoker.engine.state.stack import stack_event
from stoker.graph.export.comparison import Changes, Inputs, compare
from stoker.graph.export.diff import FileDiff, Masker, ParameterDiff, diff
from stoker.graph.model.blueprint import Blueprint, Bundle
from stoker.graph.model.identity import Identity
from stoker.graph.planner.plan import validate
from stoker.hot.scrubber import StackScrubber, secret_texts
from stoker.status import Action
from stoker.store import revisions, stacks
from stoker.store.database import Database
from stoker.store.records import Revision, Root, Stack
from stoker.store.transaction import Transaction


class Comparison(NamedTuple):
    """What a request changes, worked out before its transaction, which must be short."""

    revision_id: str
    changes: Changes | None


class Difference(NamedTuple):
    old: int | None
    new: int
    files: list[FileDiff]
    parameters: list[ParameterDiff]


def compared(tx: Transaction, root: Root, blueprint: Blueprint) -> Comparison:
    """Compare with the stack's present revision, which is not the latest after a rollback."""
    present = tx.get(Revision, root.revision_id) if root.revision_id else None
    changes = compare(_inputs(present), Inputs(blueprint)) if present else None
    return Comparison(root.revision_id, changes)


def add(
    tx: Transaction,
    root: Root,
    action: Action,
    blueprint: Blueprint,
    *,
    user_name: str,
    reverts_to: int | None,
    known: Comparison | None,
) -> Revision:
    if known is None or known.revision_id != root.revision_id:
        known = compared(tx, root, blueprint)
    revision = Revision(
        id=str(uuid.uuid4()),
        root_id=root.id,
        number=revisions.latest_number(tx, root.id) + 1 if root.revision_id else 1,
        action=action,
        user_name=user_name.replace("\0", ""),
        created_at=clock.now(),
        reverts_to=reverts_to,
        changes=known.changes._asdict() if known.changes else None,
        bundle={f.name: getattr(blueprint.bundle, f.name) for f in dataclasses.fields(Bundle)},
    )
    tx.insert([revision])
    return revision


def announce(tx: Transaction, stack: Stack, revision: Revision) -> None:
    """Add an event that says what it changes. The operation's own event keeps Heat's wording."""
    changes = changes_of(revision)
    if changes and (any(changes) or revision.reverts_to):
        back = f"goes back to revision {revision.reverts_to}, and " * bool(revision.reverts_to)
        scrubber = StackScrubber()
        scrubber.originals.add(stack.hidden_values)
        reason = f"Revision {revision.number} {back}changes {scrubber.scrub(str(changes))}"
        reason = reason.replace("\0", "").encode(errors="replace").decode()
        tx.insert([dataclasses.replace(stack_event(stack), reason=reason)])


def changes_of(revision: Revision) -> Changes | None:
    """None for the first that is known."""
    stored = revision.changes
    if stored is None:
        return None
    names = tuple(stored["files"]), tuple(stored["parameters"])
    return Changes(stored["template"], stored["environment"], *names)


def listed(tx: Transaction, stack: Stack) -> list[Revision]:
    """Oldest first, and without their files."""
    if stack.parent_id is not None:
        raise Unsupported("The history of a nested stack")
    found = revisions.of_root(tx, stack.id)
    if len(found) > 1 and found[1].changes is None:  # a release that kept no history stored these
        old, new = (_inputs(_with_files(tx, stack, found, each.number)) for each in found[:2])
        found[1].changes = compare(old, new)._asdict()
    return found


def difference(runtime: Runtime, stack: Stack, old: int | None, new: int | None) -> Difference:
    """By default `new` is the latest, and `old` the one before `new`."""
    with runtime.database.reading() as tx:
        history, root = listed(tx, stack), root_of(tx, stack)
        new = history[-1].number if new is None else new
        if old is None:
            old = max((each.number for each in history if each.number < new), default=None)
        after = _with_files(tx, stack, history, new)
        before = None if old is None else _with_files(tx, stack, history, old)
        present = tx.get(Revision, root.revision_id)
        former = [text for each in stacks.of_root(tx, root.id) for text in each.hidden_values]
    inputs = {each.id: _inputs(each) for each in (before, after, present) if each}
    identity = Identity(stack.id, stack.name, stack.project_id)
    catalog = runtime.catalog(root.cloud)
    plans = [validate(each.blueprint, catalog, identity) for each in inputs.values()]
    masker = Masker(plans, [*former, *stack.former_secrets, *secret_texts(stack.parameters)])
    earlier = inputs[before.id] if before else None
    return Difference(old, new, *diff(earlier, inputs[after.id], masker))


def to_revert_to(database: Database, stack: Stack, number: int | None) -> tuple[int, Bundle]:
    with database.reading() as tx:
        history = listed(tx, stack)
        if number is None:
            good = revisions.last_good_before_latest(history)
            if good is None:
                latest = f"revision {history[-1].number}"
                raise Refused(f"{stack.name} has no revision that succeeded before {latest}")
            number = good.number
        return number, Bundle(**_with_files(tx, stack, history, number).bundle)


def _with_files(tx: Transaction, stack: Stack, history: list[Revision], number: int) -> Revision:
    found = next((tx.get(Revision, each.id) for each in history if each.number == number), None)
    if found is None:
        raise NotFound("Revision", f"{number}) of the stack ({stack.name}")
    return found


def _inputs(revision: Revision) -> Inputs:
    return Inputs(Blueprint(Bundle(**revision.bundle)))

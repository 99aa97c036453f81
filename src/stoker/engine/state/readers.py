"""Which stacks read which, by Stoker::StackOutputs, and what they read.

Each reading is a document of its project. One lock for the project keeps a new reading from
racing with a delete, an update that drops an output, or another reading that closes a cycle.
"""

from __future__ import annotations

import uuid
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from stoker.engine.runtime import clock
from stoker.engine.runtime.errors import Refused
from stoker.engine.state.stack import State
from stoker.graph.builder.outputs_read import EVERY
from stoker.hot.diagnostics import first_few
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import reveal, unwrap
from stoker.instance import Instance
from stoker.plugin.builtin.stack_outputs import NAME, OUTPUTS, Reading
from stoker.status import DELETE, IN_PROGRESS, RESTORE, ROLLBACK, UPDATE
from stoker.store import documents, stacks
from stoker.store.database import Database
from stoker.store.records import Document, Root, Stack
from stoker.store.transaction import Transaction

_KIND = "reading"
_MOST_NAMED = 20


class Reader(NamedTuple):
    stack: Stack
    """Its root stack."""
    instance: Instance
    source_id: str


class Wish(NamedTuple):
    """What one resource asks to read."""

    project: str
    root_id: str
    source: str
    outputs: Sequence[str]
    last: Mapping[str, Any]


def wish_of(state: State, instance: Instance, source: str | None = None) -> Wish:
    source = str(reveal(instance.applied.properties.get("stack"))) if source is None else source
    last = unwrap(instance.attributes.get(OUTPUTS)) or {}
    return Wish(state.root.project, state.root.id, source, instance.spec.outputs_read, last)


def look(tx: Transaction, wish: Wish) -> tuple[Stack | None, Reading]:
    """The stack, if it may be read. What a running operation has half changed is not read."""
    source = _find(tx, wish.project, wish.source)
    if source is None:
        names = (each.name for each in stacks.search(tx, stacks.StackQuery(wish.project)))
        hint = did_you_mean(wish.source, names) or "create that one first"
        return None, Reading(None, f"there is no stack {wish.source} in this project", hint)
    if cycle := _chain(tx, wish.project, source.id, wish.root_id):
        names = (stack.name for key in (wish.root_id, *cycle) if (stack := tx.get(Stack, key)))
        fault = f"stacks would read each other in a cycle: {' -> '.join(names)}"
        return None, Reading(None, fault, "put what they share in a third stack")
    root, status = tx.get(Root, source.id), f"{source.action}_{source.status}"
    unmade = root is None or root.good_revision_id is None
    if source.action == DELETE or (unmade and source.status != IN_PROGRESS):
        return None, Reading(None, f"the stack {source.name} is {status}")
    if source.status == IN_PROGRESS and (unmade or source.action in (UPDATE, ROLLBACK, RESTORE)):
        return source, Reading()
    return source, _outputs(source, wish)


def read(database: Database, wish: Wish, instance_id: str) -> Reading:
    """Look, and record that this instance reads that stack from now on."""
    key = document_id(instance_id)
    with database.reading() as tx:
        (source, reading), known = look(tx, wish), tx.get(Document, key)
    if source is None or (known and known.subject == source.id):
        return reading
    with database.writing(_lock(wish.project)) as tx:
        source, reading = look(tx, wish)
        if source:
            living = {document_id(each.instance.id) for each in every(tx, wish.project)}
            stored = (each.id for each in documents.search(tx, wish.project, _KIND))
            tx.delete(Document, {key, *(each for each in stored if each not in living)})
            body = {"instance": instance_id, "root": wish.root_id}
            about: dict[str, Any] = {"project": wish.project, "kind": _KIND, "subject": source.id}
            tx.insert([Document(id=key, created_at=clock.now(), body=body, **about)])
    return reading


def refresh(tx: Transaction, state: State) -> None:
    """An update starts from what the others give now, even where nothing is polled."""
    for each in (i for i in state.instances.values() if i.implementation == NAME and i.attributes):
        outputs = look(tx, wish_of(state, each))[1].outputs
        if outputs is not None and state.assign(each, attributes={OUTPUTS: outputs}):
            state.remember(each)


def every(tx: Transaction, project: str, source_id: str | None = None) -> list[Reader]:
    """A reading ends with its instance, even if that was abandoned and never deleted."""
    found = []
    for document in documents.search(tx, project, _KIND, source_id):
        instance = tx.get(Instance, document.body["instance"])
        stack = tx.get(Stack, instance.root_id) if instance else None
        if instance and stack and stack.deleted_at is None:
            found.append(Reader(stack, instance, document.subject))
    return found


def neighbours(tx: Transaction, stack: Stack) -> tuple[list[str], list[str]]:
    """The names of the stacks that this one reads, and of those that read it."""
    own = [d for d in documents.search(tx, stack.project, _KIND) if d.body["root"] == stack.id]
    living = (each for each in own if tx.get(Instance, each.body["instance"]))
    sources = (tx.get(Stack, each.subject) for each in living)
    reads = {each.name for each in sources if each and each.deleted_at is None}
    return sorted(reads), sorted({each.stack.name for each in every(tx, stack.project, stack.id)})


def check_delete(tx: Transaction, stack: Stack, *, binding: bool = False) -> None:
    """Raises Refused while it is read. With `binding`, no reading begins until `tx` ends."""
    if binding:
        tx.lock(_lock(stack.project))
    if found := every(tx, stack.project, stack.id):
        raise Refused(
            f"{stack.name} cannot be deleted while it is read by {_named(found)}. Remove the "
            f"{NAME} there first, or forget {stack.name} with `stoker down --abandon`."
        )


def check_outputs(
    tx: Transaction, stack: Stack, kept: Collection[str], *, binding: bool = False
) -> None:
    """Raises Refused if an output that is not `kept` is in use."""
    dropped = [name for name in stack.outputs if name not in kept]
    if dropped and binding:
        tx.lock(_lock(stack.project))
    found = every(tx, stack.project, stack.id) if dropped else []
    for name in dropped:
        if users := [each for each in found if {name, EVERY} & {*each.instance.spec.outputs_read}]:
            raise Refused(
                f"The output {name} of {stack.name} cannot be dropped while it is read by "
                f"{_named(users)}. Stop reading it there first."
            )


def document_id(instance_id: str) -> str:
    return str(uuid.uuid5(uuid.UUID(instance_id), _KIND))


def _outputs(source: Stack, wish: Wish) -> Reading:
    """An output that is in use and has no value keeps its last one, and never becomes null."""
    outputs = {name: each["value"] for name, each in source.outputs.items() if "error" not in each}
    used = [*source.outputs] * (EVERY in wish.outputs) + [n for n in wish.outputs if n != EVERY]
    lacking = [name for name in used if name not in outputs]
    outputs |= {name: wish.last[name] for name in lacking if name in wish.last}
    if not lacking:
        return Reading(outputs)
    if failed := source.outputs.get(name := lacking[0]):
        return Reading(outputs, f"the output {name} of {source.name} fails: {failed['error']}")
    fault = f"the stack {source.name} has no output {name}"
    return Reading(outputs, fault, did_you_mean(name, source.outputs))


def _find(tx: Transaction, project: str, name_or_id: str) -> Stack | None:
    if "\0" in name_or_id or not name_or_id.isascii():
        return None
    by_id = tx.get(Stack, name_or_id) if len(name_or_id) == 36 else None
    for found in (by_id, stacks.named(tx, project, name_or_id)):
        if found and (found.project, found.parent_id, found.deleted_at) == (project, None, None):
            return found
    return None


def _chain(tx: Transaction, project: str, start: str, end: str) -> list[str]:
    """The ids of the stacks from `start` to `end`, each of which reads the next."""
    reads: dict[str, list[Document]] = {}
    for document in documents.search(tx, project, _KIND) if start != end else ():
        reads.setdefault(document.body["root"], []).append(document)
    chains, seen = [[start]], {start}
    for chain in chains:  # it grows meanwhile
        if chain[-1] == end:
            return chain
        for each in reads.get(chain[-1], ()):
            is_living = tx.get(Instance, each.body["instance"]) is not None
            if is_living and each.subject not in seen:
                seen.add(each.subject)
                chains.append([*chain, each.subject])
    return []


def _named(readers: Sequence[Reader]) -> str:
    names = sorted({each.stack.name for each in readers})
    return f"the stack{'s' * (len(names) > 1)} {first_few(names, _MOST_NAMED)}"


def _lock(project: str) -> str:
    return f"readings of {project}"

"""Heat's adopt format: writing a stack in it, and taking over what it names."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from stoker.engine.actions.context import StackContext
from stoker.engine.apply import scaling
from stoker.engine.apply.work import Work
from stoker.hot.values import reveal
from stoker.instance import Instance
from stoker.status import ADOPT, FAILED, INIT
from stoker.store.records import Stack

_TYPED = "stoker_data"
"""Heat stores only text in `resource_data`. Stoker reads the values as they were from here."""


def export(
    context: StackContext, stack: Stack, sources: Callable[[Stack], Mapping[str, Any]]
) -> dict[str, Any]:
    """`sources` gives a stack's template, environment and files."""
    state, resources = context.state, {}
    for name in state.members(stack.id):
        instance = state.current(stack.id, name)
        if instance is None or instance.action == INIT:
            continue
        kind = context.plain_kind_of(instance)
        kept = instance.attributes if kind and kind.virtual else {}  # they exist nowhere else
        inner = state.stacks.get(instance.inner_id or "")
        data = reveal({**kept, **instance.data})
        texts = {k: v if type(v) is str else json.dumps(v) for k, v in data.items()}
        resources[name] = (export(context, inner, sources) if inner else {"name": name}) | {
            "resource_id": instance.physical_id,
            "type": instance.type,
            "action": instance.action,
            "status": instance.status,
            "metadata": instance.metadata,
            "resource_data": texts,
        }
        if texts != data:
            resources[name][_TYPED] = data
    return {
        "name": stack.name,
        "id": stack.id,
        "action": stack.action,
        "status": stack.status,
        **sources(stack),
        "resources": resources,
        "project_id": stack.project,
        "stack_user_project_id": stack.project,
        "tags": [tag for tag in stack.tags.split(",") if tag],
    }


def take_over(work: Work, path: Sequence[str], instance: Instance) -> bool:
    """False if the data lacks the resource, which has then failed."""
    entry = entry_of(work, path)
    if type(entry.get("resource_id")) not in (str, int) or entry["resource_id"] == "":
        work.state.move(instance, ADOPT, FAILED, "Resource ID was not provided.")
        work.fail(instance, ADOPT, instance.reason)
        return False
    instance.physical_id = str(entry["resource_id"])
    instance.shown_id = work.state.safe(instance.physical_id, instance)
    instance.data = {**_map(entry.get("resource_data")), **_map(entry.get(_TYPED))}
    instance.metadata = {**_map(entry.get("metadata")), **instance.metadata}
    return True


def take_over_group(work: Work, path: Sequence[str], facade: Instance) -> None:
    """A group has the members that it had, whatever size its template gives."""
    if names := list(_map(entry_of(work, path).get("resources"))):
        facade.data = {"adopted": names}
        scaling.found(work.state, facade)


def identity(work: Work, path: Sequence[str]) -> tuple[str, str] | None:
    """The id and the name that an imported nested stack keeps."""
    entry = entry_of(work, path) if work.adopts and work.operation.options.get("imported") else {}
    return (entry["id"], entry["name"]) if "resources" in entry else None


def stacks_in(data: Any) -> Iterator[Mapping[str, Any]]:
    """A stack's entry, and those of all that are nested in it."""
    if "resources" in _map(data):
        yield data
        for entry in _map(data["resources"]).values():
            yield from stacks_in(entry)


def entry_of(work: Work, path: Sequence[str]) -> Mapping[str, Any]:
    entry = _map(work.operation.options["adopt"])
    for name in path:
        entry = _map(_map(entry.get("resources")).get(name))
    return entry


def _map(value: Any) -> Mapping[str, Any]:
    return value if type(value) is dict else {}

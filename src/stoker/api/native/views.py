"""Stacks as the command line shows them. Secrets are masked, except where outputs are asked for."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec.structs import asdict

from stoker.api.calls import Call
from stoker.api.heat.views import timestamp
from stoker.api.models import doc
from stoker.api.native import models
from stoker.api.native.changes import named_stack
from stoker.api.native.degraded import degraded
from stoker.api.native.metrics import has_autoscaler, metric_view
from stoker.engine.runtime import notifications
from stoker.engine.service import queries
from stoker.engine.service.queries import Resource, find_stack, root_of
from stoker.engine.state import health, readers
from stoker.engine.state.stack import NO_REASON, State, is_own
from stoker.graph.export.outline import links_in, outline
from stoker.graph.model.blueprint import Blueprint
from stoker.hot import limits
from stoker.hot.values import MASK, mask, reveal
from stoker.status import IN_PROGRESS
from stoker.store import deliveries, events, nodes, stacks
from stoker.store.records import Delivery, Event, Stack

_EVENTS_AT_ONCE = 5000
_WAIT_SECONDS = 0.25
_RULES: dict[Literal["update", "signal", "pause"], str] = {
    "update": "stacks:update",
    "signal": "resource:signal",
    "pause": "actions:action",
}
_NO_HOST = "the machine that has its local cloud, where no Stoker is running"


def _summary(stack: Stack, word: str) -> models.Summary:
    return models.Summary(
        id=stack.id,
        name=stack.name,
        status=f"{stack.action}_{stack.status}",
        reason=stack.reason,
        health=word,
        created_at=timestamp(stack.created_at),
        updated_at=timestamp(stack.updated_at),
    )


def list_stacks(call: Call) -> models.Stacks:
    """List the project's stacks."""
    with call.database.reading() as tx:
        found = stacks.search(tx, stacks.StackQuery(call.project, sort=["name"], descending=False))
        healths = stacks.healths(tx, call.project)
        listed = [
            models.Listed(
                **asdict(_summary(stack, word := healths[stack.id])),
                degraded=degraded(tx, stack.id) if word == health.Health.DEGRADED else [],
            )
            for stack in found
        ]
    return models.Stacks(listed)


def show(
    call: Call, *, resources: Annotated[bool, doc("Whether to list them.")] = True
) -> models.Stack:
    """Show a stack and all its resources, with secrets masked."""
    with call.database.reading() as tx:
        stack = find_stack(tx, call.project, call.path["name"])
        root = root_of(tx, stack)
        inside = queries.resources(tx, stack, limits.STACK_DEPTH) if resources else []
        tells_more = root.health != health.Health.CONVERGED or has_autoscaler(tx, inside)
        context = queries.stack_context(call.requests.runtime, tx, stack) if tells_more else None
        state = context.state if context else None
        owed, after = deliveries.of_root(tx, root.id), events.last_number(tx, root.id)
        reads, read_by = readers.neighbours(tx, stack)
        stranded = root.host is not None and nodes.name_of(tx, root.host) is None
    return models.Stack(
        **asdict(_summary(stack, root.health)),
        waiting_for=[_NO_HOST] if stranded else health.waits(state) if state else [],
        hooks=list(_hooks(state, owed)) if state else [],
        failing_sinks=[_receiver(each.url, each) for each in owed if each.error and each.is_sink],
        findings=findings(state) if state else [],
        description=stack.description,
        cloud=root.cloud,
        paused=root.paused,
        after=after,
        parameters={k: mask(v) for k, v in stack.parameters.items() if "::" not in k},
        outputs={name: mask(output["value"]) for name, output in stack.outputs.items()},
        output_errors=_errors(stack),
        resources=list(map(resource_view, inside)),
        reads=reads,
        read_by=read_by,
        metrics=[metric_view(context, each) for each in context.state.autoscalers()]
        if context
        else [],
        allowed=[what for what, rule in _RULES.items() if call.requests.access.allows(rule)],
    )


def descriptions(call: Call) -> models.Descriptions:
    """Give the descriptions of the root template's parameters and outputs."""
    template = Blueprint(call.requests.bundle_of(named_stack(call))).template
    return models.Descriptions(
        {name: each.description for name, each in template.parameters.items() if each.description},
        {name: each.description for name, each in template.outputs.items() if each.description},
    )


def findings(state: State) -> list[models.Finding]:
    return [
        models.Finding(
            each["resource"],
            each["type"],
            each["health"],
            each["reason"],
            [models.Difference(**difference) for difference in each["differences"]],
            each["observed"],
        )
        for each in health.findings(state)
    ]


def _hooks(state: State, owed: list[Delivery]) -> Iterator[models.Hook]:
    unsent = {delivery.id: delivery for delivery in owed}
    for instance in sorted(state.unconverged(), key=lambda instance: instance.serial):
        for event in instance.hooks.paused_at:
            receivers = [
                _receiver(each.url, unsent.get(each.id), state.safe)
                for each in instance.hooks.questions
                if each.event == event and each.answer is None
            ]
            yield models.Hook(
                resource=".".join(state.path_of(instance)),
                hook=event,
                receivers=receivers,
            )


def _receiver(
    url: str, delivery: Delivery | None, safe: Callable[[str], str] = str
) -> models.Receiver:
    """Only the host is shown, since the rest of a URL often holds a token."""
    host = urlsplit(url).netloc.rpartition("@")[2]
    state = "it has not called back" if delivery is None else "it is being called"
    if delivery and delivery.error:
        state = f"{delivery.error}, at try {delivery.attempts}"
    return models.Receiver(MASK if safe(url) == MASK else safe(host), state)


def resource_view(resource: Resource) -> models.Resource:
    instance = resource.instance
    return models.Resource(
        resource=".".join(resource.path),
        within=".".join(resource.stack.path) or None,
        type=resource.type,
        status="_".join(resource.state),
        reason=_reason(instance.reason) if instance else "",
        id=instance.shown_id if instance else "",
    )


def _reason(stored: str) -> str:
    return "" if stored == NO_REASON else stored


def _errors(stack: Stack) -> dict[str, str]:
    return {name: output["error"] for name, output in stack.outputs.items() if "error" in output}


def outputs(call: Call) -> models.Outputs:
    """Give the outputs, with their secrets."""
    stack = named_stack(call)
    values = {name: reveal(output["value"]) for name, output in stack.outputs.items()}
    return models.Outputs(values, _errors(stack))


def graph(call: Call) -> models.Graph:
    """Give the resources, dependencies and relationships."""
    with call.database.reading() as tx:
        family = stacks.of_root(tx, find_stack(tx, call.project, call.path["name"]).root_id)
    newest = {tuple(s.path): s.declared for s in sorted(family, key=lambda s: s.created_at)}
    found = outline(newest.items())
    return models.Graph(
        [models.GraphNode(**node) for node in found["resources"]],
        [models.GraphEdge(edge["from"], edge["to"], edge["kind"]) for edge in found["edges"]],
        [models.GraphLink(*link) for link in links_in(newest.items())],
    )


def list_events(
    call: Call,
    *,
    after: Annotated[int, doc("The `after` of the last answer.")] = 0,
    wait: Annotated[bool, doc("If there is none yet, wait a quarter of a second for one.")] = False,
) -> models.Events:
    """List the events of the stack and of all nested in it, oldest first.

    The events and the status come from one snapshot, so a client that stops misses none.
    """
    notified, topic = threading.Event(), notifications.recorded(call.path["name"])
    with call.requests.runtime.notifications.following(topic, notified.set):
        found = _events(call, after)
        if wait and found.more and found.after == after and notified.wait(_WAIT_SECONDS):
            return _events(call, after)
    return found


def _events(call: Call, after: int) -> models.Events:
    with call.database.reading() as tx:
        stack = find_stack(tx, call.project, call.path["name"])
        found = events.rows_after(tx, stack.root_id, after, _EVENTS_AT_ONCE)
        family = stacks.of_root(tx, stack.root_id, deleted=True, decrypt=False) if found else []
        root = root_of(tx, stack)
    paths = {member.id: member.path for member in family}
    # A nested stack's own events say the same as those of the resource that stands for it.
    shown = [e for e in found if e.stack_id == stack.root_id or not is_own(e)]
    return models.Events(
        stack=_summary(stack, root.health),
        events=[event_view(event, paths[event.stack_id]) for event in shown],
        after=(found[-1].id or 0) if found else after,
        more=len(found) == _EVENTS_AT_ONCE or stack.status == IN_PROGRESS,
    )


def event_view(event: Event, path: list[str]) -> models.Event:
    return models.Event(
        id=event.id or 0,
        time=event.time,
        resource=None if is_own(event) else ".".join([*path, event.name]),
        type=event.type,
        status=f"{event.action}_{event.status}",
        reason=_reason(event.reason),
    )

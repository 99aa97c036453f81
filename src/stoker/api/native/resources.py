"""One resource, named by its path. Its secrets are masked."""

from __future__ import annotations

import sys
from typing import Annotated

from msgspec.structs import asdict

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.models import doc
from stoker.api.native import models
from stoker.api.native.metrics import metric_of
from stoker.api.native.resource_health import health_of, links_of
from stoker.api.native.views import event_view, findings, resource_view
from stoker.engine.actions.context import StackContext
from stoker.engine.actions.services import read_log
from stoker.engine.apply import scaling
from stoker.engine.service import queries
from stoker.engine.service.queries import find_stack, root_of
from stoker.hot.suggestions import did_you_mean
from stoker.instance import Instance
from stoker.plugin.resource import overrides
from stoker.store import events, nodes

_EVENTS = 30


def show(call: Call) -> models.ResourceDetail:
    """Show one resource, with secrets masked."""
    runtime, requested = call.requests.runtime, call.path["resource"]
    with call.database.reading() as tx:
        stack = find_stack(tx, call.project, call.path["name"])
        context = queries.stack_context(runtime, tx, stack)
        state = context.state
        places = {
            ".".join([*each.path, name]): (each, name)
            for each in sorted(state.stacks.values(), key=lambda each: each.created_at)
            for name in (*each.declared, *state.members(each.id))
        }
        if requested not in places:
            raise no_such(stack.name, "resource", requested, did_you_mean(requested, places))
        holder, name = places[requested]
        resource = queries.find_resource(tx, holder, name)
        attributes = queries.attributes(runtime, tx, resource)
        own = {"stack_id": [holder.id], "name": [name]}
        recent = events.search(tx, stack.root_id, own, descending=True, limit=_EVENTS)
    instance = state.instances.get(resource.instance.id) if resource.instance else None
    given = (state.parameters(instance.inner_id or "") if instance else {}).items()
    parameters = {key: value for key, value in given if "::" not in key}
    found = {each.resource: each for each in findings(state)}
    health, why = health_of(state, instance, found)
    return models.ResourceDetail(
        **asdict(resource_view(resource)),
        properties=state.scrubber.mask((instance and instance.applied.properties) or parameters),
        watched=bool(instance and instance.spec.poll_interval),
        attributes=state.scrubber.mask(attributes),
        finding=found.get(requested),
        health=health,
        health_reason=why,
        links=links_of(state, instance, found) if instance else [],
        size=scaling.size_of(context, instance) if instance else None,
        min_size=scaling.limit_of(context, instance, 0) if instance else None,
        max_size=scaling.limit_of(context, instance, sys.maxsize) if instance else None,
        has_log=bool(instance and _keeps_a_log(context, instance)),
        events=[event_view(event, holder.path) for event in reversed(recent)],
        metric=metric_of(context, instance) if instance else None,
    )


def server(
    call: Call, *, log: Annotated[bool, doc("Whether to fetch the log.")] = False
) -> models.Server:
    """Show a server's id and boot log.

    A server is any resource that keeps a log. The path may be of a nested stack that holds one.
    With `log`, it may also be of a software deployment, whose log is its last output.
    """
    context, path, instance = find_server(call, or_software=log)
    text, error = read_log(context, instance) if log else (None, None)
    settings = vars(call.requests.runtime.cloud_settings(context.cloud_name))
    return models.Server(
        resource=path,
        id=instance.physical_id,
        log=text,
        log_error=error,
        cloud={name: str(value) for name, value in settings.items() if name != "options"},
    )


def find_server(call: Call, *, or_software: bool = False) -> tuple[StackContext, str, Instance]:
    """A resource that keeps a log, by its path or by the path of a nested stack that holds it."""
    runtime, requested = call.requests.runtime, call.path["server"]
    with call.database.reading() as tx:
        stack = find_stack(tx, call.project, call.path["name"])
        context, host = queries.stack_context(runtime, tx, stack), root_of(tx, stack).host
        machine = nodes.name_of(tx, host) or "another machine"
    state = context.state
    servers = {
        ".".join(state.path_of(each)): each
        for each in state.instances.values()
        if _keeps_a_log(context, each)
    }
    software = {path for path, each in servers.items() if context.kind_of(each).runs_on}
    servers = {k: v for k, v in servers.items() if or_software or k not in software}
    inside = [path for path in servers if path.startswith(requested + ".")]
    names = [requested] if requested in servers else [n for n in inside if n not in software]
    names, what = names or inside, "server or deployment" if or_software else "server"
    if not names:
        raise no_such(stack.name, what, requested, did_you_mean(requested, servers))
    if len(names) > 1:
        choices = ", ".join(names[:10])
        raise HttpError(
            404, f'{stack.name} has more than one {what} "{requested}": choose from {choices}'
        )
    if host not in (None, runtime.membership.host) and names[0] not in software:
        raise HttpError(409, f"{stack.name} runs on {machine}: give its address as --url")
    return context, names[0], servers[names[0]]


def no_such(stack: str, what: str, name: str, hint: str | None) -> HttpError:
    return HttpError(404, f'{stack} has no {what} "{name}"' + (f": {hint}" if hint else ""))


def _keeps_a_log(context: StackContext, instance: Instance) -> bool:
    kind = (
        context.installed_kind_of(instance) if instance.current and instance.physical_id else None
    )
    return bool(kind and overrides(kind, "log"))

"""Stoker's own routes."""

from __future__ import annotations

from importlib.metadata import version

from stoker.api.native import changes, openapi, resources, steering, timeline, transfers, views
from stoker.api.routing import Endpoint

_STACKS = "/stoker/v1/projects/{project}/stacks"
_STACK = _STACKS + "/{name}"

ENDPOINTS = [
    Endpoint("/stoker/v1", {"GET": lambda call: {"version": version("stoker")}}),
    Endpoint("/stoker/v1/openapi.json", {"GET": openapi.document}, open=True),
    Endpoint(_STACKS, {"GET": views.list_stacks, "POST": changes.create}),
    Endpoint(_STACK, {"GET": views.show, "PUT": changes.update, "DELETE": changes.delete}),
    Endpoint(_STACK + "/plan", {"POST": changes.plan}),
    Endpoint(_STACK + "/import", {"GET": transfers.is_here, "POST": transfers.take_in}),
    Endpoint(_STACK + "/export", {"GET": transfers.export}, role="member"),
    Endpoint(_STACK + "/plan-delete", {"GET": changes.plan_delete}),
    Endpoint(_STACK + "/cancel", {"POST": changes.cancel}),
    Endpoint(_STACK + "/drift", {"POST": steering.drift}, role="reader"),
    Endpoint(_STACK + "/pause", {"POST": steering.pause}),
    Endpoint(_STACK + "/resume", {"POST": steering.resume}),
    Endpoint(_STACK + "/timeline", {"GET": timeline.timeline}),
    Endpoint(_STACK + "/resources/{resource}", {"GET": resources.show}),
    Endpoint(_STACK + "/resources/{resource}/scale", {"POST": steering.scale}),
    Endpoint(_STACK + "/resources/{resource}/signal", {"POST": steering.signal}),
    Endpoint(_STACK + "/outputs", {"GET": views.outputs}),
    Endpoint(_STACK + "/graph", {"GET": views.graph}),
    Endpoint(_STACK + "/events", {"GET": views.list_events}),
    Endpoint(_STACK + "/servers/{server}", {"GET": resources.server}),
    Endpoint(_STACK + "/servers/{server}/restart", {"POST": steering.restart}),
]

"""Stoker's own routes."""

from __future__ import annotations

import functools
from importlib.metadata import version

from stoker.api.calls import Call
from stoker.api.models import Map
from stoker.api.native import (
    changes,
    control,
    guests,
    history,
    models,
    openapi,
    plans,
    resources,
    tickets,
    timeline,
    transfers,
    views,
)
from stoker.api.operations import Operation
from stoker.api.routing import Endpoint

_STACKS = "/stoker/v1/projects/{project}/stacks"
_STACK = _STACKS + "/{name}"


def show_version(call: Call) -> models.Version:
    """Give the server's version."""
    return models.Version(version("stoker"))


def show_document(call: Call) -> Map:
    """Give this document."""
    return {**_document(), "servers": [{"url": call.origin + openapi.ROOT}]}


@functools.cache
def _document() -> Map:
    return openapi.describe([*ENDPOINTS, *guests.ENDPOINTS])


ENDPOINTS: list[Endpoint] = [
    Endpoint("/stoker/v1", {"GET": Operation("version", show_version)}),
    Endpoint("/stoker/v1/openapi.json", {"GET": Operation("openapi", show_document)}, open=True),
    Endpoint(
        "/stoker/v1/maintenance",
        {
            "GET": Operation("showMaintenance", control.show_maintenance),
            "PUT": Operation("setMaintenance", control.set_maintenance),
        },
        rule="stoker:operate",
    ),
    Endpoint(
        _STACKS,
        {
            "GET": Operation("listStacks", views.list_stacks),
            "POST": Operation("createStack", changes.create),
        },
        rule={"GET": "stacks:index", "POST": "stacks:create"},
    ),
    Endpoint(
        _STACK,
        {
            "GET": Operation("showStack", views.show),
            "PUT": Operation("updateStack", changes.update),
            "DELETE": Operation("deleteStack", changes.delete),
        },
        rule={"DELETE": "stacks:delete"},
    ),
    Endpoint(
        _STACK + "/plan", {"POST": Operation("plan", plans.plan)}, rule="stacks:preview_update"
    ),
    Endpoint(
        _STACK + "/import",
        {
            "GET": Operation("isImported", transfers.is_here),
            "POST": Operation("importStack", transfers.take_in),
        },
        rule={"POST": "stacks:create"},
    ),
    Endpoint(
        _STACK + "/export",
        {"GET": Operation("exportStack", transfers.export)},
        rule="stacks:export",
    ),
    Endpoint(_STACK + "/plan-delete", {"GET": Operation("planDelete", plans.plan_delete)}),
    Endpoint(_STACK + "/history", {"GET": Operation("history", history.list_revisions)}),
    Endpoint(_STACK + "/diff", {"GET": Operation("diff", history.diff)}, rule="stacks:template"),
    Endpoint(
        _STACK + "/plan-revert",
        {"POST": Operation("planRevert", history.plan_revert)},
        rule="stacks:preview_update",
    ),
    Endpoint(_STACK + "/revert", {"POST": Operation("revert", history.revert)}),
    # Its handler also checks the rule of the kind of cancel.
    Endpoint(
        _STACK + "/cancel", {"POST": Operation("cancel", changes.cancel)}, rule="stacks:lookup"
    ),
    Endpoint(_STACK + "/drift", {"POST": Operation("drift", control.drift)}, rule="stoker:drift"),
    Endpoint(_STACK + "/pause", {"POST": Operation("pause", control.pause)}, rule="actions:action"),
    Endpoint(
        _STACK + "/resume", {"POST": Operation("resume", control.resume)}, rule="actions:action"
    ),
    Endpoint(
        _STACK + "/timeline", {"GET": Operation("timeline", timeline.timeline)}, rule="events:index"
    ),
    Endpoint(
        _STACK + "/resources/{resource}",
        {"GET": Operation("showResource", resources.show)},
        rule="resource:show",
    ),
    Endpoint(
        _STACK + "/resources/{resource}/scale",
        {"POST": Operation("scale", control.scale)},
        rule="resource:signal",
    ),
    Endpoint(
        _STACK + "/resources/{resource}/signal",
        {"POST": Operation("signal", control.signal)},
        rule="resource:signal",
    ),
    Endpoint(
        _STACK + "/outputs", {"GET": Operation("outputs", views.outputs)}, rule="stacks:show_output"
    ),
    Endpoint(
        _STACK + "/descriptions",
        {"GET": Operation("descriptions", views.descriptions)},
        rule="stacks:template",
    ),
    Endpoint(_STACK + "/graph", {"GET": Operation("graph", views.graph)}, rule="resource:index"),
    Endpoint(
        _STACK + "/events", {"GET": Operation("events", views.list_events)}, rule="events:index"
    ),
    Endpoint(
        _STACK + "/servers/{server}",
        {"GET": Operation("showServer", resources.server)},
        rule="resource:show",
    ),
    Endpoint(
        _STACK + "/servers/{server}/restart",
        {"POST": Operation("restartServer", control.restart)},
        rule="actions:action",
    ),
    Endpoint(
        "/stoker/v1/projects/{project}/imported-software",
        {"PUT": Operation("importSoftware", transfers.take_software)},
        rule="stoker:operate",
    ),
    Endpoint(
        "/stoker/v1/projects/{project}/tickets",
        {"POST": Operation("issueTicket", tickets.issue_ticket)},
        rule="stoker:sign_in",
    ),
    Endpoint(
        "/stoker/v1/sessions",
        {"POST": Operation("redeemTicket", tickets.redeem_ticket)},
        open=True,
    ),
]

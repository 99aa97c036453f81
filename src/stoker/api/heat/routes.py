"""The routes of Heat's API."""

from __future__ import annotations

import dataclasses

from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.heat import (
    events,
    lifecycle,
    listing,
    offerings,
    previews,
    resources,
    snapshots,
    software,
    sources,
    stack_users,
    stacks,
    validation,
)
from stoker.api.heat.views import link
from stoker.api.heat.wording import message_for
from stoker.api.routing import Endpoint, Handler, reply

_PROJECT = "/v1/{project}"
_STACK = _PROJECT + "/stacks/{name}/{id}"
_RESOURCE = _STACK + "/resources/{resource}"
_SNAPSHOT = _STACK + "/snapshots/{snapshot}"
_CONFIGS, _DEPLOYMENTS = _PROJECT + "/software_configs", _PROJECT + "/software_deployments"
_BY_NAME = (
    "resources",
    "events",
    "template",
    "actions",
    "environment",
    "files",
    "export",
    "outputs",
)


def show_versions(call: Call) -> Response:
    version = {"id": "v1.0", "status": "CURRENT", "links": [link(f"{call.origin}/v1/")]}
    return reply({"versions": [version]}, 300)


def _look_up_part(part: str) -> Handler:
    return lambda call: listing.look_up(dataclasses.replace(call, path={**call.path, "part": part}))


_ENDPOINTS = [
    *(Endpoint(path, {"GET": show_versions}, open=True) for path in ("/", "/versions")),
    Endpoint(
        _PROJECT + "/validate",
        {"POST": validation.validate_template},
        rule="stacks:validate_template",
    ),
    Endpoint(
        _PROJECT + "/stacks",
        {"GET": listing.list_stacks, "POST": stacks.create},
        rule={"GET": "stacks:index", "POST": "stacks:create"},
    ),
    Endpoint(
        _PROJECT + "/stacks/preview", {"POST": previews.preview_create}, rule="stacks:preview"
    ),
    Endpoint(_PROJECT + "/stacks/detail", {"GET": listing.list_details}, rule="stacks:detail"),
    Endpoint(
        _PROJECT + "/stacks/{name}",
        dict.fromkeys(("GET", "POST", "PUT", "PATCH", "DELETE"), listing.look_up),
        rule="stacks:lookup",
    ),
    *(
        Endpoint(
            f"{_PROJECT}/stacks/{{name}}/{part}",
            dict.fromkeys(("GET", "POST"), _look_up_part(part)),
            rule="stacks:lookup",
        )
        for part in _BY_NAME
    ),
    Endpoint(
        _STACK,
        {"GET": stacks.show, "PUT": stacks.update, "PATCH": stacks.update, "DELETE": stacks.delete},
        rule={"PATCH": "stacks:lookup", "DELETE": "stacks:delete"},  # a PATCH goes by its body
    ),
    Endpoint(
        _STACK + "/preview",
        dict.fromkeys(("PUT", "PATCH"), previews.preview_update),
        rule={"PUT": "stacks:preview_update", "PATCH": "stacks:preview_update_patch"},
    ),
    # Its handler also checks the rule of the action.
    Endpoint(_STACK + "/actions", {"POST": lifecycle.act}, rule="stacks:lookup"),
    Endpoint(_STACK + "/abandon", {"DELETE": lifecycle.abandon}, rule="stacks:abandon"),
    Endpoint(_STACK + "/export", {"GET": lifecycle.export}, rule="stacks:export"),
    Endpoint(
        _STACK + "/snapshots",
        {"GET": snapshots.list_snapshots, "POST": snapshots.take_snapshot},
        rule={"GET": "stacks:list_snapshots", "POST": "stacks:snapshot"},
    ),
    Endpoint(
        _SNAPSHOT,
        {"GET": snapshots.show_snapshot, "DELETE": snapshots.delete_snapshot},
        rule={"GET": "stacks:show_snapshot", "DELETE": "stacks:delete_snapshot"},
    ),
    Endpoint(_SNAPSHOT + "/restore", {"POST": snapshots.restore}, rule="stacks:restore_snapshot"),
    Endpoint(_STACK + "/template", {"GET": sources.show_template}, rule="stacks:template"),
    Endpoint(_STACK + "/environment", {"GET": sources.show_environment}, rule="stacks:environment"),
    Endpoint(_STACK + "/files", {"GET": sources.show_files}, rule="stacks:files"),
    Endpoint(_STACK + "/outputs", {"GET": stacks.list_outputs}, rule="stacks:list_outputs"),
    Endpoint(
        _STACK + "/outputs/{output:path}", {"GET": stacks.show_output}, rule="stacks:show_output"
    ),
    Endpoint(_STACK + "/events", {"GET": events.list_events}, rule="events:index"),
    Endpoint(_STACK + "/resources", {"GET": resources.list_resources}, rule="resource:index"),
    Endpoint(
        _RESOURCE,
        {"GET": resources.show, "PATCH": resources.mark_unhealthy},
        rule={"GET": "resource:show", "PATCH": "resource:mark_unhealthy"},
    ),
    Endpoint(
        _RESOURCE + "/metadata",
        {"GET": resources.show_metadata},
        rule="resource:metadata",
        for_stack_user=stack_users.show_metadata,
    ),
    Endpoint(
        _RESOURCE + "/signal",
        {"POST": resources.signal},
        rule="resource:signal",
        for_stack_user=stack_users.signal,
    ),
    Endpoint(_RESOURCE + "/events", {"GET": events.list_events}, rule="events:index"),
    Endpoint(_RESOURCE + "/events/{event}", {"GET": events.show}, rule="events:show"),
    Endpoint(
        _CONFIGS,
        {"GET": software.list_configs, "POST": software.create_config},
        rule={"GET": "software_configs:index", "POST": "software_configs:create"},
    ),
    Endpoint(
        _CONFIGS + "/{id}",
        {"GET": software.show_config, "DELETE": software.delete_config},
        rule={"GET": "software_configs:show", "DELETE": "software_configs:delete"},
    ),
    Endpoint(
        _DEPLOYMENTS,
        {"GET": software.list_deployments, "POST": software.create_deployment},
        rule={"GET": "software_deployments:index", "POST": "software_deployments:create"},
    ),
    Endpoint(
        _DEPLOYMENTS + "/metadata/{server}",
        {"GET": software.show_metadata},
        rule="software_deployments:metadata",
        for_stack_user=stack_users.show_deployments,
    ),
    Endpoint(
        _DEPLOYMENTS + "/{id}",
        {
            "GET": software.show_deployment,
            "PUT": software.update_deployment,
            "DELETE": software.delete_deployment,
        },
        rule={
            "GET": "software_deployments:show",
            "PUT": "software_deployments:update",
            "DELETE": "software_deployments:delete",
        },
    ),
    Endpoint(
        _PROJECT + "/resource_types",
        {"GET": offerings.list_types},
        rule="stacks:list_resource_types",
    ),
    Endpoint(
        _PROJECT + "/resource_types/{type}",
        {"GET": offerings.show_type},
        rule="stacks:resource_schema",
    ),
    Endpoint(
        _PROJECT + "/resource_types/{type}/template",
        {"GET": offerings.type_template},
        rule="stacks:generate_template",
    ),
    Endpoint(
        _PROJECT + "/template_versions",
        {"GET": offerings.list_versions},
        rule="stacks:list_template_versions",
    ),
    Endpoint(
        _PROJECT + "/template_versions/{version}/functions",
        {"GET": offerings.list_functions},
        rule="stacks:list_template_functions",
    ),
    Endpoint(_PROJECT + "/build_info", {"GET": offerings.build_info}, rule="build_info:build_info"),
    Endpoint(_PROJECT + "/services", {"GET": offerings.list_services}, rule="service:index"),
]
ENDPOINTS = [dataclasses.replace(endpoint, reword=message_for) for endpoint in _ENDPOINTS]

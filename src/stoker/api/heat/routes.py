"""The routes of Heat's API."""

from __future__ import annotations

import dataclasses

from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.heat import events, listing, resources, sources, stacks, validation
from stoker.api.heat.views import link
from stoker.api.routing import Endpoint, Handler, reply

_PROJECT = "/v1/{project}"
_STACK = _PROJECT + "/stacks/{name}/{id}"
_RESOURCE = _STACK + "/resources/{resource}"
_BY_NAME = ("resources", "events", "template", "actions", "environment", "files")


def _versions(call: Call) -> Response:
    version = {"id": "v1.0", "status": "CURRENT", "links": [link(f"{call.origin}/v1/")]}
    return reply({"versions": [version]}, 300)


def _look_up_part(part: str) -> Handler:
    return lambda call: listing.look_up(dataclasses.replace(call, path={**call.path, "part": part}))


ENDPOINTS = [
    Endpoint("/", {"GET": _versions}, open=True),
    Endpoint(_PROJECT + "/validate", {"POST": validation.validate_template}),
    Endpoint(_PROJECT + "/stacks", {"GET": listing.list_stacks, "POST": stacks.create}),
    Endpoint(_PROJECT + "/stacks/detail", {"GET": listing.list_details}),
    Endpoint(
        _PROJECT + "/stacks/{name}",
        dict.fromkeys(("GET", "POST", "PUT", "PATCH", "DELETE"), listing.look_up),
    ),
    *(
        Endpoint(
            f"{_PROJECT}/stacks/{{name}}/{part}",
            dict.fromkeys(("GET", "POST"), _look_up_part(part)),
        )
        for part in _BY_NAME
    ),
    Endpoint(
        _STACK,
        {"GET": stacks.show, "PUT": stacks.update, "PATCH": stacks.update, "DELETE": stacks.delete},
    ),
    Endpoint(_STACK + "/template", {"GET": sources.show_template}),
    Endpoint(_STACK + "/environment", {"GET": sources.show_environment}),
    Endpoint(_STACK + "/files", {"GET": sources.show_files}),
    Endpoint(_STACK + "/outputs", {"GET": stacks.list_outputs}),
    Endpoint(_STACK + "/outputs/{output:path}", {"GET": stacks.show_output}),
    Endpoint(_STACK + "/events", {"GET": events.list_events}),
    Endpoint(_STACK + "/resources", {"GET": resources.list_resources}),
    Endpoint(_RESOURCE, {"GET": resources.show}),
    Endpoint(_RESOURCE + "/metadata", {"GET": resources.show_metadata}),
    Endpoint(_RESOURCE + "/signal", {"POST": resources.signal}),
    Endpoint(_RESOURCE + "/events", {"GET": events.list_events}),
    Endpoint(_RESOURCE + "/events/{event}", {"GET": events.show}),
]

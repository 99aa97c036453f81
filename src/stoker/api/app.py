"""The ASGI application: all routes on the server's port, and few on the guests' socket."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from stoker.api import dashboard, probes
from stoker.api.cfn import routes as cfn
from stoker.api.errors import HttpError
from stoker.api.heat import routes as heat
from stoker.api.native import guests
from stoker.api.native import routes as native
from stoker.api.routing import Endpoint, Router, refuse

ENDPOINTS = [
    each for part in (cfn, heat, native, guests, dashboard, probes) for each in part.ENDPOINTS
]
_ARN = re.compile(r"/stacks/arn:openstack:heat::[^:/]*:stacks/")


def make_app(router: Router, prefixes: Sequence[str] = ()) -> ASGIApp:
    """Each route is also served under each of the prefixes."""
    everything = _application(router, ENDPOINTS)
    for_guests = _application(router, [*guests.ENDPOINTS, *cfn.ENDPOINTS])

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":  # an ARN ends with a stack's name and id
            scope = {**scope, "path": _ARN.sub("/stacks/", scope["path"], count=1)}
            under = (prefix for prefix in prefixes if f"{scope['path']}/".startswith(f"{prefix}/"))
            if prefix := next(under, ""):
                scope["root_path"] = prefix
                scope["path"] += "/" * (scope["path"] == prefix)
        _, port = scope.get("server") or (None, None)
        await (everything if isinstance(port, int) else for_guests)(scope, receive, send)

    return app


def _application(router: Router, endpoints: Iterable[Endpoint]) -> Starlette:
    app = Starlette(
        routes=[router.route(endpoint) for endpoint in endpoints],
        exception_handlers={HTTPException: _no_such_route},
    )
    app.router.redirect_slashes = False
    return app


async def _no_such_route(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 404
    return refuse(HttpError(status, f"There is no route for {request.method} at this path."))

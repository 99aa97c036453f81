"""The OpenAPI document of Stoker's own routes, made from their handlers' signatures."""

from __future__ import annotations

import inspect
import re
import types
import typing
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import msgspec

from stoker.api.models import Error, Map
from stoker.api.operations import Operation, is_model
from stoker.api.routing import Endpoint

ROOT = "/stoker/v1"
_IN_PATHS = {"name": "A stack's name or id.", "resource": "A path, such as web.m1.server."}
_LONG_POLL = [
    {
        "name": "wait",
        "in": "query",
        "schema": {"type": "boolean"},
        "description": "Hold a 304 back for up to 30 s.",
    },
    {"name": "If-None-Match", "in": "header", "schema": {"type": "string"}},
]


def describe(endpoints: Iterable[Endpoint]) -> Map:
    schemas = _Schemas()
    paths = {
        endpoint.path.removeprefix(ROOT) or "/": _path_item(endpoint, schemas)
        for endpoint in endpoints
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Stoker",
            "description": "Stoker's own routes. Heat's are at /v1/PROJECT, and Heat's reference "
            "describes them.",
            "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
            "version": version("stoker"),
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "token": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"},
                "tokenInQuery": {"type": "apiKey", "in": "query", "name": "token"},
            },
            "schemas": schemas.fill(),
        },
    }


class _Schemas:
    """Makes all schemas in one go, so that msgspec gives each model one name of its own."""

    def __init__(self) -> None:
        self._asked: list[tuple[Any, Map]] = []

    def of(self, kind: Any) -> Map:
        """The result is empty until `fill` is called."""
        self._asked.append((kind, {}))
        return self._asked[-1][1]

    def content(self, kind: Any) -> Map:
        return {"application/json": {"schema": self.of(kind)}}

    def fill(self) -> Map:
        """Returns the components that the schemas refer to."""
        made, components = msgspec.json.schema_components(
            [kind for kind, _ in self._asked], ref_template="#/components/schemas/{name}"
        )
        for (_, empty), schema in zip(self._asked, made, strict=True):
            empty.update(schema)
        return components


def _path_item(endpoint: Endpoint, schemas: _Schemas) -> Map:
    item: Map = {
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            | ({"description": _IN_PATHS[name]} if name in _IN_PATHS else {})
            for name in re.findall(r"\{(\w+)", endpoint.path)
        ]
    }
    for method, handler in endpoint.methods.items():
        if not isinstance(handler, Operation):
            raise TypeError(f"{method} {endpoint.path} must be served by an Operation")
        item[method.lower()] = _operation(endpoint, handler, schemas)
    return item


def _operation(endpoint: Endpoint, operation: Operation, schemas: _Schemas) -> Map:
    query, body, answer = operation.signature
    answers = typing.get_args(answer) if isinstance(answer, types.UnionType) else [answer]
    responses = {str(getattr(a, "http_status", 200)): _response(a, schemas) for a in answers}
    described: Map = {
        "operationId": operation.name,
        "summary": _first_line(operation.handler),
        "parameters": [
            {"name": name, "in": "query", "schema": schemas.of(kind)}
            for name, kind in query.items()
        ],
        "responses": responses | {"default": _response(Error, schemas)},
    }
    if body is not None:
        fields = msgspec.structs.fields(body) if is_model(body) else ()
        required = body is Map or any(field.required for field in fields)
        described["requestBody"] = {"required": required, "content": schemas.content(body)}
    if endpoint.open:
        described["security"] = [{"token": []}, {"tokenInQuery": []}] * operation.own_token
    if endpoint.long_poll:
        described["parameters"] += _LONG_POLL
        described["responses"]["304"] = {"description": "It has not changed."}
    return described


def _response(kind: Any, schemas: _Schemas) -> Map:
    if kind is type(None):
        return {"description": "It is stored."}
    description = _first_line(kind) if is_model(kind) else "A JSON object."
    return {"description": description, "content": schemas.content(kind)}


def _first_line(documented: Any) -> str:
    return inspect.cleandoc(documented.__doc__ or "").partition("\n")[0]

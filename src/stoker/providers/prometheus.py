"""An instant query of Prometheus's HTTP API, for one number."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from stoker.plugin import Context, Failure, Problem, Schema, prop
from stoker.providers.outside.connections import connection_property, one_way, url_fault
from stoker.providers.outside.web_source import get, source_of

_EXPLAINED = (200, 400, 422, 503)
"""The statuses with which Prometheus sends its own JSON."""


class Query(Schema):
    query: str = prop("PromQL that gives one series, or a scalar.")
    url: str | None = prop("The server, such as http://prometheus:9090.")
    headers: dict[str, Any] | None = prop("Headers to send.", secret=True)
    ca: str | None = prop("The certificate to trust, as PEM.")
    connection: str | None = connection_property()


def problems(query: Query, at: str) -> Iterator[Problem]:
    for each in one_way(query, "url", "headers", "ca"):
        yield dataclasses.replace(each, property=f"{at}.{each.property}".rstrip("."))
    if query.url and (fault := url_fault(query.url)):
        yield Problem(f"{at}.url", fault)
    if not query.query.strip():
        yield Problem(f"{at}.query", "the query is empty")


def evaluate(ctx: Context, query: Query) -> float:
    """Raises Failure or Retry unless Prometheus gives exactly one number, from all its data."""
    from stoker.providers.outside import http

    source = source_of(ctx, query, query.connection)
    server = urlsplit(source.values.url)
    url = server._replace(path=server.path.rstrip("/") + "/api/v1/query").geturl()
    answer = get(ctx, source, "Prometheus", url, query=query.query, timeout="10s")
    if answer.status_code not in _EXPLAINED:
        raise http.refusal("Prometheus", answer.status_code)
    try:
        return _number(ctx, answer.json())
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise Failure(f"the answer ({answer.status_code}) is not Prometheus's") from None


def _number(ctx: Context, body: Any) -> float:
    if body["status"] != "success":
        raise Failure(f"Prometheus refuses the query: {ctx.stoker.masked(body['error'])[:300]}")
    # Those that start with "PromQL" are advice on the query. Others say that storage has failed.
    if gaps := [each for each in body.get("warnings", ()) if not each.startswith("PromQL ")]:
        raise Failure(f"Prometheus has only part of the data: {ctx.stoker.masked(gaps[0])[:300]}")
    kind, result = body["data"]["resultType"], body["data"]["result"]
    if kind == "scalar":
        return float(result[1])
    if kind != "vector":
        raise Failure(f"the query gives a {kind}, and not one number")
    if len(result) != 1:
        many = f"the query gives {len(result)} series: put it in sum()"
        raise Failure(many if result else "the query matches no series")
    return float(result[0]["value"][1])

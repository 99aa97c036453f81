"""Stoker::Lookup."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, ClassVar

from stoker.plugin import (
    Attribute,
    Context,
    Failure,
    Observed,
    Problem,
    Ready,
    ResourceType,
    Retry,
    Schema,
    prop,
)
from stoker.providers.etcd.cluster import Cluster, bad_endpoints, connect
from stoker.providers.outside.connections import connection_property, url_fault
from stoker.providers.outside.web_source import get, source_of

_LARGEST_VALUE = 2**20
_MISSING: Any = object()


class EtcdKey(Cluster):
    key: str = prop("The key to read.")


class Lookup(ResourceType):
    """A value from a web service or from etcd, which keeps itself current."""

    class Properties(Schema):
        url: str | None = prop("What to GET. An answer of a JSON type is parsed.")
        headers: dict[str, Any] | None = prop("Headers to send.", secret=True)
        ca: str | None = prop("The certificate to trust for url, as PEM.")
        etcd: EtcdKey | None = prop("A key to read, in place of url.")
        connection: str | None = connection_property()
        default: Any = prop("The value until there is one to read.")
        hidden: bool = prop("Whether the value is a secret.", default=False)

    attributes: ClassVar = {"value": Attribute("The last value that could be read.")}
    expendable = connects = True
    call_timeout = 60

    def check(self, props: Properties) -> Iterator[Problem]:
        etcd = props.etcd
        own = [name for name in ("url", "headers", "ca") if props.has(name)]
        if etcd and own:
            yield Problem(own[0], f'"{own[0]}" cannot be given with "etcd"')
        own += [f"etcd.{name}" for name in ("endpoints", "tls", "auth") if etcd and etcd.has(name)]
        if props.has("connection") and own:
            yield Problem(own[0], f'"{own[0]}" cannot be given with "connection"')
        if not (props.has("connection") or {"url", "etcd.endpoints"} & {*own}):
            yield Problem("", 'give "url", "etcd" with its endpoints, or "connection"')
        if props.url and (fault := url_fault(props.url)):
            yield Problem("url", fault)
        yield from bad_endpoints(etcd, "etcd.") if etcd else ()

    def create(self, ctx: Context, props: Properties) -> Ready:
        ctx.id = ctx.token
        try:
            value = _read(ctx, props)
        except Retry as error:
            if props.default is None:
                raise
            ctx.stoker.note(f"it has its default for now, since {error}")
            value = _MISSING
        if value is _MISSING and props.default is None:
            raise Failure("there is no such value, and no default")
        return Ready({"value": props.default if value is _MISSING else value}, _secrets(props))

    def find(self, ctx: Context, props: Properties) -> None:
        return None

    def observe(self, ctx: Context, props: Properties) -> Observed:
        value = _read(ctx, props)
        if value is _MISSING and props.default is None:
            raise Failure("the value is no longer there, so the last one stands")
        value = props.default if value is _MISSING else value
        return Observed({"value": value}, secrets=_secrets(props))

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready:
        """A source that is down does not take the value back to the default."""
        seen = self.observe(ctx, props)
        return Ready(seen.attributes, seen.secrets)

    def delete(self, ctx: Context, props: Properties) -> Ready:
        return Ready()


def _secrets(props: Lookup.Properties) -> list[list[str]]:
    return [["value"]] if props.hidden else []


def _read(ctx: Context, props: Lookup.Properties) -> Any:
    from stoker.providers.outside import http

    if props.etcd:
        with connect(ctx, props.etcd, props.connection) as etcd:
            found = etcd.value_of(props.etcd.key)
        return _MISSING if found is None else _text(found)
    source = source_of(ctx, props, props.connection)
    answer = get(ctx, source, "the service", source.values.url)
    if answer.status_code == 404:
        return _MISSING
    if answer.status_code != 200:
        raise http.refusal("the service", answer.status_code)
    text = _text(answer.content)
    if not answer.headers.get("Content-Type", "").partition(";")[0].strip().endswith("json"):
        return text.removesuffix("\n")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Failure("the service's answer is not the JSON that it claims to be") from None


def _text(content: bytes) -> str:
    if len(content) > _LARGEST_VALUE:
        raise Failure(f"the value is over {_LARGEST_VALUE // 2**20} MiB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeError:
        raise Failure("the value is not UTF-8 text") from None

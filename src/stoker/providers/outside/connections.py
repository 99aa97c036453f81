"""An address and its credentials: the template's own, or a connection of the operator's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

from stoker.plugin import Context, Failure, Problem, Schema, prop

S = TypeVar("S", bound=Schema)


def connection_property(*, replaces: bool = False) -> Any:
    description = "One of the operator's connections, in place of an address and credentials."
    return prop(description, replaces=replaces)


@dataclass(frozen=True)
class Settings(Generic[S]):
    values: S
    by_operator: bool


def settings(
    ctx: Context, schema: type[S], name: str | None, own: Mapping[str, Any]
) -> Settings[S]:
    try:
        return Settings(schema.of(**(ctx.stoker.connection(name) if name else own)), bool(name))
    except ValueError as error:  # its text could show a part of the operator's settings
        raise Failure(
            f'the connection "{name}" does not fit this type' if name else str(error)
        ) from None


def url_fault(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    return (
        None
        if usable and url.isprintable() and " " not in url
        else "it is not an http or https URL"
    )


def one_way(props: Schema, needed: str, *others: str) -> Iterator[Problem]:
    """A template must not add to a connection, or it could send its credentials elsewhere."""
    if props.has("connection"):
        for name in filter(props.has, (needed, *others)):
            yield Problem(name, f'"{name}" cannot be given with "connection"', "keep one of them")
    elif not props.has(needed):
        yield Problem("", f'give "{needed}" or "connection"')

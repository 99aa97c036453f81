"""Rules about which properties may be given together."""

from __future__ import annotations

from collections.abc import Iterator

from stoker.plugin import Problem, Schema


def at_most_one(props: Schema, *names: str, inside: str = "") -> Iterator[Problem]:
    given = [name for name in names if props.has(name)]
    if len(given) > 1:
        message = f"Cannot define the following properties at the same time: {', '.join(given)}."
        yield Problem(inside + given[-1], message, "keep one of them")


def at_least_one(props: Schema, *names: str, inside: str = "") -> Iterator[Problem]:
    if not any(map(props.has, names)):
        message = f"At least one of the following properties must be specified: {', '.join(names)}."
        yield Problem(inside.removesuffix("."), message)


def exactly_one(props: Schema, *names: str, inside: str = "") -> Iterator[Problem]:
    yield from at_most_one(props, *names, inside=inside)
    yield from at_least_one(props, *names, inside=inside)

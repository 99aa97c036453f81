"""Calling a handler of Stoker's own API by its signature, which also describes it in OpenAPI.

    def scale(call: Call, body: Sent[ScaleRequest], *, wait: bool = False) -> Accepted:
        '''Resize a group.'''

`body` is the request's body, and each keyword-only parameter is one of the query's. The result
is sent with its model's `http_status`, or else 200. The docstring's first line is the summary.
"""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from starlette.responses import Response

from stoker.api.calls import Body, Call
from stoker.api.routing import reply

T = TypeVar("T")


@dataclass(frozen=True)
class Sent(Generic[T]):
    """A body that is read when the handler asks, so that a 401 or a 404 comes before a 400."""

    call: Call
    model: Any

    def read(self) -> T:
        """Raises BadRequest. Anything but a model is the JSON as it came, or None."""
        call, model = self.call, self.model
        return typing.cast(T, call.body().read(model) if is_model(model) else call.json())


def is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


class Signature(NamedTuple):
    query: dict[str, Any]
    body: Any
    """None if the handler takes no body."""
    answer: Any


class Operation:
    def __init__(
        self, name: str, handler: Callable[..., Any], *, answer: Any = None, own_token: bool = False
    ) -> None:
        """`name` is its public operationId. `answer` is for a handler that builds its Response.

        `own_token` means that the handler checks the token of one resource.
        """
        self.name, self.handler, self.own_token, self._answer = name, handler, own_token, answer
        functools.update_wrapper(self, handler)

    @functools.cached_property
    def signature(self) -> Signature:
        hints = typing.get_type_hints(self.handler, include_extras=True)
        query = inspect.getfullargspec(self.handler).kwonlyargs
        body = typing.get_args(hints["body"])[0] if "body" in hints else None
        return Signature({n: hints[n] for n in query}, body, self._answer or hints["return"])

    def __call__(self, call: Call) -> Response:
        query, body, _ = self.signature
        sent = Body(call.query)
        given = {name: sent.field(name, kind) for name, kind in query.items() if name in sent.data}
        if body is not None:
            given["body"] = Sent(call, body)
        answer = self.handler(call, **given)
        if isinstance(answer, Response):
            return answer
        return reply(answer, getattr(answer, "http_status", 200))

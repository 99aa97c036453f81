"""Stoker::StackOutputs. The engine knows it, since one stack's pass must tell another's."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple, Protocol, cast

from stoker.hot.constraints import Length
from stoker.hot.values import paths_to_secrets, reveal
from stoker.plugin.context import Context
from stoker.plugin.outcomes import Failure, NotReady, Observed, Ready
from stoker.plugin.resource import Attribute, ResourceType
from stoker.plugin.schema import Schema, prop

NAME, OUTPUTS = "Stoker::StackOutputs", "outputs"


class Reading(NamedTuple):
    outputs: dict[str, Any] | None = None
    """With their secret marks. None if there are none to believe now."""
    fault: str = ""
    """Why it cannot be read, or an output that is in use cannot."""
    hint: str | None = None


class _Reads(Protocol):
    def read_stack(self, name: str) -> Reading: ...

    def stop_reading(self) -> None: ...


class StackOutputs(ResourceType):
    """The outputs of another stack of the project, which keep themselves current.

    While it exists, that stack cannot be deleted, and cannot drop an output that is read here.
    """

    class Properties(Schema):
        stack: str = prop("The stack's name or id.", constraints=[Length(1, 255)])

    attributes: ClassVar = {OUTPUTS: Attribute("Its outputs, by name.", "map")}
    expendable = True

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        ctx.id = ctx.token
        outputs, fault, hint = cast(_Reads, ctx.stoker).read_stack(props.stack)
        if fault:
            raise Failure(": ".join(filter(None, [fault, hint])))
        if outputs is None:
            return NotReady(0.5, f"waiting for the operation on the stack {props.stack} to end")
        return Ready({OUTPUTS: reveal(outputs)}, paths_to_secrets({OUTPUTS: outputs}))

    def find(self, ctx: Context, props: Properties) -> str:
        return ctx.token

    def observe(self, ctx: Context, props: Properties) -> Observed:
        outputs, fault, _ = cast(_Reads, ctx.stoker).read_stack(props.stack or "")
        found = {} if outputs is None else {OUTPUTS: outputs}
        lack = f"{fault}, so what was last read stands" if fault else None
        return Observed(reveal(found), secrets=paths_to_secrets(found), degraded=lack)

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready | NotReady:
        return self.create(ctx, props)

    def adopt(self, ctx: Context, props: Properties) -> Ready | NotReady:
        return self.create(ctx, props)

    def delete(self, ctx: Context, props: Properties) -> Ready:
        cast(_Reads, ctx.stoker).stop_reading()
        return Ready()

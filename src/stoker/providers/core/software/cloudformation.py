"""CloudFormation's wait conditions, whose handle is a URL."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    Attribute,
    Context,
    Failure,
    NotReady,
    Range,
    Ready,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.core.software import wait_condition

_KEYS = {"Status": "status", "Reason": "reason", "Data": "data", "UniqueId": "id"}


class WaitConditionHandle(ResourceType):
    """A URL that collects signals, each with a Status, a Reason, Data and a UniqueId."""

    attributes: ClassVar[Mapping[str, Attribute]] = {
        "url": Attribute("The URL, which is also its reference.", "string", secret=True)
    }
    reference = "url"
    virtual = expendable = True

    def create(self, ctx: Context, props: Schema) -> Ready:
        ctx.id = ctx.token
        return Ready({"url": wait_condition.signed_url(ctx)})

    def adopt(self, ctx: Context, props: Schema) -> Ready:
        return self.create(ctx, props)

    def signal(self, ctx: Context, props: Schema, details: Any) -> str:
        if not isinstance(details, dict) or details.keys() != _KEYS.keys():
            raise Failure(f"Metadata format invalid: a signal has the keys {', '.join(_KEYS)}")
        return wait_condition.record(ctx, {_KEYS[key]: value for key, value in details.items()})


class UpdateWaitConditionHandle(WaitConditionHandle):
    """A handle that each update of the stack replaces, so that it waits for new signals."""

    def replaced_by_every_update(self, props: Schema) -> bool:
        return True


class WaitCondition(ResourceType):
    """Is complete when its handle has had enough signals."""

    class Properties(Schema):
        handle: str = prop("The handle's URL.", name="Handle", replaces=True)
        timeout: int = prop(
            "Seconds to wait.", name="Timeout", constraints=[Range(1, 43200)], replaces=True
        )
        count: int = prop("How many signals.", name="Count", default=1, constraints=[Range(1)])

    attributes: ClassVar = {"Data": Attribute("JSON with each signal's data, by its id.", "string")}
    virtual = expendable = True

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        ctx.id = ctx.physical_name
        answer = wait_condition.await_signals(ctx, props.handle, props.count, props.timeout)
        return Ready({"Data": answer.attributes["data"]}) if isinstance(answer, Ready) else answer

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready | NotReady:
        return self.create(ctx, props)

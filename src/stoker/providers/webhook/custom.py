"""Custom::NAME and AWS::CloudFormation::CustomResource."""

from __future__ import annotations

import re
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from stoker.plugin import (
    AnswerTooLarge,
    Context,
    Failure,
    Gone,
    NotReady,
    Observed,
    Problem,
    Range,
    Ready,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.outside.connections import connection_property, one_way, settings, url_fault

if TYPE_CHECKING:
    from stoker.providers.webhook.outbox import Sending

_LONGEST_ID = 1024
_LONGEST_READ = 20
_RESEND_AFTER = 10.0
"""After a restart, a younger request is left to be answered, so that it is not worked on twice."""
_TYPE = re.compile(r"Custom::[A-Za-z0-9_@-]{1,52}|AWS::CloudFormation::CustomResource")


class Endpoint(Schema):
    url: str = prop("Where to POST.")
    headers: dict[str, Any] = prop("Headers to send.", default={})
    ca: str | None = prop("The certificate to trust, as PEM.")


class CustomResource(ResourceType):
    """A resource that a web service manages. All other properties are passed on to it, and the
    Data of its answer are the attributes."""

    class Properties(Schema):
        token: str | None = prop("The service's URL.", name="ServiceToken", replaces=True)
        timeout: int = prop(
            "Seconds in which it must answer.",
            name="ServiceTimeout",
            default=3600,
            constraints=[Range(1, 3600)],
        )
        reads: bool = prop(
            "Whether it also takes the request Read.", name="ServiceRead", default=False
        )
        connection: str | None = connection_property(replaces=True)
        others: dict[str, Any] = prop(
            "The other properties.", name="ResourceProperties", default={}, status="hidden"
        )

    other_properties = "ResourceProperties"
    any_attribute = update_may_replace = uninterruptible = connects = True

    def check(self, props: Properties) -> Iterator[Problem]:
        yield from one_way(props, "ServiceToken")
        if props.token and (fault := url_fault(props.token)):
            yield Problem("ServiceToken", fault, "Stoker calls web services, and not SNS or Lambda")

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        """Set the id before sending, so that a create that fails is followed by a delete."""
        if not _TYPE.fullmatch(ctx.type):
            raise Failure("a custom type's name has at most 60 letters, digits, _, @ and -")
        settings(ctx, Endpoint, props.connection, {"url": props.token})  # or none can be sent
        ctx.id = ctx.id or ctx.physical_name
        answer = _ask(ctx, props, "Create")
        return answer if isinstance(answer, NotReady) else _done(ctx, answer)

    def find(self, ctx: Context, props: Properties) -> None:
        return None  # its id is stored before any request is sent

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready | NotReady:
        if props.others == old.others and not ctx.data.get("unsettled"):
            return Ready()
        ctx.data["unsettled"] = True
        answer = _ask(ctx, props, "Update", OldResourceProperties=_properties(old))
        return answer if isinstance(answer, NotReady) else _done(ctx, answer)

    def delete(self, ctx: Context, props: Properties) -> Ready | NotReady:
        if key := ctx.data.get("creating"):  # it was given up, and may have been answered since
            ctx.id = _id_in(ctx.stoker.mailbox(key).close() or {}) or ctx.id
        if not ctx.data.get("unsent"):
            if isinstance(answer := _ask(ctx, props, "Delete"), NotReady):
                return answer
            _check_status(answer)
        return Ready()

    def observe(self, ctx: Context, props: Properties) -> Observed | Gone:
        if not props.reads:
            return Observed()
        answer = _read(ctx, props)
        _check_status(answer)
        if answer.get("Exists") in (False, "false"):
            return Gone()
        real = answer.get("ResourceProperties")
        real = real if type(real) is dict else {}
        seen = {
            name: desired if _as_text(real.get(name, desired)) == _as_text(desired) else real[name]
            for name, desired in props.others.items()
        }
        data = _data(answer)
        hidden = answer.get("NoEcho") in (True, "true") or ctx.data.get("hidden")
        return Observed(
            data, {"ResourceProperties": seen}, secrets=[[key] for key in data if hidden]
        )

    def adopt(self, ctx: Context, props: Properties) -> Ready:
        if props.connection and ctx.stoker.serves_strangers:
            ctx.id = None
            raise Failure("what an operator's connection manages cannot be adopted")
        data, hidden = ctx.data.get("Data") or {}, ctx.data.get("hidden")
        return Ready(data, [[key] for key in data if hidden])


def _ask(
    ctx: Context, props: CustomResource.Properties, kind: str, **more: Any
) -> Mapping[str, Any] | NotReady:
    """The request's id is stored before it is sent, so that it is the same after a crash."""
    from stoker.providers.webhook import outbox

    if "request" not in ctx.progress:
        ctx.progress |= {
            "request": str(uuid.uuid4()),
            "since": ctx.elapsed,
            "process": outbox.PROCESS,
        }
        if kind == "Create":
            ctx.data["creating"] = ctx.progress["request"]
        return NotReady(0)
    key, left = ctx.progress["request"], props.timeout - ctx.elapsed + ctx.progress["since"]
    box = ctx.stoker.mailbox(key)
    if left <= 0:
        box.close()
    try:
        if (answer := box.read()) is None:
            if left <= 0:
                problem = ctx.progress.get("trouble")
                why = f": {problem}" if problem else ""
                raise Failure(f"its service did not answer {kind} within {props.timeout} s{why}")
            restarted = ctx.progress["process"] != outbox.PROCESS
            pause = min(_RESEND_AFTER, props.timeout / 2) - (ctx.elapsed - ctx.progress["since"])
            if restarted and pause > 0:
                return NotReady(pause, f"waiting for its service to answer {kind}")
            if ctx.cancelled and not restarted and outbox.is_idle(key):
                raise Failure(f"{kind} was called off before its service had taken it")
            sending = _send(ctx, props, kind, key, left, more)
            ctx.progress["trouble"] = "" if outbox.accepted(sending) else sending.problem
            poll = left if outbox.accepted(sending) else min(left, 0.1 + ctx.elapsed / 10, 2)
            return NotReady(
                poll, ctx.progress["trouble"] or f"waiting for its service to answer {kind}"
            )
    except AnswerTooLarge as error:
        ctx.data.pop("creating", None)
        if kind == "Delete":  # nothing else of that answer is used
            return _answer_to({"Reason": str(error), **error.fields}, key)
        if not _take_id(ctx, _answer_to(error.fields, key)):
            why = "its PhysicalResourceId could not be read, so see to what the service has made"
            raise Failure(f"{error}; {why}") from None
        raise
    except Failure:
        box.close()
        if (
            kind == "Create"
            and ctx.progress["process"] == outbox.PROCESS
            and outbox.never_reached(key)
        ):
            ctx.data["unsent"] = True
        raise
    ctx.data.pop("creating", None)
    return _answer_to(answer, key)


def _read(ctx: Context, props: CustomResource.Properties) -> Mapping[str, Any]:
    key, seconds, began = str(uuid.uuid4()), min(props.timeout, _LONGEST_READ), time.monotonic()
    box = ctx.stoker.mailbox(key)
    try:
        while (waited := time.monotonic() - began) < seconds:
            if problem := _send(ctx, props, "Read", key, seconds, {}).problem:
                raise Failure(problem)
            time.sleep(min(0.5, 0.01 + waited / 4))
            if (answer := box.read()) is not None:
                return _answer_to(answer, key)
    finally:
        box.discard()
    raise Failure(f"its service did not answer Read within {seconds} s")


def _send(
    ctx: Context,
    props: CustomResource.Properties,
    kind: str,
    key: str,
    seconds: float,
    more: Mapping[str, Any],
) -> Sending:
    from stoker.providers.webhook import outbox

    given = settings(ctx, Endpoint, props.connection, {"url": props.token})
    headers = {name: str(value) for name, value in given.values.headers.items()}
    service = outbox.Service(given.values.url, headers, given.values.ca, given.by_operator)
    (box := ctx.stoker.mailbox(key)).open(seconds)
    request = {
        "RequestType": kind,
        "RequestId": key,
        "ResponseURL": box.url,
        "StackId": f"arn:openstack:heat::{ctx.project}:stacks/{ctx.stack_name}/{ctx.stack_id}",
        "ResourceType": ctx.type,
        "LogicalResourceId": ctx.name,
        "ServiceToken": props.token or props.connection,
        **({} if kind == "Create" else {"PhysicalResourceId": ctx.id}),
        "ResourceProperties": _properties(props),
        **more,
    }
    return outbox.push(ctx, service, request, seconds)


def _properties(props: CustomResource.Properties) -> Any:
    return _as_text({"ServiceToken": props.token or props.connection, **props.others})


def _as_text(value: Any) -> Any:
    """CloudFormation sends each number and boolean as text, and handlers expect that."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_text(item) for item in value if item is not None]
    return str(value).lower() if isinstance(value, bool) else str(value)


def _answer_to(answer: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    if answer.get("RequestId", key) != key:
        raise Failure("its service's answer has the RequestId of another request")
    return answer


def _check_status(answer: Mapping[str, Any]) -> None:
    if answer.get("Status") == "FAILED":
        raise Failure(str(answer.get("Reason") or "its service has failed, and gave no reason"))
    if answer.get("Status") != "SUCCESS":
        raise Failure("its service's answer has no Status of SUCCESS or FAILED")


def _id_in(answer: Mapping[str, Any]) -> str | None:
    given = answer.get("PhysicalResourceId")
    return given if type(given) is str and 0 < len(given.encode()) <= _LONGEST_ID else None


def _data(answer: Mapping[str, Any]) -> dict[str, Any]:
    if type(answer.get("Data") or {}) is not dict:
        raise Failure("the Data in its service's answer is not a map")
    return dict(answer.get("Data") or {})


def _take_id(ctx: Context, answer: Mapping[str, Any]) -> bool:
    """Record what was made, even if the answer is otherwise of no use. False if it names nothing.

    An update that has failed keeps its id, whatever the answer has.
    """
    if "unsettled" not in ctx.data or answer.get("Status") == "SUCCESS":
        ctx.id = _id_in(answer) or ctx.id
    return _id_in(answer) is not None


def _done(ctx: Context, answer: Mapping[str, Any]) -> Ready:
    named = _take_id(ctx, answer)
    _check_status(answer)
    if not named:
        raise Failure(f"its service's answer has no PhysicalResourceId of 1 to {_LONGEST_ID} bytes")
    data, hidden = _data(answer), answer.get("NoEcho") in (True, "true")
    attributes = dict.fromkeys(ctx.data.get("Data", ())) | data
    ctx.data = {"Data": data, "hidden": hidden}
    return Ready(attributes, [[key] for key in data if hidden])

"""Waiting until servers say that they are ready."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Context,
    Failure,
    NotReady,
    Problem,
    Range,
    Ready,
    ResourceType,
    Schema,
    prop,
)

_TRANSPORTS = [
    *("CFN_SIGNAL", "TEMP_URL_SIGNAL", "HEAT_SIGNAL"),
    *("NO_SIGNAL", "ZAQAR_SIGNAL", "TOKEN_SIGNAL"),
]
_BY_URL = ("CFN_SIGNAL", "TEMP_URL_SIGNAL")
_LOG_LINES, _MOST_LOGS = 15, 3
_FAILED = re.compile(r"stoker: .* failed with status|Failed to run module")
_FINISHED = re.compile(r"stoker: boot finished|Cloud-init v\. \S+ finished at")
_MOST_SIGNALS = 10_000


def signed_url(ctx: Context) -> str:
    """A URL that signals the resource with no header needed."""
    return f"{ctx.stoker.signal_url}?token={ctx.stoker.signal_token}"


class WaitConditionHandle(ResourceType):
    """Collects the signals that a wait condition waits for."""

    class Properties(Schema):
        signal_transport: str = prop(
            "How signals arrive. TOKEN_SIGNAL gives curl_cli; CFN_SIGNAL and TEMP_URL_SIGNAL give "
            "a URL in the attribute signal; the others leave only the API.",
            default="TOKEN_SIGNAL",
            constraints=[AllowedValues(_TRANSPORTS)],
            replaces=True,
        )

    attributes: ClassVar[Mapping[str, Attribute]] = {
        "curl_cli": Attribute("A command that sends a signal.", "string", secret=True),
        "endpoint": Attribute("Where to POST a signal.", "string"),
        "token": Attribute("The X-Auth-Token to send with it.", "string", secret=True),
        "signal": Attribute("JSON that says how to signal, by transport.", "string", secret=True),
    }
    virtual = expendable = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.signal_transport in ("HEAT_SIGNAL", "ZAQAR_SIGNAL"):
            message = f"{props.signal_transport} gives servers no credentials here"
            yield Problem("signal_transport", message, "use TOKEN_SIGNAL", warning=True)

    def create(self, ctx: Context, props: Properties) -> Ready:
        ctx.id = ctx.token
        if props.signal_transport != "TOKEN_SIGNAL":
            by_url = props.signal_transport in _BY_URL
            return Ready({"signal": json.dumps({"alarm_url": signed_url(ctx)} if by_url else {})})
        url, token = ctx.stoker.signal_url, ctx.stoker.signal_token
        headers = (
            f"X-Auth-Token: {token}",
            "Content-Type: application/json",
            "Accept: application/json",
        )
        options = " ".join(f"-H '{header}'" for header in headers)
        command = f"curl -i -X POST {options} {shlex.quote(url)}"
        return Ready({"curl_cli": command, "endpoint": url, "token": token, "signal": "{}"})

    def adopt(self, ctx: Context, props: Properties) -> Ready:
        adopted, ctx.data = ctx.id, {}
        answer, ctx.id = self.create(ctx, props), adopted
        return answer

    def signal(self, ctx: Context, props: Any, details: Any) -> str:
        return record(ctx, details)


def record(ctx: Context, details: Any) -> str:
    number = len(ctx.metadata) + 1
    signal = {"status": "SUCCESS", "reason": f"Signal {number} received", "data": None}
    if details is not None and not isinstance(details, dict):
        raise Failure("Metadata format invalid: a signal is a JSON map")
    signal |= details or {}
    key = str(signal.pop("id", number))
    if len(signal) > 3 or signal["status"] not in ("SUCCESS", "FAILURE"):
        raise Failure(
            "Metadata format invalid: a signal may have only reason, data, id, "
            "and a status of SUCCESS or FAILURE"
        )
    if number > _MOST_SIGNALS:
        raise Failure(f"this handle already holds {_MOST_SIGNALS:,} signals")
    ctx.metadata[key] = signal
    return f"status:{signal['status']} reason:{signal['reason']}"


class WaitCondition(ResourceType):
    """Is complete when its handle has had enough signals."""

    class Properties(Schema):
        handle: str = prop("The handle that collects the signals.", replaces=True)
        timeout: float = prop("Seconds to wait.", constraints=[Range(1, 43200)], replaces=True)
        count: int = prop("How many signals to wait for.", default=1, constraints=[Range(1)])

    attributes: ClassVar[Mapping[str, Attribute]] = {
        "data": Attribute("JSON with each signal's data, by its id.", "string")
    }
    virtual = expendable = True

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        ctx.id = ctx.physical_name
        return await_signals(ctx, props.handle, props.count, props.timeout)

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready | NotReady:
        return await_signals(ctx, props.handle, props.count, props.timeout)


def await_signals(ctx: Context, handle: str, count: int, timeout: float) -> Ready | NotReady:
    metadata = ctx.stoker.metadata_of(handle)
    if metadata is None:
        raise Failure("handle is not a wait condition handle of this stack: use get_resource")
    signals = {k: v for k, v in metadata.items() if isinstance(v, dict) and "status" in v}
    if failures := [str(s.get("reason")) for s in signals.values() if s["status"] != "SUCCESS"]:
        raise Failure(f"WaitConditionFailure: {';'.join(failures)}{_boot_logs(ctx, handle)}")
    if len(signals) >= count:
        return Ready({"data": json.dumps({key: s.get("data") for key, s in signals.items()})})
    received = f"{len(signals)} of {count} received"
    if ctx.elapsed < timeout:
        return NotReady(timeout - ctx.elapsed, f"waiting for signals: {received}")
    raise Failure(f"WaitConditionTimeout: {received} in {timeout:g} s{_boot_logs(ctx, handle)}")


def _boot_logs(ctx: Context, handle: str) -> str:
    """Those of servers whose boot has failed, or else has not ended, or else of any."""
    logs, endings = ctx.stoker.logs_near(handle), []
    failed = [name for name, log in logs.items() if _FAILED.search(log)]
    booting = [name for name, log in logs.items() if not _FINISHED.search(log)]
    for name in (list(dict.fromkeys(failed + booting)) or list(logs))[:_MOST_LOGS]:
        log = logs[name]
        lines = [f"  {line[:200]}" for line in log.strip().splitlines()[-_LOG_LINES:]]
        endings.append(f"\nThe log of {name} ends:\n" + "\n".join(lines or ["  (it is empty)"]))
    return "".join(endings)

"""OS::Heat::SwiftSignalHandle and OS::Heat::SwiftSignal.

A handle is an object in a container that keeps its versions in itself, so every PUT is kept.
"""

from __future__ import annotations

import hmac
import json
import secrets
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from stoker.plugin import Context, Failure, Gone, Observed, Ready
from stoker.providers.openstack import kinds, marks, swift
from stoker.providers.openstack.refusals import Busy
from stoker.providers.openstack.site import Site, action, commit
from stoker.providers.schemas import swift as schema

_EXPIRES = 2**31 - 1
_OBJECT = "signal"
_NO_SIGNAL = b"in progress"
"""What Heat puts in a new handle."""
_LONGEST_SIGNAL = 1 << 20


def _container_and_object(site: Site, url: str) -> tuple[str, str]:
    account = urlsplit(site.session.endpoint(kinds.CONTAINER.service)).path.rpartition("/")[2]
    _, found, rest = urlsplit(url).path.partition(f"/{account}/")
    container, _, name = unquote(rest).partition("/")
    if not (found and container and name):
        raise Failure("handle is not the URL of an OS::Heat::SwiftSignalHandle of this project")
    return container, name


def _versions(site: Site, container: str, name: str) -> list[dict[str, Any]]:
    """Oldest first."""
    older = swift.objects(site, container, prefix=f"{len(name.encode()):03x}{name}/")
    return older + [e for e in swift.objects(site, container, prefix=name) if e["name"] == name]


def _attributes(url: str) -> dict[str, str]:
    return {"token": "", "endpoint": url, "curl_cli": f"curl -i -X PUT '{url}'"}


class _Untracked:
    """Its id is stored before anything is written, so there is nothing to find."""

    def find(self, ctx: Context, props: Any) -> str | None:
        return None

    def may_have_made(self, ctx: Context) -> bool:
        return False

    def update(self, ctx: Context, props: Any, old: Any) -> Ready:
        return Ready()


class SwiftSignalHandle(_Untracked, schema.SwiftSignalHandle):
    """A temporary URL in Swift, to which servers PUT signals. `get_resource` gives it."""

    @action
    def create(self, site: Site, props: Any) -> Ready:
        """Its container has a key of its own, so the account's keys are left alone."""
        ctx = site.ctx
        if not site.id:
            ctx.id, ctx.data["key"] = marks.own_name(ctx, 255), secrets.token_hex(32)
            raise commit()
        key, root = ctx.data["key"], site.session.endpoint(kinds.CONTAINER.service)
        headers = {"X-Versions-Location": quote(site.id), "X-Container-Meta-Temp-URL-Key": key}
        swift.send(site, "PUT", headers, site.id)
        url = root + kinds.CONTAINER.at(site.id, _OBJECT)
        path = unquote(urlsplit(url).path)
        signed = f"PUT\n{_EXPIRES}\n{path[max(path.find('/v1/'), 0) :]}"
        signature = hmac.new(key.encode(), signed.encode(), "sha256").hexdigest()
        ctx.data["endpoint"] = f"{url}?temp_url_sig={signature}&temp_url_expires={_EXPIRES}"
        return Ready(_attributes(ctx.data["endpoint"]))

    def observe(self, ctx: Context, props: Any) -> Observed | Gone:
        site = Site(ctx, observing=True)
        container = ctx.data.get("place", [site.id])[0]
        return Observed() if swift.head(site, container) else Gone()

    @action
    def delete(self, site: Site, props: Any) -> Ready:
        """The handles of a stack that Heat made share one container, which the last one takes."""
        container, name = site.ctx.data.get("place", (site.id, _OBJECT))
        if versions := _versions(site, container, name):
            for each in versions:
                swift.on_object(site, "DELETE", container, each["name"])
            raise Busy("deleting its signals", 0.1)
        if not swift.objects(site, container, limit=1):
            swift.remove(site, container)
        return Ready()

    @action
    def adopt(self, site: Site, props: Any) -> Ready:
        if not (url := site.ctx.data.get("endpoint")):
            raise Failure("a handle cannot be taken over without its endpoint")
        site.ctx.data = {
            "project": site.project,
            "endpoint": url,
            "place": [*_container_and_object(site, url)],
        }
        return Ready(_attributes(url))


class SwiftSignal(_Untracked, schema.SwiftSignal):
    """Waits until its handle has had enough signals of success, and fails at one of failure."""

    @action
    def create(self, site: Site, props: schema.SwiftSignal.Properties) -> Ready:
        site.ctx.id = site.ctx.token
        signals = self._signals(site, props.handle)
        for signal in signals.values():
            if signal["status"] not in ("SUCCESS", "FAILURE"):
                raise Failure(f"Unknown status: {signal['status']}")
        if failed := [str(s["reason"]) for s in signals.values() if s["status"] == "FAILURE"]:
            raise Failure(";".join(failed))
        if len(signals) >= props.count:
            return self._ready(signals)
        received = f"{len(signals)} of {props.count} received"
        if site.ctx.elapsed > props.timeout:
            reasons = ";".join(str(signal["reason"]) for signal in signals.values())
            raise Failure(f"{received} - {reasons}" if reasons else received)
        raise Busy(received, 2)

    def observe(self, ctx: Context, props: Any) -> Observed | Gone:
        return Observed()

    def delete(self, ctx: Context, props: Any) -> Ready:
        return Ready()

    @action
    def adopt(self, site: Site, props: schema.SwiftSignal.Properties) -> Ready:
        site.ctx.data = {"project": site.project}
        return self._ready(self._signals(site, props.handle))

    def _ready(self, signals: dict[str, Any]) -> Ready:
        return Ready({"data": json.dumps({k: s["data"] for k, s in signals.items()} or None)})

    def _signals(self, site: Site, url: str) -> dict[str, Any]:
        """By id. A later signal takes the place of one with the same id."""
        container, name = _container_and_object(site, url)
        versions = _versions(site, container, name)
        if any(each["bytes"] > _LONGEST_SIGNAL for each in versions):
            raise Failure("a signal is over the limit of 1 MiB")
        bodies = [swift.on_object(site, "GET", container, each["name"]) for each in versions]
        if _versions(site, container, name) != versions:
            raise Busy("signals are arriving", 0.5)
        found: dict[str, Any] = {}
        for number, body in enumerate((b for b in bodies if b not in (None, _NO_SIGNAL)), 1):
            try:
                signal = {
                    "id": number,
                    "status": "SUCCESS",
                    "data": None,
                    **json.loads(body or "{}"),
                }
            except (ValueError, TypeError, RecursionError):
                raise Failure("a signal is neither empty nor a JSON object") from None
            found.pop(key := str(signal["id"]), None)
            found[key] = {"reason": f"Signal {key} received", **signal}
        return found

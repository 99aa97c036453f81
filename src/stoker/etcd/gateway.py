"""Three calls of etcd's JSON gateway.

etcd3gw is not used, since it has no login and cannot read at a revision.
"""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import requests

T = TypeVar("T")
_TIMEOUT = (5.0, 10.0)
_PAGE = 1000
_DENIED, _OUT_OF_RANGE, _UNAUTHENTICATED = 7, 11, 16  # gRPC's codes


class EtcdError(Exception):
    """An error for the user. Its text has no part of a URL."""


class Down(EtcdError):
    """etcd is unavailable, and the same request may work later."""


class Denied(EtcdError):
    pass


class Compacted(EtcdError):
    pass


class Entry(NamedTuple):
    value: bytes
    created: int
    """The revision that made the key."""
    modified: int


class Gateway:
    def __init__(
        self, web: requests.Session, endpoints: Sequence[str], login: tuple[str, str] | None = None
    ) -> None:
        self._web, self._endpoints, self._login = web, list(endpoints), login
        self._token: str | None = None
        self.cluster: str | None = None
        """The id of the cluster that answered last."""

    def value_of(self, key: str) -> bytes | None:
        found = self._call("kv/range", {"key": _encoded(key)}, _page)[0]
        return found[key].value if key in found else None

    def under(self, prefix: str, revision: int = 0) -> tuple[dict[str, bytes], int]:
        """Return the keys with this prefix, and the one revision that they were read at."""
        entries, revision = self.entries(prefix, revision)
        return {key: entry.value for key, entry in entries.items()}, revision

    def entries(self, prefix: str, revision: int = 0) -> tuple[dict[str, Entry], int]:
        """`under`, with each key's revisions."""
        values: dict[str, Entry] = {}
        asked = {**_span(prefix), "limit": _PAGE}
        while True:
            page, now, more = self._call("kv/range", asked | {"revision": revision}, _page)
            values, revision = values | page, revision or now
            if not more or not page:
                return values, revision
            asked["key"] = _encoded(next(reversed(page)) + "\0")

    def write(self, changes: Mapping[str, bytes | None], prefix: str, seen: int) -> int | None:
        """All or nothing, and only if no key under the prefix is newer than `seen`.

        None removes a key. Returns the new revision, if it was done.
        """
        steps = [
            {"request_delete_range": {"key": _encoded(key)}}
            if value is None
            else {"request_put": {"key": _encoded(key), "value": base64.b64encode(value).decode()}}
            for key, value in changes.items()
        ]
        guard = {**_span(prefix), "target": "MOD", "result": "LESS", "mod_revision": seen + 1}
        return self._call("kv/txn", {"compare": [guard], "success": steps}, _outcome)

    def _call(self, path: str, body: Mapping[str, Any], read: Callable[[Any], T]) -> T:
        if self._login and self._token is None:
            login = {"name": self._login[0], "password": self._login[1]}
            self._token = self._post("auth/authenticate", login, lambda said: str(said["token"]))
        return self._post(path, body, read)

    def _post(self, path: str, body: Mapping[str, Any], read: Callable[[Any], T]) -> T:
        headers = {"Authorization": self._token} if self._token else {}
        problem: EtcdError = Down("etcd has no endpoints")
        for endpoint in list(self._endpoints):
            url = f"{endpoint.rstrip('/')}/v3/{path}"
            try:
                answer = self._web.post(
                    url, json=body, headers=headers, timeout=_TIMEOUT, allow_redirects=False
                )
            except requests.exceptions.SSLError:
                problem = EtcdError("the TLS connection to etcd fails: check the certificates")
            except requests.RequestException:
                problem = Down("etcd does not answer")
            else:
                try:
                    if answer.status_code == 200:
                        self.cluster = (said := answer.json())["header"].get("cluster_id")
                        return read(said)
                    problem = _refusal(answer.status_code, answer.json())
                except (ValueError, TypeError, KeyError, AttributeError):
                    kind = Down if answer.status_code >= 500 else EtcdError
                    problem = kind(f"the answer ({answer.status_code}) is not one of etcd's")
                if not isinstance(problem, Down):
                    raise problem
            self._endpoints.append(self._endpoints.pop(0))
        raise problem


def _refusal(status: int, said: Mapping[str, Any]) -> EtcdError:
    text = str(said["message"]).removeprefix("etcdserver: ")[:200]
    if said["code"] == _OUT_OF_RANGE and "compacted" in text:
        return Compacted("etcd has compacted the revision")
    if said["code"] in (_DENIED, _UNAUTHENTICATED) or "authentication" in text or "user" in text:
        return Denied(f"etcd refuses the credentials: {text}")
    return (Down if status >= 500 or status == 408 else EtcdError)(f"etcd answers: {text}")


def _page(said: Any) -> tuple[dict[str, Entry], int, bool]:
    values = {
        base64.b64decode(each["key"]).decode(errors="surrogateescape"): Entry(
            base64.b64decode(each.get("value", "")),
            int(each.get("create_revision", 0)),
            int(each.get("mod_revision", 0)),
        )
        for each in said.get("kvs", ())
    }
    return values, int(said["header"]["revision"]), bool(said.get("more"))


def _outcome(said: Any) -> int | None:
    revision = int(said["header"]["revision"])
    return revision if said.get("succeeded") else None


def _span(prefix: str) -> dict[str, Any]:
    """Each prefix here ends with "/"."""
    return {"key": _encoded(prefix), "range_end": _encoded(prefix[:-1] + chr(ord(prefix[-1]) + 1))}


def _encoded(key: str) -> str:
    return base64.b64encode(key.encode(errors="surrogateescape")).decode()

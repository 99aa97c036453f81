"""Reading one whole revision of a service's settings."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass, field

import requests

from stoker.etcd.gateway import Compacted, Denied, Down, EtcdError, Gateway

MARKS = ".stoker-publishing/"
Sections = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Access:
    endpoints: list[str]
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)


def sections(access: Access, prefix: str) -> Sections:
    """The keys PREFIX/SECTION/OPTION. It is an error if there are none."""
    prefix = prefix.rstrip("/") + "/"
    with requests.Session() as web:
        web.trust_env, web.verify = False, access.ca_file or True
        if access.cert_file:
            web.cert = (access.cert_file, access.key_file or access.cert_file)
        login = (access.username, access.password or "") if access.username else None
        try:
            values = whole(Gateway(web, access.endpoints, login), prefix)
        except OSError as error:
            raise EtcdError(str(error)) from None
    found: Sections = {}
    for key, value in values.items():
        section, _, option = key.removeprefix(prefix).partition("/")
        if not option:
            raise EtcdError(f"the key {key} is not {prefix}SECTION/OPTION")
        try:
            found.setdefault(section, {})[option] = value.decode()
        except UnicodeError:
            raise EtcdError(f"the value of {key} is not UTF-8 text") from None
    if not found:
        raise EtcdError(f"etcd has no key under {prefix}")
    return found


def whole(etcd: Gateway, prefix: str) -> dict[str, bytes]:
    """Read a consistent revision. The prefix may be a tree's own, or lie above or below it."""
    above = [prefix[: at + 1] + MARKS for at, each in enumerate(prefix[:-1]) if each == "/"]
    revision = 0
    try:
        while True:
            values, revision = etcd.under(prefix, revision)
            marks = [value for key, value in values.items() if f"/{MARKS}" in key]
            for place in above:
                with contextlib.suppress(Denied):
                    marks += etcd.under(place, revision)[0].values()
            if not marks:
                return values
            if not all(each.isdigit() and 0 < int(each) < revision for each in marks):
                raise EtcdError(f"a key in {MARKS} does not hold an earlier revision")
            revision = min(map(int, marks))
    except Compacted:
        raise Down("the tree is being published, and the last whole one is compacted") from None


def items_of(text: str) -> list[str] | None:
    """A list is published as JSON."""
    try:
        found = json.loads(text) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None
    return None if found is None else [e if type(e) is str else json.dumps(e) for e in found]

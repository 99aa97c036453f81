"""OS::Swift::Container."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import urlsplit

from stoker.plugin import Failure
from stoker.providers.openstack import kinds, marks, swift
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.rest import Rest, Values, values_of
from stoker.providers.openstack.site import Site
from stoker.providers.schemas import swift as schema

_MARK = "x-container-meta-stoker"
_ACLS = ("X-Container-Read", "X-Container-Write")
_OWN, _ACCOUNT = "X-Container-Meta", "X-Account-Meta"


def _header(prefix: str, key: str) -> str:
    """A web server drops a header whose name has an underscore, or gives it a dash."""
    return f"{prefix}-{key}".lower().replace("_", "-")


def _headers(values: Values, prefix: str) -> dict[str, str]:
    return {_header(prefix, key): str(text).strip() for key, text in values.get(prefix, {}).items()}


def _own_headers(values: Values) -> dict[str, str]:
    return _headers(values, _OWN) | {name: values[name].strip() for name in _ACLS if name in values}


def _entries(acl: str) -> set[str]:
    """Swift gives an ACL back in its own spelling."""
    short = (each.replace(" ", "").split(":") for each in acl.split(","))
    return {
        ":".join([".r" if first.startswith(".ref") else first, *rest]) for first, *rest in short
    }


def _read(headers: Mapping[str, str], prefix: str, desired: Values) -> Values:
    found = {key: headers.get(_header(prefix, key), "") for key in desired}
    return {k: v if found[k] == str(v).strip() else found[k] or None for k, v in desired.items()}


class Container(Rest, schema.Container):
    """A container of objects. Its id is its name."""

    kind, marked = kinds.CONTAINER, _MARK

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        return {"name": props.name} if props.name else {}

    def post(self, site: Site, props: Any, body: Values) -> Real:
        """Swift takes a create of a container that exists as a change to it."""
        name, mark = body["name"], marks.mark(site.ctx)
        if (found := swift.head(site, name)) and found.get(_MARK) != mark:
            raise Failure(f'the container "{name}" exists already, and is not this resource\'s')
        swift.send(site, "PUT", _own_headers(values_of(props)) | {_MARK: mark}, name)
        return {"name": name}

    def put(self, site: Site, props: Any, real: Real, changed: Collection[str], old: Any) -> None:
        blank = dict.fromkeys(_own_headers(values_of(old)), "")  # which removes a header
        if {_OWN, *_ACLS} & set(changed):
            swift.send(site, "POST", blank | _own_headers(values_of(props)), site.id)

    def finish(self, site: Site, props: Any, real: Real, old: Any) -> None:
        headers = _headers(values_of(props), _ACCOUNT)
        if headers and headers != _headers(values_of(old) if old else {}, _ACCOUNT):
            swift.send(site, "POST", headers)

    def fetch(self, site: Site, props: Any) -> Real | None:
        """One of the same name that another resource has made since is not ours."""
        if (found := swift.head(site, site.id)) is None:
            return None
        ours = site.ctx.data.setdefault("mark", found.get(_MARK))
        return found if found.get(_MARK) in (None, ours) else None

    def listed(self, site: Site, props: Any, kind: Kind) -> list[Real]:
        name = props.name or marks.own_name(site.ctx, self.longest_name)
        found = swift.head(site, name)
        return [found | {"name": name}] if found else []

    def properties(self, site: Site, props: Any, real: Real) -> Values:
        values = values_of(props)
        seen = {_OWN: _read(real, _OWN, values.get(_OWN, {}))}
        for name in values.keys() & _ACLS:
            acl = real.get(name.lower(), "")
            seen[name] = values[name] if _entries(acl) == _entries(values[name]) else acl
        if values.get(_ACCOUNT):
            account = site.shared("account", lambda: swift.head(site))
            seen[_ACCOUNT] = _read(account or {}, _ACCOUNT, values[_ACCOUNT])
        return seen

    def more_attributes(self, site: Site, real: Real) -> Values:
        root = site.session.endpoint(self.kind.service)
        shown = {name: text for name, text in real.items() if "temp-url-key" not in name}
        return {
            "DomainName": urlsplit(root).hostname,
            "WebsiteURL": root + self.kind.at(site.id),
            "RootURL": root,
            "ObjectCount": int(real["x-container-object-count"]),
            "BytesUsed": int(real["x-container-bytes-used"]),
            "HeadContainer": shown,
            "show": shown,
        }

    def erase(self, site: Site, props: Any) -> None:
        """One that has lost its mark may be someone else's, made since under the same name."""
        if (real := self.fetch(site, props)) is None:
            return
        if props.purge and real.get(_MARK) == site.ctx.data["mark"]:
            swift.purge(site, site.id)
        elif swift.objects(site, site.id, limit=1):
            unmarked = "it has lost Stoker's mark, so it may be another: empty it yourself"
            why = unmarked if props.purge else "PurgeOnDelete is false"
            raise Failure(f'the container "{site.id}" is not empty, and {why}')
        swift.remove(site, site.id)

"""The cloud, as one call of one resource sees it."""

from __future__ import annotations

import contextlib
import copy
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import requests

from stoker.plugin import Context, Failure, Gone, Leases, NotReady, Ready, Retry
from stoker.providers.openstack import naming
from stoker.providers.openstack.cloud import OpenStackCloud
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import BadCredentials, Busy, Missing, NoAnswer, Refusal
from stoker.providers.openstack.session import Version, unless_missing

_LONGEST_POLL = 5.0
Done = TypeVar("Done", bound=Ready | Gone)


class Site:
    def __init__(self, ctx: Context, *, observing: bool = False) -> None:
        """While `observing`, reads are answered from listings that all the resources share."""
        cloud = ctx.stoker.cloud
        if not isinstance(cloud, OpenStackCloud):
            raise Failure(f"{ctx.name} is a resource of OpenStack, and its stack is not")
        self.ctx, self.observing = ctx, observing
        self.writes = 0
        # Seen from another region or project, all that it has would seem to be gone.
        location, trust = ctx.stoker.location, ctx.stoker.credentials
        self.session = cloud.keystone.session(trust).in_region(location["region"])
        self._rights = self.session.rights
        if trust and observing:
            self._confirm(trust.get("trust"))
        self.project: str = location["project"]
        self.session.check_project(self.project)
        self.session.check_project(ctx.data.setdefault("project", self.project))

    @property
    def id(self) -> str:
        return self.ctx.id or ""

    def ask(self, kind: Kind, *steps: str) -> Any:
        """Send a GET for a path under one thing of this kind."""
        return self.shared(
            kind.at(*steps), lambda: self.session.request(kind.service, "GET", kind.at(*steps))
        )

    def send(
        self,
        method: str,
        kind: Kind,
        *steps: str,
        json: Any = None,
        version: Version | None = None,
        params: Mapping[str, str] | None = None,
    ) -> Any:
        with self._writing():
            return self.session.request(
                kind.service, method, kind.at(*steps), json=json, params=params, version=version
            )

    def exchange(self, method: str, kind: Kind, *steps: str, **options: Any) -> requests.Response:
        """A request with headers of its own, or one whose answer is not JSON."""
        with contextlib.nullcontext() if method in ("GET", "HEAD") else self._writing():
            return self.session.response(kind.service, method, kind.at(*steps), **options)

    def wants(self, attribute: str) -> bool:
        """Whether to fetch a costly attribute."""
        ctx = self.ctx
        return attribute in ctx.unfetched if self.observing else ctx.stoker.is_read(attribute)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        self.writes += 1
        wrote, self.ctx.progress["wrote"] = self.ctx.progress.get("wrote", False), True
        try:
            yield
        except (Refusal, Busy) as error:
            self.ctx.progress["wrote"] = wrote or isinstance(error, NoAnswer)
            raise

    def make(self, kind: Kind, body: Mapping[str, Any], version: Version | None = None) -> Real:
        answer = self.send("POST", kind, json=kind.wrapped(body), version=version)
        made: Real = answer[kind.one] if kind.one else answer
        return made

    def change(self, kind: Kind, key: str, body: Mapping[str, Any]) -> None:
        self.send(kind.change, kind, key, json=kind.wrapped(body))

    def remove(self, kind: Kind, *steps: str, **params: str) -> None:
        with unless_missing(*steps, *kind.parent_ids):
            self.send("DELETE", kind, *steps, params=params)

    def exists(self, kind: Kind, *steps: str) -> bool:
        """Ask for one association, such as a user's role, that a listing lacks."""
        with unless_missing(*steps[::2]):
            self.ask(kind, *steps)
            return True
        return False

    def get(self, kind: Kind, key: str) -> Real | None:
        """Only the service's 404 for this very thing means that it is gone."""
        listed = self._listing(kind).get(key) if self.observing else None
        return listed or self.shared((kind, key), lambda: self.session.get(kind, key))

    def directly(self) -> Site:
        """The same, with no shared listings, to confirm what one of them has shown."""
        direct = copy.copy(self)
        direct.observing = False
        return direct

    def need(self, kind: Kind, key: str) -> Real:
        if (found := self.get(kind, key)) is None:
            raise Failure(f"the {kind.noun} {key} no longer exists")
        return found

    def where(self, kind: Kind, **equal: str) -> list[Real]:
        found = (
            self._listing(kind).values()
            if self.observing
            else self.session.every(kind, **equal if kind.filters else {})
        )
        return [each for each in found if all(each.get(k) == v for k, v in equal.items())]

    def ours(self, kind: Kind, **query: Any) -> list[Real]:
        """List all of the project's things of this kind."""
        query |= {kind.project_filter: self.project} if kind.project_filter else {}
        with unless_missing(*kind.parent_ids):
            return self.session.every(kind, **query)
        return []

    def shared(self, key: Any, read: Callable[[], Any]) -> Any:
        """Stacks with the same rights share the answer, so `key` must say all that `read` asks."""
        if not self.observing:
            return read()
        session = self.session
        return session.shared_reads.share((self._rights, key), self.ctx.asked_at, read, session)

    def resolve(self, kind: Kind, text: Any) -> Real:
        """Resolve a name or an id, and remember the result, since a name can be reused."""
        if type(text) not in (str, int):
            raise Failure(f"a {kind.noun} is given by its name or its id")
        found: Real = self.shared(
            ("name", kind, text), lambda: naming.resolve(self.session, kind, str(text))
        )
        self.remember(kind, text, found[kind.key])
        return found

    def remember(self, kind: Kind, text: Any, key: str) -> None:
        if key != text:
            self.ctx.data.setdefault("names", {})[f"{kind.noun} {text}"] = key

    def id_of(self, kind: Kind, text: Any) -> str:
        return str(self.resolve(kind, text)[kind.key])

    def last_id_of(self, kind: Kind, text: Any) -> str:
        """Return what the name meant when it was last resolved, though that may be gone."""
        return str(self.ctx.data.get("names", {}).get(f"{kind.noun} {text}", text))

    def means(self, kind: Kind, text: Any, key: str | None) -> bool:
        if not text or not key:
            return False
        if key in (text, self.last_id_of(kind, text)):
            return True
        try:
            return self.id_of(kind, text) == key
        except naming.Unclear:
            return False

    def spelling(self, kind: Kind, key: str, texts: Sequence[Any]) -> Any:
        """The one of `texts` that means this id, or else the id."""
        known = (text for text in texts if text and self.last_id_of(kind, text) == key)
        return next(known, None) or next((t for t in texts if self.means(kind, t, key)), key)

    def share_in(self, *what: str) -> Leases:
        """Return the holders of a shared association or role. The last one to go removes it."""
        return self.ctx.stoker.leases(json.dumps(["openstack", self.session.cloud, *what]))

    def is_shared(self, share: Leases) -> bool:
        return any(holder != self.ctx.token for holder in share.holders(living=True).values())

    def is_sibling(self, key: str) -> bool:
        """Whether a resource of this root stack has this id."""
        return self.ctx.stoker.metadata_of(key) is not None

    def _confirm(self, trust: str | None) -> None:
        """Other services go on taking a revoked token for minutes, and a shared read uses none."""
        if trust not in self.shared("trusts", self.session.lasting_trusts):
            self.shared(("trust", trust), self.session.confirm)

    def _listing(self, kind: Kind) -> dict[str, Real]:
        def read() -> dict[str, Real]:
            every, reads = functools.partial(self.ours, kind), self.session.shared_reads
            listed = reads.unless_revised((self._rights, kind), every) if kind.revised else every()
            return {str(each[kind.key]): each for each in listed}

        found: dict[str, Real] = self.shared(kind, read)
        return found


def unless_gone() -> contextlib.suppress:
    """Pass over the service's own 404."""
    return contextlib.suppress(Missing)


def commit() -> Busy:
    """Raise this to have the context stored before the next step."""
    return Busy(seconds=0)


def action(method: Callable[..., Done]) -> Callable[..., Done | NotReady]:
    """Makes an action of a method that takes a Site, and raises Busy to wait."""

    @functools.wraps(method)
    def run(self: Any, ctx: Context, *props: Any) -> Done | NotReady:
        try:
            try:
                with renewable(ctx):
                    return method(self, Site(ctx), *props)
            except Busy as busy:
                return _waiting(ctx, busy)
        except Failure as failure:
            failure.untouched = not ctx.progress.get("wrote")
            raise

    return run


@contextlib.contextmanager
def renewable(ctx: Context) -> Iterator[None]:
    """An update revokes the stack's old trust, which a call may have started with."""
    before = ctx.stoker.credentials
    try:
        yield
    except BadCredentials:
        if ctx.stoker.credentials != before:
            raise Retry("the stack's trust has been renewed") from None
        raise


def _waiting(ctx: Context, busy: Busy) -> NotReady:
    if busy.patience is None:
        ctx.progress.pop("stuck", None)
    elif ctx.elapsed - ctx.progress.setdefault("stuck", ctx.elapsed) > busy.patience:
        raise Failure(str(busy))
    poll = min(_LONGEST_POLL, 0.2 + ctx.elapsed / 10)
    return NotReady(poll if busy.seconds is None else busy.seconds, str(busy))

"""A cloud that is reached with credentials, and knows users."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from stoker.plugin.cloud import Cloud
from stoker.plugin.resource import ResourceType

Credentials: TypeAlias = Mapping[str, Any]
"""JSON data that only the cloud reads. Where there are none, it uses its own."""
Location: TypeAlias = Mapping[str, Any]
"""JSON data that says where in a cloud a stack is. A nested stack may give it another `region`."""


class Made(NamedTuple):
    """A stack's resource of one of the cloud's types, with its `ctx.id` and `ctx.data`."""

    type: ResourceType
    id: str
    data: Mapping[str, Any]


@dataclass(frozen=True)
class Login:
    """Whom a token stands for."""

    token: str = field(repr=False)
    user: str
    user_name: str
    project: str
    roles: frozenset[str]
    is_admin: bool
    claims: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """All that Keystone says of the token, in the form of its API."""

    @property
    def credentials(self) -> Credentials:
        """Good for as long as the request lasts."""
        return {"token": self.token}


class SignedRequest(NamedTuple):
    """A request with an AWS signature, in the fields that Keystone's `ec2tokens` takes."""

    access: str
    signature: str
    host: str
    verb: str
    path: str
    params: Mapping[str, str]
    headers: Mapping[str, str]
    body_hash: str


class RemoteCloud(Cloud):
    """Subclass this to check users' tokens, and to have each stack act as its user.

    Each method may block. It raises `Retry` if the cloud is out of reach, or else `Failure`.
    """

    def verify(self, *, as_trustee: bool) -> None:
        """Check that the cloud has usable settings, without asking any service."""
        raise NotImplementedError

    def own_login(self) -> Login:
        """The user of the cloud's own credentials."""
        raise NotImplementedError

    def identify(self, token: str) -> Login | None:
        """None if the token is not valid, or is for no project."""
        raise NotImplementedError

    def delegate(self, login: Login) -> Credentials:
        """Lasting credentials, with which a stack acts as this user."""
        raise NotImplementedError

    def identify_signed(self, request: SignedRequest) -> Login | None:
        """Optional. Whose key has signed it, or None if the signature is not valid."""
        return None

    def acts_as(self, credentials: Credentials) -> Login | None:
        """Optional. Whom a stack's credentials stand for. None if the cloud cannot tell."""
        return None

    def revoke(self, credentials: Credentials) -> None:
        """End what `delegate` gave."""
        raise NotImplementedError

    def locate(self, resources: Sequence[Made], credentials: Credentials | None) -> Location:
        """Optional. Where a stack is, which is then recorded. A new one has no resources."""
        return {}

    def at(self, location: Location) -> RemoteCloud:
        """Optional. The cloud whose `objection` answers for that location. It must not block."""
        return self

    def objection(self, constraint: str, value: str, credentials: Credentials | None) -> str | None:
        """Why a value does not meet a constraint such as `nova.flavor`.

        A nested stack asks about two more: `region`, and `this region` for that of the location.
        """
        raise NotImplementedError

    def read(self, service: str, path: str, **query: Any) -> Any:
        """A GET with the cloud's own credentials."""
        raise NotImplementedError

"""All that a resource type sees of Stoker."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from stoker.plugin.cloud import Cloud
from stoker.plugin.coordination import Leases, Mailbox
from stoker.plugin.snapshot import Snapshot


@dataclass(frozen=True)
class Resize:
    """A wish for a group's size."""

    to: Callable[[int], int]
    """The new size, from the present one."""
    cooldown: float | None = None
    """Seconds that must pass before the next, if not the group's own."""
    remove: Sequence[str] = ()
    """The members to go, by name."""
    by_user: bool = False
    """It is exact: no cooldown holds it back, and a size out of bounds is refused."""


class Services(Protocol):
    """What Stoker does for one resource. Each call is quick, and safe from any thread."""

    @property
    def cloud(self) -> Cloud:
        """The cloud that the stack is on."""

    @property
    def credentials(self) -> Mapping[str, Any] | None:
        """What the cloud gave this stack to act with, on a server that has several users."""

    @property
    def location(self) -> Mapping[str, Any]:
        """What the cloud's `locate` first said of this stack. This one may block.

        In a nested stack that names a region, that is its `region`.
        """

    @property
    def signal_url(self) -> str:
        """Where a POST reaches this resource's `signal`, given `signal_token`.

        The token goes in the header `X-Auth-Token`, or in the query as `token`.
        """

    @property
    def signal_token(self) -> str:
        """A secret that allows signals to this resource and nothing else."""

    @property
    def public_signal_url(self) -> str:
        """`signal_url` for callers outside the cloud, with the token in it."""

    @property
    def metadata_url(self) -> str:
        """Where a server's agent fetches its deployments, with the token in it."""

    def resize(self, group: str, wish: Resize) -> None:
        """From `signal`: resize the group that `get_resource` gives this value for."""

    def is_running(self, server_id: str) -> bool:
        """False if the project's stacks have no such server, or it is dead. This one may block."""

    def is_leaving(self, real_id: str) -> bool:
        """Whether this is to be deleted: it has been replaced, or its whole stack is going."""

    def lacks_agent(self, server_id: str) -> bool:
        """Whether this is a server of the stack that was given no `metadata_url`."""

    def deployment(self) -> Mapping[str, Any] | None:
        """The software deployment whose id is this resource's token."""

    def save_deployment(self, deployment: Mapping[str, Any] | None) -> None:
        """Store it with this action's result, for its `server_id` to fetch. None removes it."""

    def note(self, text: str) -> None:
        """Tell the user something, as an event of this resource."""

    def masked(self, text: str) -> str:
        """The text with the stack's secrets masked.

        Stoker masks every reason and note, but cannot find a secret that has been cut. So call
        this before shortening what another program has said.
        """

    def secrets(self) -> Collection[str]:
        """The stack's hidden parameters and generated secrets, present and former, as text."""

    def metadata_of(self, reference: str) -> Mapping[str, Any] | None:
        """The metadata of the stack's resource that `get_resource` gives this value for."""

    def logs_near(self, reference: str) -> Mapping[str, str]:
        """The logs of some resources that use that one, by their names. This one may block.

        Those that are degraded come first.
        """

    def properties_of(self, reference: str) -> Mapping[str, Any] | None:
        """The properties of the stack's resource that `get_resource` gives this value for."""

    def deletion_policy_of(self, reference: str) -> str | None:
        """That of the stack's resource which `get_resource` gives this value for.

        Under "Snapshot", only its own `delete` may destroy it, since its disk is saved first.
        """

    def connection(self, name: str) -> Mapping[str, Any]:
        """The settings of an operator's connection. Raises Failure if it may not be used."""

    def reach(self, host: str, *, by_operator: bool = False) -> Sequence[str]:
        """A host's addresses, to connect to in place of its name. This one may block.

        Raises Failure if the egress policy refuses one, and Retry if there are none. A host from
        a `connection` is `by_operator`, and may be private.
        """

    def leases(self, pool: str) -> Leases:
        """Those of all stacks that give this name, in whichever project."""

    def mailbox(self, key: str) -> Mailbox:
        """This resource's own."""

    def is_read(self, attribute: str) -> bool:
        """Whether a template of the stack may read this `costly` attribute."""

    @property
    def by_operator(self) -> bool:
        """Whether the resource is written in one of the operator's templates."""

    @property
    def serves_strangers(self) -> bool:
        """Whether the server's users are Keystone's, whom its operator does not trust."""

    def config(self, config_id: str) -> Mapping[str, Any] | None:
        """The project's software config with this id: `name`, `group`, `config` and so on."""

    def save_config(self, config_id: str, config: Mapping[str, Any] | None) -> None:
        """Store a software config with this action's result. None removes it."""


@dataclass(kw_only=True)
class Context:
    """One resource, during one call.

    Changes to `id`, `data`, `progress` and `metadata` are stored when the call ends, however it
    ends. They must be JSON data.
    """

    stoker: Services
    name: str
    """The resource's name in its template."""
    type: str = ""
    """Its type's name, after mappings are followed."""
    stack_name: str
    stack_id: str
    root_stack_id: str = ""
    """The outermost stack. Keep any limit for each of these, so that one cannot starve another."""
    project: str
    token: str
    """Unique to this resource, and committed before `create`. Put it on the real thing."""
    id: str | None = None
    """The real thing's id. `create` sets it as soon as there is one."""
    data: dict[str, Any] = field(default_factory=dict)
    """Private and encrypted. It lasts as long as the resource."""
    progress: dict[str, Any] = field(default_factory=dict)
    """Private too, and empty at the start of each action."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """The template's `metadata`, which the API shows."""
    restore_from: Snapshot | None = None
    """In the `create` or `update` of a restore: what the resource must hold afterwards."""
    reverting: bool = False
    """The stack is going back to an earlier template, in a rollback, a revert or a restore."""
    unfetched: Sequence[str] = ()
    """The `costly` attributes that are read and have no value yet. `observe` should give them."""
    elapsed: float = 0.0
    """Seconds since the action started."""
    cancelled: bool = False
    """For an `uninterruptible` type: the action has been overtaken, or has timed out."""
    first_name: str = ""
    """If it has moved: the start of its `physical_name`, which therefore stays the same."""
    asked_at: float = field(default_factory=time.monotonic)
    """By `time.monotonic`. A listing that began later is fresh enough for `observe`, and one
    such listing can serve all the resources that are observed together."""

    @property
    def physical_name(self) -> str:
        """A unique name for a real thing that the template does not name."""
        start = self.first_name or f"{self.stack_name}-{self.name}"
        return f"{start}-{self.token.replace('-', '')[:12]}"

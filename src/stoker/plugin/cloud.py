"""A cloud: one implementation of the `OS::` types, and what those share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from stoker.plugin.outcomes import Failure

Needs: TypeAlias = Callable[[Any, Any], Iterable[tuple[str, int, int]]]
"""From a `ResourceType` and its properties to each limited thing that one takes: its name in
a sentence, how many it takes, and how many are free. Reading an unknown property ends the list."""


@dataclass(frozen=True)
class CloudSettings:
    name: str
    state_dir: Path
    """The cloud's own folder, which may not exist yet. It lies inside Stoker's state folder."""
    public_url: str
    """Where clients reach Stoker."""
    signal_socket: Path
    """A Unix socket on which Stoker serves signals over HTTP, and nothing else."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The server's settings for this cloud. Those of the local cloud start with `local_`."""


@dataclass(frozen=True)
class Requirement:
    """One line of `stoker doctor`."""

    name: str
    met: bool
    detail: str = ""
    fix: str = ""
    """The command that meets it."""
    optional: bool = False
    """Only some stacks need it, so its lack is no failure."""


class Cloud:
    """Named by an entry point in the group `stoker.clouds`.

    The command line loads the class to validate, so its module must be quick to import, and
    making one must do no I/O.
    """

    types: ClassVar[Mapping[str, str]] = {}
    """Each type's name in templates, and its class as `module:Class`."""

    def __init__(self, settings: CloudSettings) -> None:
        self.settings = settings

    def start(self) -> None:
        """Called when the server starts, before any action."""

    def stop(self) -> None:
        """Called when the server stops. What the cloud runs for stacks stays."""

    def guest_url(self) -> str:
        """Where this cloud's servers reach Stoker. Signal URLs start with it."""
        return self.settings.public_url

    def requirements(self) -> Sequence[Requirement]:
        """What the cloud needs of this machine, and whether each is there."""
        return ()

    def needs(self, project: str, credentials: Mapping[str, Any] | None) -> Needs:
        """Optional. What one plan asks, to warn of a replacement that has no room.

        The function may block, and raise `Failure` or `Retry`.
        """
        return lambda kind, props: ()

    def open_connections(self, ctx: Any, pool: str) -> int:
        """Optional. Those of the pool with this id or name, for the resource whose `Context` it is.

        It may block. Raise `Failure` or `Retry` if the count would say nothing of the load.
        """
        raise Failure(f"the cloud {self.settings.name} does not count a pool's connections")

    def run(self, server_id: str, command: Sequence[str]) -> int:
        """Run a command in a server, on this process's standard streams, and give its status.

        `stoker exec` calls this in its own process, without `start`.
        """
        raise Failure(f"commands cannot be run in the servers of the cloud {self.settings.name}")

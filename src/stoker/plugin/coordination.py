"""What a type needs to deal with services outside: leases and mailboxes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from stoker.plugin.outcomes import Failure


class AnswerTooLarge(Failure):
    """What came to a mailbox was over its limit, and was refused."""

    def __init__(self, limit: str, fields: Mapping[str, str]) -> None:
        super().__init__(f"its service's answer is over the limit of {limit}")
        self.fields = fields
        """Its fields of text near its start and its end, which may name what has been made."""


class Leases(Protocol):
    """Values that each have one holder, across stacks and workers. Each call is stored at once."""

    def take(self, candidates: Iterable[str]) -> str | None:
        """The value that this resource holds already, or else the first that is free."""

    def holders(self, *, living: bool = False) -> Mapping[str, str]:
        """Each value that is held, with its holder's token.

        A resource that is retained or abandoned keeps its lease. `living` leaves those out.
        """

    def inherit(self, token: str) -> bool:
        """For `adopt`: take over the lease of an abandoned resource. False if it has none."""

    def give_back(self) -> None: ...


class Mailbox(Protocol):
    """One answer, which an outside service PUTs as JSON. Each call is stored at once."""

    @property
    def url(self) -> str:
        """It holds its own token. A PUT there also wakes this resource's waiting action."""

    def open(self, seconds: float) -> None:
        """Take an answer for this long, unless it has been opened before."""

    def read(self) -> Mapping[str, Any] | None:
        """Raises AnswerTooLarge if it was over 1 MiB."""

    def close(self) -> Mapping[str, Any] | None:
        """Refuse any later answer. Returns one that has come."""

    def discard(self) -> None: ...

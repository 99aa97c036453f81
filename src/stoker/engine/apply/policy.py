"""What may be done to a resource that exists. `decide` is a pure function, tested as a table.

An operation may do whatever its template asks. Background work may destroy nothing that a user
would miss: such a change is held for the next update. A new kind of hold is a member of
`HoldKind` and a rule here, and any fact that the rule needs is a field of `Case`.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

from stoker.instance import Hold, HoldKind


class Change(enum.Enum):
    NONE = enum.auto()
    CREATE = enum.auto()
    UPDATE = enum.auto()
    INTERRUPT = enum.auto()
    """An update during which it stops serving, or loses its disk."""
    REPLACE = enum.auto()
    DELETE = enum.auto()
    FORBIDDEN = enum.auto()
    """The environment or the type's schema does not allow the change."""


class Verdict(enum.Enum):
    ALLOW = enum.auto()
    DEFER = enum.auto()
    """Not now. A later poll asks again, so there is nothing for the user to do."""


class Case(NamedTuple):
    """The change in question, and all that is known about it. `holds.py` gathers this."""

    change: Change
    background: bool = True
    detail: str = ""
    """The properties that cause the change, or why it is forbidden."""
    may_replace: bool = False
    """Its template says `replace: true`."""
    repair: bool = False
    """It has drifted, and its template says `drift: repair`."""
    gone: bool = False
    dead: bool = False
    """It is gone, broken or marked unhealthy."""
    error: str | None = None
    """Why it is broken, unless a user has asked for its replacement."""
    never_lived: bool = False
    expendable: bool = False
    holds_data: bool = False
    has_disk: bool = False
    member: bool = False
    """It is in a group, at any depth."""
    dismissed: bool = False
    """It has been replaced already, or a resize has taken it out of its group."""
    protected: str = ""
    """Why `protect` stands against the change. It holds in a rollback too."""
    quiet: bool = False
    """It is contested, and is being left alone for a while."""


def decide(case: Case) -> Verdict | Hold:
    if case.protected:
        return Hold(HoldKind.PROTECTED, case.protected)
    if not case.background or case.change is Change.NONE:
        return Verdict.ALLOW
    return _hold(case) or (Verdict.DEFER if case.repair and case.quiet else Verdict.ALLOW)


def _hold(case: Case) -> Hold | None:
    change = case.change
    if change is Change.FORBIDDEN:
        return Hold(HoldKind.REFUSED, case.detail)
    if change in (Change.UPDATE, Change.INTERRUPT) and case.gone:
        return Hold(HoldKind.GONE)
    if change in (Change.CREATE, Change.UPDATE) or case.may_replace or case.never_lived:
        return None
    if change is Change.DELETE:
        return None if case.expendable or case.dismissed else Hold(HoldKind.DELETE)
    if case.dead and case.repair:
        if case.error is not None and case.has_disk and not case.member:
            return Hold(HoldKind.HAS_DISK, case.error)
        return Hold(HoldKind.HOLDS_DATA) if case.holds_data else None
    kind = HoldKind.REPLACE if change is Change.REPLACE else HoldKind.INTERRUPT
    return None if case.expendable else Hold(kind, case.detail or "its type")

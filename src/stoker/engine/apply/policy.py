"""What may be done to a resource that exists. `decide` is a pure function, tested as a table.

An operation may do whatever its template asks. Background work may destroy nothing that a user
would miss, and nothing on a guess: such a change is held for the user, or waits for a later poll.
A new kind of hold is a member of `HoldKind` and a rule here, and any fact that the rule needs is
a field of `Case`.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

from stoker.instance import Hold, HoldKind, Wait


class Change(enum.Enum):
    NONE = enum.auto()
    CREATE = enum.auto()
    UPDATE = enum.auto()
    MEND = enum.auto()
    """A repair in place, such as a reboot. It may interrupt, and loses nothing."""
    INTERRUPT = enum.auto()
    """An update during which it stops serving, or loses its disk."""
    REPLACE = enum.auto()
    DELETE = enum.auto()
    FORBIDDEN = enum.auto()
    """The environment or the type's schema does not allow the change."""


class Verdict(enum.Enum):
    ALLOW = enum.auto()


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
    broken: bool = False
    marked: bool = False
    """A user has marked it unhealthy."""
    uncertain: bool = False
    """The last poll told nothing, found a state that passes by itself, or was long ago."""
    in_grace: bool = False
    serving: bool = False
    """It passes a pool's monitor, so its grace period has not begun."""
    never_lived: bool = False
    expendable: bool = False
    holds_data: bool = False
    deletes_data: bool = False
    has_disk: bool = False
    carries_traffic: bool = False
    member: bool = False
    """It is in a group, at any depth."""
    dismissed: bool = False
    """It has been replaced already, or a resize has taken it out of its group."""
    protected: str = ""
    """Why `protect` stands against the change. It holds in a rollback too."""
    quiet: bool = False
    """It is contested, and is being left alone for a while."""
    maintenance: bool = False

    # These cost more to find, and are gathered only for a change that `is_limited`.
    too_many: str = ""
    """How much of its group is broken, if that is over `max_unhealthy`."""
    anothers_turn: bool = False
    held_follower: str = ""
    """What would have to follow its replacement, and may not."""
    over_rate: bool = False


def decide(case: Case) -> Verdict | Hold | Wait:
    if case.protected:
        return Hold(HoldKind.PROTECTED, case.protected)
    if not case.background or case.change is Change.NONE:
        return Verdict.ALLOW
    if case.repair and case.broken and (case.in_grace or case.serving) and not case.marked:
        return Wait.SERVING if case.serving else Wait.GRACE
    return _hold(case) or (_repair(case) if case.repair else None) or Verdict.ALLOW


def is_limited(case: Case) -> bool:
    """Whether it is a repair that interrupts or deletes something which still exists."""
    harms = case.change in (Change.MEND, Change.INTERRUPT, Change.REPLACE)
    return case.background and case.repair and harms and not case.gone


def _hold(case: Case) -> Hold | None:
    change = case.change
    if change is Change.FORBIDDEN:
        return Hold(HoldKind.REFUSED, case.detail)
    if change in (Change.UPDATE, Change.INTERRUPT) and case.gone:
        return Hold(HoldKind.GONE)
    if change in (Change.CREATE, Change.UPDATE, Change.MEND):
        return None
    if case.may_replace or case.never_lived:
        return None
    if change is Change.DELETE:
        return None if case.expendable or case.dismissed else Hold(HoldKind.DELETE)
    if case.repair and (case.gone or case.broken or case.marked):
        return _loss(case)
    kind = HoldKind.REPLACE if change is Change.REPLACE else HoldKind.INTERRUPT
    return None if case.expendable else Hold(kind, case.detail or "its type")


def _loss(case: Case) -> Hold | None:
    """What a user would miss if the resource were made afresh."""
    if case.holds_data:
        return Hold(HoldKind.HOLDS_DATA)
    if case.gone or case.marked:
        return None
    if case.deletes_data:
        return Hold(HoldKind.TAKES_VOLUME)
    if case.has_disk and not case.member:
        return Hold(HoldKind.HAS_DISK)
    return Hold(HoldKind.CARRIES_TRAFFIC) if case.carries_traffic and not case.member else None


def _repair(case: Case) -> Hold | Wait | None:
    limited = is_limited(case)
    if limited and case.too_many and not case.marked:
        step = "mended in place" if case.change is Change.MEND else "made afresh"
        return Hold(HoldKind.TOO_MANY, f"{step}, but {case.too_many}")
    if limited and case.held_follower and case.change is Change.REPLACE:
        return Hold(HoldKind.FOLLOWER, case.held_follower)
    waits = {
        Wait.MAINTENANCE: case.maintenance,
        Wait.UNCERTAIN: case.uncertain and not case.marked,
        Wait.CONTESTED: case.quiet,
        Wait.TURN: limited and case.anothers_turn,
        Wait.RATE: limited and case.over_rate,
    }
    return next(filter(waits.get, waits), None)

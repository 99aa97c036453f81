"""What a row of HAProxy's `show stat` says of a member's health checks. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

Row = Mapping[str, str]

_PASSED = ("L4OK", "L6OK", "L7OK", "L7OKC")
_UNCHECKED = ("", "INI", "UNK")
_FAULTS = {
    "L4TOUT": "the connection timed out",
    "L6TOUT": "the TLS handshake timed out",
    "L7TOUT": "the request timed out",
    "L6RSP": "the TLS handshake failed",
    "L7RSP": "its answer was no valid HTTP",
}


def last_check(row: Row) -> str:
    return row["check_status"].removeprefix("* ")  # the star marks a check under way


def passed(row: Row) -> bool:
    return last_check(row) in _PASSED


def serves(row: Row | None) -> bool:
    return row is not None and not row["status"].startswith(("DOWN", "MAINT"))


def report(row: Row) -> dict[str, Any]:
    """`fault` is why the last check failed, and `check_seconds` how long it took."""
    checked = last_check(row) not in _UNCHECKED
    return {
        "healthy": not last_check(row) or (serves(row) and passed(row)),
        "checked": checked,
        "checking": _is_checking(row),
        "check_seconds": int(row["check_duration"] or 0) / 1000,
        "fault": _fault(row) if checked and not passed(row) else None,
    }


def with_details(row: Row, earlier: Row | None) -> Row:
    """HAProxy forgets the details of a check when it starts the next, so take `earlier` ones."""
    if earlier is None or not _is_checking(row) or last_check(row) != last_check(earlier):
        return row
    return {**row, "check_code": earlier["check_code"], "last_chk": earlier["last_chk"]}


def _is_checking(row: Row) -> bool:
    return row["check_status"].startswith("*")


def _fault(row: Row) -> str:
    check, said = last_check(row), row["last_chk"].partition(" at ")[0].lower()
    if check == "L7STS":
        return f"it answered {row['check_code'].lstrip('0') or 'with the wrong status'}"
    if check == "L4CON":
        return "the connection was refused" if "refused" in said else said or "it cannot be reached"
    return _FAULTS.get(check) or row["check_desc"] or check

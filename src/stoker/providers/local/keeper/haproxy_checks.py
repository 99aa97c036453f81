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
        "checking": row["check_status"].startswith("*"),
        "check_seconds": int(row["check_duration"] or 0) / 1000,
        "fault": _fault(row) if checked and not passed(row) else None,
    }


def _fault(row: Row) -> str:
    check = last_check(row)
    if check == "L7STS":
        return f"it answered {row['check_code']}"
    if check == "L4CON":
        said = row["last_chk"].partition(" at ")[0].lower()
        return "the connection was refused" if "refused" in said else said or "it has no connection"
    return _FAULTS.get(check) or row["check_desc"] or check

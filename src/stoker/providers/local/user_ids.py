"""The ids that an ordinary user may lend to servers."""

from __future__ import annotations

import contextlib
import pwd
from pathlib import Path

IDS = 65536
"""How many users and groups a distribution expects to have."""


def subordinate_ids(table: Path, user: int) -> int | None:
    """The first id of a range of the user's that is large enough for a server."""
    names = {str(user)}
    with contextlib.suppress(KeyError):
        names.add(pwd.getpwuid(user).pw_name)
    with contextlib.suppress(OSError):
        for line in table.read_text(errors="replace").splitlines():
            name, first, count, *_ = *line.strip().split(":"), "", ""
            if name in names and first.isdecimal() and count.isdecimal() and int(count) >= IDS - 1:
                return int(first)
    return None

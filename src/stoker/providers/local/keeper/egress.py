"""Where the setting `local_egress` lets servers go."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

LINK_LOCAL = "169.254.0.0/16"
_NEVER = ("0.0.0.0/8", "127.0.0.0/8", LINK_LOCAL, "192.0.0.0/24", "224.0.0.0/3")
_PRIVATE = ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16")


@dataclass(frozen=True)
class Egress:
    allowed: Sequence[str]
    refused: Sequence[str]
    """These win over those that are allowed."""

    @classmethod
    def of(cls, setting: str | Sequence[str] | None, machine: Collection[str]) -> Egress | None:
        if not setting:
            return None
        if setting == "internet":
            return cls(["0.0.0.0/0"], [*_NEVER, *_PRIVATE, *sorted(machine)])
        return cls(setting, _NEVER)


def machine_addresses() -> set[str]:
    """All that the kernel takes for its own, a public address on an interface among them."""
    table = Path("/proc/self/net/fib_trie").read_text()
    local = re.findall(r"-- ([\d.]+)\n(?:\s+/\d+ .*\n)*?\s+/(\d+) host LOCAL", table)
    return {f"{address}/{length}" for address, length in local}

"""Settings as a file that oslo.config reads."""

from __future__ import annotations

import re

from stoker.etcd.gateway import EtcdError
from stoker.etcd.reading import Sections, items_of

_NAME = re.compile(r"\w[\w.*@/-]*")
_SECTION = re.compile(r"\w[\w.:@ -]*")


def render(found: Sections) -> str:
    blocks = []
    for section in sorted(found, key=lambda name: (name != "DEFAULT", name)):
        if not _SECTION.fullmatch(section):
            raise EtcdError(f"{section!r} cannot be the name of a section")
        lines = [f"[{section}]"]
        for option, text in sorted(found[section].items()):
            if not _NAME.fullmatch(option):
                raise EtcdError(f"{option!r} in [{section}] cannot be the name of an option")
            items = items_of(text)
            lines += [_line(section, option, each) for each in ([text] if items is None else items)]
        blocks.append("".join(f"{line}\n" for line in lines))
    return "\n".join(blocks)


def _line(section: str, option: str, text: str) -> str:
    """Further lines are indented, so that none of them can be an option or a section."""
    first, *rest = text.removesuffix("\n").split("\n")
    if "\r" in text or any(not each.strip() for each in rest):
        raise EtcdError(f"{option} in [{section}] has a blank line or a carriage return")
    if first != first.strip() or (first[:1] in ("'", '"') and first[-1] == first[0]):
        first = f'"{first}"'
    return "\n    ".join([f"{option} = {first}".rstrip(), *rest])

"""The section `moved`: where resources used to be, by their paths from this template."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from stoker.hot.diagnostics import Place, Problems
from stoker.hot.sections import check_keys
from stoker.hot.values import kind_of

SECTION = "moved"
KEYS = ("from", "to")
_EXAMPLE = "write entries such as: - {from: old_name, to: new_name}"
_MOST_ENTRIES = 1000


class Moved(NamedTuple):
    source: str
    target: str
    place: Place

    def carries(self, path: str) -> str | None:
        """Where this takes a path, if that is its source or lies within it."""
        within = path == self.source or path.startswith(self.source + ".")
        return self.target + path.removeprefix(self.source) if within else None


def read_moved(
    data: Any, place: Place, resources: Collection[str], problems: Problems
) -> tuple[Moved, ...]:
    if data in (None, "", {}):
        return ()
    if type(data) is not list or len(data) > _MOST_ENTRIES:
        found = "a longer one" if type(data) is list else kind_of(data)
        message = f'"{SECTION}" must be a list of at most {_MOST_ENTRIES:,} entries, not {found}'
        problems.error(message, place, _EXAMPLE)
        return ()
    entries: dict[str, Moved] = {}
    for index, body in enumerate(data):
        if (entry := _entry(body, place.at(index), problems)) is None:
            continue
        if entries.setdefault(entry.source, entry).target != entry.target:
            message = f"{entry.source} cannot move to both {entries[entry.source].target}"
            problems.error(f"{message} and {entry.target}", entry.place, "keep one of the entries")
        elif entry.source in resources and entry.target.startswith(entry.source + "."):
            message = f"this entry has no effect, since {entry.source} is still in the template"
            problems.warning(message, entry.place, "give what now holds it another name")
    if circle := _circle(entries):
        names = " -> ".join([*(each.source for each in circle), circle[0].source])
        hint = "remove the older entry; to swap two names, go by a third in an update of its own"
        problems.error(f"these moves go in a circle: {names}", circle[-1].place, hint)
        return ()
    return tuple(entries.values())


def _entry(body: Any, place: Place, problems: Problems) -> Moved | None:
    if type(body) is not dict:
        problems.error(f"an entry of {SECTION} must be a map, not {kind_of(body)}", place, _EXAMPLE)
        return None
    check_keys(body, KEYS, place, f"an entry of {SECTION}", problems)
    faulty = [key for key in KEYS if type(body.get(key)) not in (str, int) or body[key] == ""]
    for key in faulty:
        hint = (
            "write a name, or names with dots between them, in quotes if need be, and no function"
        )
        problems.error(f'"{key}" must be the path of a resource', place.at(key), hint)
    return None if faulty else Moved(str(body["from"]), str(body["to"]), place)


def _circle(entries: dict[str, Moved]) -> Sequence[Moved]:
    order = {source: index for index, source in enumerate(entries)}
    clear: set[str] = set()
    for start in entries:
        trail: dict[str, None] = {}
        at = start
        while at in entries and at not in clear and at not in trail:
            trail[at], at = None, entries[at].target
        if at in trail:
            circle = list(trail)[list(trail).index(at) :]
            last = circle.index(max(circle, key=order.__getitem__)) + 1
            return [entries[each] for each in circle[last:] + circle[:last]]
        clear.update(trail)
    return ()

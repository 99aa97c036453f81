"""How two revisions of a stack differ, line by line, with their secrets masked."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import yaml

from stoker.graph.export.comparison import Inputs, compare, is_environment
from stoker.graph.planner.planned import Plan
from stoker.graph.planner.secret_inputs import marked_secrets
from stoker.hot.diagnostics import Problems
from stoker.hot.scrubber import StackScrubber, secret_texts
from stoker.hot.source import Source
from stoker.hot.values import MASK, Secret, conceal, mask, same

Kind = Literal["template", "environment", "file"]
Change = Literal["added", "removed", "changed"]

_CONTEXT = 3
_MOST_LINES_MATCHED = 5000
"""Matching lines takes quadratic time at worst, so a longer stretch is shown as all changed."""


class FileDiff(NamedTuple):
    name: str
    kind: Kind
    change: Change
    diff: str
    """Unified hunks. It is empty if all that differs is masked."""


class ParameterDiff(NamedTuple):
    name: str
    change: Change
    before: Any
    after: Any


class Masker:
    """Masks what is secret in any of the plans, since a revision may hide what another did not."""

    def __init__(self, plans: Sequence[Plan], former_secrets: Iterable[str]) -> None:
        self._hidden = {p.name for plan in plans for p in plan.blueprint.parameters() if p.hidden}
        self._scrubber = StackScrubber()
        self._scrubber.originals.add(former_secrets)
        for plan in plans:
            given = plan.blueprint.environment.as_data()
            values = [given[part].get(n) for part in _SETTING_SECTIONS for n in self._hidden]
            self._scrubber.originals.add(secret_texts(list(map(conceal, values))))
            self._scrubber.originals.add(plan.scrubber.originals.whole)
        # What is only made of a secret, such as a script, shows with that secret masked.
        written = (text for plan in plans for text in secret_texts(marked_secrets(plan)))
        self._scrubber.learn([Secret(t) for t in written if self._scrubber.scrub(t) == t])

    def parameter(self, name: str, value: Any) -> Any:
        return MASK if name in self._hidden and value is not None else self._value(value)

    def texts(self, *versions: Any) -> list[str]:
        """Each version of a file, or None, as text that is safe to show.

        Quoting and folding change a secret's text. So if a version holds one, all are parsed,
        masked and written out again, which leaves out their comments.
        """
        parsed = [Source("", each, Problems()).data for each in versions]
        masked = list(map(self._document, parsed))
        maps = [type(data) in (dict, list) for data in parsed]
        as_written = all(each is None or type(each) is str for each in versions) and not any(
            is_map and not same(data, safe)
            for is_map, data, safe in zip(maps, parsed, masked, strict=True)
        )
        return [
            yaml.safe_dump(safe, sort_keys=False, allow_unicode=True, width=1000)
            if is_map and not as_written
            else self._scrubber.scrub(str(written or ""))
            for written, is_map, safe in zip(versions, maps, masked, strict=True)
        ]

    def _document(self, data: Any) -> Any:
        masked = self._value(data)
        sections = masked if type(masked) is dict else {}
        is_template = any(key.lower().endswith("version") for key in sections)
        for key, section in sections.items():
            if key.lower() in _SETTING_SECTIONS and type(section) is dict:
                for name in self._hidden & section.keys():
                    section[name] = _without_value(section[name]) if is_template else MASK
        return masked

    def _value(self, value: Any) -> Any:
        if type(value) is dict:
            return {self._scrubber.scrub(key): self._value(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return list(map(self._value, value))
        return self._scrubber.scrub(value) if type(value) is str else mask(value)


_SETTING_SECTIONS = ("parameters", "parameter_defaults")


def diff(
    old: Inputs | None, new: Inputs, masker: Masker
) -> tuple[list[FileDiff], list[ParameterDiff]]:
    """With no `old`, all of `new` is added."""
    changes = compare(old, new) if old else None
    pairs: list[tuple[str, Kind, Any, Any]] = []
    if changes is None or changes.template:
        pairs.append((new.template_name, "template", old and old.template, new.template))
    if changes.environment if changes else new.environment:
        before, after = (mask(each.environment) or None if each else None for each in (old, new))
        pairs.append(("environment", "environment", before, after))
    own = (name for name, content in new.files.items() if not is_environment(name, content))
    for name in changes.files if changes else sorted(own):
        pairs.append((name, "file", old and old.files.get(name), new.files.get(name)))
    files = [
        FileDiff(name, kind, _change(before, after), "".join(_hunks(*masker.texts(before, after))))
        for name, kind, before, after in pairs
    ]
    earlier, parameters = old.parameters if old else {}, []
    for name in sorted(earlier | new.parameters):
        before, after = earlier.get(name), new.parameters.get(name)
        if not same(before, after):
            shown = (masker.parameter(name, value) for value in (before, after))
            parameters.append(ParameterDiff(name, _change(before, after), *shown))
    return files, parameters


def _without_value(declared: Any) -> Any:
    if type(declared) is not dict:
        return declared
    return {key: MASK if key.lower() == "default" else item for key, item in declared.items()}


def _change(before: Any, after: Any) -> Change:
    return "added" if before is None else "removed" if after is None else "changed"


def _hunks(before: str, after: str) -> Iterator[str]:
    old, new = before.splitlines(), after.splitlines()
    head = _in_common(old, new)
    tail = _in_common(old[head:][::-1], new[head:][::-1])
    skipped, dropped = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = (lines[skipped : len(lines) - dropped] for lines in (old, new))
    groups: Iterable[Sequence[tuple[str, int, int, int, int]]]
    if min(len(old), len(new)) > _MOST_LINES_MATCHED:
        groups = [[("replace", 0, len(old), 0, len(new))]] * (old != new)
    else:
        groups = difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)
    for group in groups:
        spans = (group[0][1], group[-1][2]), (group[0][3], group[-1][4])
        ranges = [f"{skipped + start + (end > start)},{end - start}" for start, end in spans]
        yield f"@@ -{ranges[0]} +{ranges[1]} @@\n"
        for tag, start, end, new_start, new_end in group:
            yield from (f"{' ' if tag == 'equal' else '-'}{line}\n" for line in old[start:end])
            yield from (f"+{line}\n" for line in new[new_start:new_end] if tag != "equal")


def _in_common(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))

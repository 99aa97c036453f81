"""What differs between two revisions of a stack, by name. `diff.py` shows how."""

from __future__ import annotations

import functools
import posixpath
from typing import Any, NamedTuple

from stoker.graph.evaluation.parameters import bind_root
from stoker.graph.model.blueprint import Blueprint
from stoker.hot.diagnostics import Problems, first_few
from stoker.hot.environment import SECTIONS
from stoker.hot.scrubber import StackScrubber
from stoker.hot.source import OPERATORS, Source
from stoker.hot.values import Unknown, map_leaves, same

_MOST_NAMED = 10


class Changes(NamedTuple):
    template: bool = False
    environment: bool = False
    files: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = ["the template"] * self.template + ["the environment"] * self.environment
        parts += [*_named("file", self.files), *_named("parameter", self.parameters)]
        return "; ".join(parts) or "nothing"


class Inputs:
    """A revision's inputs, in a form that does not depend on how or from where they were sent.

    Files go by their paths from the template's folder, and environments by what they add up to.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint, bundle = blueprint, blueprint.bundle
        self.template = bundle.template
        self.template_name = self._relative(bundle.template_name)
        self.files = {
            self._relative(name): content
            for name, content in blueprint.files.items()
            if name not in bundle.environment_files
        }

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        """The root template's, with its defaults. Hidden ones are marked."""
        blueprint, template = self.blueprint, self.blueprint.template
        given = blueprint.environment.parameters, blueprint.defaults_for(template)
        values, _ = bind_root(template, *given, StackScrubber(), need_values=False)
        return {name: value for name, value in values.items() if type(value) is not Unknown}

    @functools.cached_property
    def environment(self) -> dict[str, Any]:
        merged = self.blueprint.environment.as_data()
        registry = {name: part for name, part in merged["resource_registry"].items() if part}
        merged |= {"parameters": {}, "resource_registry": map_leaves(registry, self._relative)}
        merged["operator"] = self.blueprint.bundle.operator.get("environments")
        return {name: section for name, section in merged.items() if section}

    def _relative(self, name: Any) -> Any:
        own = self.blueprint.bundle.template_name
        if type(name) is str and name.startswith("file:///") and own.startswith("file:///"):
            paths = (each.removeprefix("file://") for each in (name, posixpath.dirname(own)))
            return posixpath.relpath(*paths)
        return name


def compare(old: Inputs, new: Inputs) -> Changes:
    files = (
        name
        for name in _differing(old.files, new.files)
        if not is_environment(name, old.files.get(name, new.files.get(name)))
    )
    defaults = (each.environment.get("parameter_defaults", {}) for each in (old, new))
    return Changes(
        _differ(old.template, new.template, old.blueprint, new.blueprint),
        not same(old.environment, new.environment),
        tuple(files),
        tuple(sorted({*_differing(old.parameters, new.parameters), *_differing(*defaults)})),
    )


def _differ(before: Any, after: Any, old: Blueprint, new: Blueprint) -> bool:
    """Heat's clients send a template parsed, and Stoker's sends its text."""
    if type(before) is type(after):
        return not same(before, after)
    return not same(old.template.source.data, new.template.source.data)


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    both = old.keys() & new.keys()
    return sorted(name for name in old | new if name not in both or not same(old[name], new[name]))


def is_environment(name: str, content: Any) -> bool:
    """An update that keeps what is not given again also keeps earlier environments' files."""
    if name.startswith(OPERATORS) or not any(section in str(content) for section in SECTIONS):
        return False
    data = Source(name, content, Problems()).data
    return type(data) is dict and bool(data) and data.keys() <= {*SECTIONS}


def _named(noun: str, names: tuple[str, ...]) -> list[str]:
    plural = "s" * (len(names) > 1)
    return [f"the {noun}{plural} {first_few(names, _MOST_NAMED)}"] * bool(names)

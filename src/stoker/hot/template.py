"""A template, read and checked as far as that can be done without values or types."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any

from stoker.hot import lifecycle, limits
from stoker.hot.compiler import Compiler
from stoker.hot.convergence import check_convergence
from stoker.hot.diagnostics import Place, Problems, soften
from stoker.hot.expressions import Constant, Expression, MapOf
from stoker.hot.moved import SECTION as MOVED
from stoker.hot.moved import Moved, read_moved
from stoker.hot.parameter_reader import read_groups, read_parameter
from stoker.hot.parameters import Parameter
from stoker.hot.relationships import Relationship, read_relationships
from stoker.hot.sections import as_map, check_keys
from stoker.hot.source import Source
from stoker.hot.suggestions import closest, did_you_mean
from stoker.hot.values import UNKNOWN, kind_of
from stoker.hot.versions import LATEST, VERSION_KEYS, VERSIONS, Version, find_version

NOTHING = Constant(None)
ALWAYS = Constant(True)

_HOT_PSEUDO_PARAMETERS = ("OS::stack_id", "OS::stack_name", "OS::project_id")

_RESOURCE_KEYS = (
    *("type", "properties", "metadata", "depends_on"),
    *("deletion_policy", "update_policy", "description"),
    *("convergence", "relationships", "hooks", "adopt", *lifecycle.KEYS),
)


@dataclass(frozen=True, slots=True)
class Definition:
    """One entry of `resources`, or one member of a group."""

    name: str
    type: str
    place: Place
    type_place: Place
    properties_place: Place
    properties: Expression = NOTHING
    metadata: Expression = NOTHING
    depends_on: tuple[str, ...] = ()
    deletion_policy: Expression = NOTHING
    update_policy: Expression = NOTHING
    external_id: Expression = NOTHING
    condition: Expression = ALWAYS
    description: str = ""
    convergence: Expression = NOTHING
    convergence_place: Place | None = None
    hooks: Expression = NOTHING
    relationships: tuple[Relationship, ...] = ()
    lifecycle: tuple[tuple[str, Expression], ...] = ()
    """Its `protect` and `replacement`, where it has them."""
    adopt: Expression = NOTHING

    @property
    def has_adopt(self) -> bool:
        return self.adopt is not NOTHING


@dataclass(frozen=True, slots=True)
class Output:
    name: str
    place: Place
    value: Expression
    condition: Expression = ALWAYS
    description: str = ""


@dataclass(frozen=True)
class Template:
    source: Source
    version: Version = LATEST
    description: str = ""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    parameter_groups: list[Any] = field(default_factory=list)
    conditions: dict[str, Expression] = field(default_factory=dict)
    mappings: dict[str, Any] = field(default_factory=dict)
    resources: dict[str, Definition] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    convergence: Expression = NOTHING
    convergence_place: Place | None = None
    wraps: str | None = None
    """The resource that it stands for, when it is nested."""
    moved: tuple[Moved, ...] = ()
    usable: bool = True
    """False if the file could not be read as a template at all."""


def read_template(source: Source, problems: Problems) -> Template:
    version = _read_version(source, problems) if source.readable else None
    if version is None:
        return Template(source, usable=False)
    return _Reader(source, version, problems).template()


def _read_version(source: Source, problems: Problems) -> Version | None:
    data, top = source.data, Place(source)
    first_line = f'start the file with "{LATEST.key}: {LATEST.date}"'
    if type(data) is not dict:
        found = "is empty" if data is None else f"holds {kind_of(data)}"
        problems.error(f"a template is a map of sections, and this file {found}", top, first_line)
        return None
    keys = [key for key in VERSION_KEYS if key in data]
    if len(keys) > 1:
        problems.error(f"Ambiguous versions ({', '.join(keys)})", top.key(keys[1]), "keep one")
        return None
    if not keys:
        misspelt = closest(LATEST.key, data)
        place = top.key(misspelt) if misspelt else top
        if "parameter_defaults" in data or "resource_registry" in data:
            first_line = "this looks like an environment: pass it with -e"
        problems.error("Template format version not found.", place, first_line, "version")
        return None
    if version := find_version(keys[0], data[keys[0]]):
        return version
    known = [v for v in VERSIONS if v.key == keys[0]]
    names = [v.date for v in known] + [v.alias for v in known if v.alias]
    message = f'The template version is invalid: "{keys[0]}: {data[keys[0]]}".'
    problems.error(message, top.at(keys[0]), "choose from " + ", ".join(names), "version")
    return known[-1]  # so that the rest is still checked


class _Reader:
    def __init__(self, source: Source, version: Version, problems: Problems) -> None:
        self.source, self.version, self.problems = source, version, problems
        self.compiler = Compiler(source, version, problems)
        self.top = Place(source)
        self.has_conditions = bool(version.condition_functions)

    def template(self) -> Template:
        version, data = self.version, self.source.data
        sections = ["description", "parameters", "resources", "outputs", "convergence", "wraps"]
        sections += [MOVED]
        sections += ["parameter_groups"] if version.is_hot else ["mappings"]
        sections += ["conditions"] if self.has_conditions else []
        known = [version.key, *map(version.spell, sections)]
        for key in (key for key in data if key not in known):
            newer = "it needs a newer heat_template_version" if key == "conditions" else None
            message = f"The template section is invalid: {key}"
            self.problems.error(message, self.top.key(key), newer or did_you_mean(key, known))
        parameters = {
            name: read_parameter(name, body, place, version, self.problems)
            for name, body, place in self.entries("parameters")
        }
        groups = self.top.at("parameter_groups")
        names = [*parameters, *_HOT_PSEUDO_PARAMETERS]
        return Template(
            self.source,
            version,
            str(data.get(version.spell("description")) or ""),
            parameters,
            read_groups(data.get("parameter_groups"), groups, names, self.problems),
            {
                name: self.compiler.condition(body, place.path)
                for name, body, place in self.entries("conditions")
            },
            {name: body for name, body, _ in self.entries("mappings")},
            {entry[0]: self.resource(*entry) for entry in self.entries("resources")},
            {entry[0]: self.output(*entry) for entry in self.entries("outputs")},
            *self.convergence(data, self.top),
            self.wraps(),
            self.moved(),
        )

    def moved(self) -> tuple[Moved, ...]:
        data = self.source.data
        names = [name for name, _, _ in self.entries("resources")] if MOVED in data else []
        return read_moved(data.get(MOVED), self.top.at(MOVED), names, self.problems)

    def wraps(self) -> str | None:
        key = self.version.spell("wraps")
        name, resources = self.source.data.get(key), [n for n, _, _ in self.entries("resources")]
        if name is None or name in resources:
            return None if name is None else str(name)
        message = f'"{key}" must be the name of one of this template\'s resources'
        self.problems.error(message, self.top.at(key), did_you_mean(str(name), resources))
        return None

    def convergence(self, body: dict[str, Any], place: Place) -> tuple[Expression, Place | None]:
        """Literal values are checked here, and what a function gives once it is known."""
        key = self.version.spell("convergence")
        found = self.part(body, key, place)
        if found is NOTHING:
            return NOTHING, None
        written = found.value if type(found) is Constant else UNKNOWN
        if type(found) is MapOf:
            written = {
                k: v.value if type(v) is Constant else UNKNOWN for k, v in found.items.items()
            }
        self.problems.extend(check_convergence(written, place.at(key))[1])
        return found, place.at(key)

    def entries(self, section: str) -> list[tuple[str, Any, Place]]:
        key = self.version.spell(section)
        place = self.top.at(key)
        found = as_map(self.source.data.get(key), place, f'"{key}"', self.problems)
        return [(name, body, place.at(name)) for name, body in found.items()]

    @functools.cached_property
    def resource_keys(self) -> list[str]:
        keys = [*_RESOURCE_KEYS]
        keys += ["condition"] if self.has_conditions else []
        keys += ["external_id"] if self.version.since("2016-10-14") else []
        return list(map(self.version.spell, keys))

    def resource(self, name: str, data: Any, place: Place) -> Definition:
        spell, what = self.version.spell, f'resource "{name}"'
        body = as_map(data, place, what, self.problems)
        later = ("condition", "external_id")
        check_keys(body, self.resource_keys, place, what, self.problems, later)
        if "/" in name or not name:
            self.problems.error('Resource name may not be empty or contain "/"', place.key())
        elif "\0" in name or len(name) > limits.NAME_CHARACTERS:
            message = (
                f"a resource's name has at most {limits.NAME_CHARACTERS} characters, and no NUL"
            )
            self.problems.error(message, place.key())
        kind = body.get(spell("type"))
        if type(kind) is not str or not kind or "\0" in kind:
            hint = f'add a line such as "{spell("type")}: OS::Nova::Server"'
            self.problems.error(f"{what} needs a type, as text", place.key(spell("type")), hint)
            kind = ""
        definition = Definition(
            name,
            kind,
            place,
            place.at(spell("type")),
            place.at(spell("properties")),
            self.map_or_call(body, spell("properties"), place),
            self.map_or_call(body, spell("metadata"), place),
            self.depends_on(body.get(spell("depends_on")), place.at(spell("depends_on"))),
            self.part(body, spell("deletion_policy"), place),
            self.map_or_call(body, spell("update_policy"), place),
            self.part(body, "external_id", place),
            self.condition(body, place),
            str(body.get(spell("description")) or ""),
            *self.convergence(body, place),
            self.part(body, spell("hooks"), place),
            self.relationships(body, place),
            tuple((key, self.part(body, key, place)) for key in lifecycle.KEYS if key in body),
            self.part(body, "adopt", place),
        )
        if definition.external_id is not NOTHING and definition.depends_on:
            message = f"The external resource {name} cannot depend on other resources"
            self.problems.error(message, place.key("depends_on"), "remove depends_on")
        return definition

    def relationships(self, body: dict[str, Any], place: Place) -> tuple[Relationship, ...]:
        key = self.version.spell("relationships")
        if key not in body:
            return ()
        return tuple(read_relationships(body[key], place.at(key), self.compiler))

    def part(self, body: dict[str, Any], key: str, place: Place) -> Expression:
        if body.get(key) is None:
            return NOTHING
        return self.compiler.value(body[key], (*place.path, key))

    def map_or_call(self, body: dict[str, Any], key: str, place: Place) -> Expression:
        if key not in body or not as_map(body.get(key), place.at(key), f'"{key}"', self.problems):
            return NOTHING
        return self.part(body, key, place)

    def depends_on(self, data: Any, place: Place) -> tuple[str, ...]:
        names = [] if data is None else data if type(data) is list else [data]
        if all(type(name) in (str, int) for name in names):
            return tuple(map(str, names))
        hint = "write the names alone, with no get_resource"
        self.problems.error("depends_on takes a resource's name or a list of them", place, hint)
        return ()

    def condition(self, body: dict[str, Any], place: Place) -> Expression:
        key = self.version.spell("condition")
        if body.get(key) is None or not self.has_conditions:
            return ALWAYS
        return self.compiler.condition(body[key], (*place.path, key))

    def output(self, name: str, data: Any, place: Place) -> Output:
        spell, what = self.version.spell, f'output "{name}"'
        body = as_map(data, place, what, self.problems)
        keys = ["description", "value", *(["condition"] if self.has_conditions else [])]
        ignored = Problems()  # Heat lets these through
        check_keys(body, list(map(spell, keys)), place, what, ignored, ("condition",))
        self.problems.extend(map(soften, ignored))
        if spell("value") not in body:
            hint = f'add "{spell("value")}:"'
            self.problems.error("Each output must contain a Value key.", place.key(), hint)
        value = self.part(body, spell("value"), place)
        description = str(body.get(spell("description")) or "")
        return Output(name, place, value, self.condition(body, place), description)

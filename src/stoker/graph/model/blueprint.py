"""All the files and values that say what a stack should be, each parsed once."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker.hot import limits
from stoker.hot.attribute_reads import reads_unnamed_attributes
from stoker.hot.diagnostics import Diagnostic, Problems
from stoker.hot.environment import Environment, Given, merge_environments
from stoker.hot.files import TEMPLATE_ENDINGS
from stoker.hot.parameters import Parameter, ParameterType
from stoker.hot.source import OPERATORS, Source
from stoker.hot.template import Template, read_template
from stoker.hot.values import reveal

_READS = re.compile("get_attr|Fn::GetAtt")


@dataclass(frozen=True)
class Bundle:
    """What a user sends. It is stored as it is, as one revision of the stack."""

    template: Any
    template_name: str = "template"
    files: Mapping[str, Any] = field(default_factory=dict)
    environments: Sequence[Any] = ()
    environment_files: Sequence[str] = ()
    """Names in `files`, merged in order over `environments`."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    operator: Mapping[str, Any] = field(default_factory=dict)
    """What the server adds: `OperatorSettings.for_a_revision`."""


class Blueprint:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        own = {k: v for k, v in bundle.files.items() if not k.startswith(OPERATORS)}
        self.files = {**own, **bundle.operator.get("files", {})}
        self.problems = Problems()
        """Those of the root template and the environments."""
        self._words: dict[str, bool] = {}
        self._nested: dict[str, tuple[Template, list[Diagnostic]]] = {}
        source = Source(_not_the_operators(bundle.template_name), bundle.template, self.problems)
        self.template = read_template(source, self.problems)
        self.environment = merge_environments(
            self._environments(), self.files, self._declared_type, self.problems
        )
        for name, value in bundle.parameters.items():
            self.environment.parameters[name] = Given(value, None)
        self._operators = self._operators_environment(self.problems)
        self.connections: Mapping[str, bool] = bundle.operator.get("connections", {})
        """Their names, each with whether it is open to all."""
        self.most_resources: int = bundle.operator.get("most_resources", limits.RESOURCES)
        locked = bundle.operator.get("locked", ())
        self.registry = dataclasses.replace(
            self.environment.registry,
            operator_entries=self._operators.registry.entries,
            locked=locked,
        )
        for entry in (each for name, each in self.registry.entries.items() if name in locked):
            message = f"the operator has locked the mapping of {entry.name}"
            self.problems.error(message, entry.place, "remove this entry")

    def defaults_for(self, template: Template) -> Mapping[str, Given]:
        """A user's defaults do not reach into the operator's templates."""
        own = {} if template.source.is_operators else self.environment.parameter_defaults
        operator_entries = self._operators.parameter_defaults
        return {**operator_entries, **own} if operator_entries else own

    def mentions(self, word: str) -> bool:
        if word not in self._words:
            self._words[word] = any(
                word in str(text) for text in (self.bundle.template, *self.files.values())
            )
        return self._words[word]

    def may_read(self, attribute: str) -> bool:
        """Whether any `get_attr` may read an attribute of this name."""
        return self.mentions(attribute) or self._reads_unnamed_attributes

    @functools.cached_property
    def _reads_unnamed_attributes(self) -> bool:
        files = (name for name, content in self.files.items() if _READS.search(str(content)))
        templates = (self.template, *(self.nested(name)[0] for name in files))
        return any(reads_unnamed_attributes(each.source.data) for each in templates)

    def operators_problems(self) -> list[Diagnostic]:
        problems = Problems()
        for entry in self._operators_environment(problems).registry.entries.values():
            if entry.target in self.files:
                problems.extend(self.nested(entry.target)[1])
            elif entry.target.endswith(TEMPLATE_ENDINGS):
                problems.error(f'there is no file "{entry.target}"', entry.place)
        return list(problems)

    def _operators_environment(self, problems: Problems) -> Environment:
        written = self.bundle.operator.get("environments", {})
        sources = [Source(name, data, problems) for name, data in written.items()]
        return merge_environments(sources, self.files, self._declared_type, problems)

    def nested(self, name: str) -> tuple[Template, list[Diagnostic]]:
        """The template in one of the files, and what is wrong with it."""
        if name not in self._nested:
            problems = Problems()
            template = read_template(Source(name, self.files[name], problems), problems)
            self._nested[name] = template, list(problems)
        return self._nested[name]

    def inline(self, text: str) -> tuple[Template, list[Diagnostic]]:
        """A template given as text. It has the name of the file with that text, if there is one."""
        alike = (name for name, content in self.files.items() if content == text)
        name = next((name for name in alike if not name.startswith(OPERATORS)), None)
        if name is not None:
            return self.nested(name)
        problems = Problems()
        return read_template(Source("(inline template)", text, problems), problems), list(problems)

    def parameters(self) -> list[Parameter]:
        """Those of the root template, and of every file that is a template."""
        templates = [self.template]
        for name, content in self.files.items():
            if not isinstance(content, str) or "parameters" in content.lower():
                templates.append(self.nested(name)[0])
        return [parameter for t in templates for parameter in t.parameters.values()]

    def _environments(self) -> list[Source]:
        sources = [
            Source("environment", given, self.problems) for given in self.bundle.environments
        ]
        for name in self.bundle.environment_files:
            if name in self.files and not name.startswith(OPERATORS):
                sources.append(Source(name, self.files[name], self.problems))
            else:
                self.problems.error(f'the environment "{name}" is not among the files sent', None)
        return sources

    def _declared_type(self, name: str) -> ParameterType | None:
        return next((p.type for p in self.parameters() if p.name == name), None)


def _not_the_operators(name: str) -> str:
    return f"./{name}" if name.startswith(OPERATORS) else name


def patched(old: Bundle, new: Bundle, clear: Collection[str] = ()) -> Bundle:
    """`new`, with all that it leaves out taken from `old`, except the parameters to `clear`."""
    source = old if new.template is None else new
    declared = Blueprint(Bundle(source.template, source.template_name)).template.parameters
    earlier = Blueprint(old).environment.as_data()
    earlier["event_sinks"] = reveal(earlier["event_sinks"])
    earlier["parameters"] = {
        name: value
        for name, value in earlier["parameters"].items()
        if name in declared and name not in clear
    }
    return Bundle(
        source.template,
        source.template_name,
        {**old.files, **new.files},
        [earlier, *new.environments],
        new.environment_files,
        new.parameters,
    )

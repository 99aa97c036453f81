"""What `get_resource` and `get_attr` give, for each sort of resource."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stoker.graph.model.nodes import Reading, Result, Scope
from stoker.hot.functions.base import FunctionError
from stoker.hot.suggestions import closest, did_you_mean
from stoker.hot.values import UNKNOWN, Unknown, conceal, joined, select
from stoker.plugin import Expansion, Failure, GroupType, ResourceType
from stoker.plugin.stack import StackType

_STACK_ID_OUTPUT = "OS::stack_id"
SHOW = "show"
FOUNDED = "founded"


def _no_attribute(resource: str, name: str, known: Iterable[str]) -> FunctionError:
    message = f"The Referenced Attribute ({resource} {name}) is incorrect."
    return FunctionError(message, hint=did_you_mean(name, known), at=(1,), kind="attribute")


class Unavailable:
    """A resource that could not be made sense of. Its own error has been reported."""

    def reference(self) -> Any:
        return UNKNOWN

    def attribute(self, path: list[Any]) -> Any:
        return UNKNOWN


@dataclass(frozen=True, slots=True)
class PlainResult:
    name: str
    kind: ResourceType
    id: Any
    attributes: Mapping[str, Any]
    missing: Any = None
    """The value of the attributes that are not there: null, or UNKNOWN in a plan."""

    def reference(self) -> Any:
        return self.id

    def attribute(self, path: list[Any]) -> Any:
        declared = self.kind.attributes
        if not path:
            return {name: self.attributes.get(name, self.missing) for name in declared}
        if path[0] not in declared and path[0] != SHOW and not self.kind.any_attribute:
            raise _no_attribute(self.name, path[0], declared)
        return select(self.attributes.get(path[0], self.missing), path[1:])


@dataclass(frozen=True, slots=True)
class BeforeAndAfterResult:
    """A value that is stored as it was before a group was founded, and would be another now."""

    reading: Reading
    now: Result
    former: Result

    def reference(self) -> Any:
        return self.former.reference()

    def attribute(self, path: list[Any]) -> Any:
        return self.reading.either(self.now, self.former).attribute(path)


@dataclass(frozen=True, slots=True)
class NestedResult:
    scope: Scope

    @property
    def _wraps(self) -> str | None:
        name = self.scope.template.wraps
        return name if name in self.scope.resources else None

    def reference(self) -> Any:
        if self._wraps:
            return _Members(self.scope, {}).reference(self._wraps)
        output = self.scope.outputs.get(_STACK_ID_OUTPUT)
        if output and not output.done:
            return self.scope.reading.defer(output)
        if output and not output.error:
            return output.value
        arn = self.scope.identity.arn
        return Unknown.NEW_ID if type(arn) is Unknown else arn

    def attribute(self, path: list[Any]) -> Any:
        outputs = self.scope.outputs
        if not path:
            inner = _Members(self.scope, {}).result(self._wraps) if self._wraps else None
            forwarded = inner.attribute([]) if inner else {}
            own = {name: self._output(name) for name in outputs if name != SHOW}
            return forwarded | own if type(forwarded) is dict else forwarded
        name, *rest = path
        if name.startswith("resource."):
            _, member, *attribute = name.split(".", 2)
            return _Members(self.scope, {}).attribute(member, [*attribute, *rest])
        if name in outputs:
            return select(self._output(name), rest)
        if self._wraps:
            inner = _Members(self.scope, {}).result(self._wraps)
            return inner.attribute(path) if inner else UNKNOWN
        if name == SHOW:
            return None
        error = _no_attribute(self.scope.path[-1], name, outputs)
        error.kind = "member"  # Heat finds this only when the value is read
        raise error

    def _output(self, name: str) -> Any:
        output = self.scope.outputs[name]
        if not output.done:
            return self.scope.reading.defer(output)
        if error := output.error:
            message = f"Error in {self.scope.path[-1]} output {name}: {error.message}"
            raise FunctionError(message, kind="member")
        return output.value


@dataclass(frozen=True, slots=True)
class StackResult:
    """A nested stack whose template is a property."""

    kind: StackType
    scope: Scope

    def reference(self) -> Any:
        identity = self.scope.identity
        reference = identity.arn if self.kind.refers_by_arn else identity.id
        return Unknown.NEW_ID if type(reference) is Unknown else reference

    def attribute(self, path: list[Any]) -> Any:
        if not path:
            return {name: self.attribute([name]) for name in self.kind.attributes}
        inside = self.kind.locate(path)
        if inside is None:
            raise _no_attribute(self.scope.path[-1], path[0], self.kind.attributes)
        if inside[0] == "name":
            return self.scope.identity.name
        outputs = NestedResult(self.scope)
        if len(inside) == 1:
            return outputs.attribute([])
        return outputs.attribute(inside[1:]) if inside[1] in self.scope.outputs else None


@dataclass(slots=True)
class GroupResult:
    kind: GroupType
    scope: Scope
    expansion: Expansion
    founded: bool
    complete: bool = True
    """False if the scope holds only a sample of the members, or a guess at them."""

    def reference(self) -> Any:
        stack_id = self.scope.identity.id
        return Unknown.NEW_ID if type(stack_id) is Unknown else stack_id

    def attribute(self, path: list[Any]) -> Any:
        if not path:
            return {name: self._read(name, [], quiet=True) for name in self.kind.attributes}
        if path[0] == FOUNDED:
            return self.founded and self.scope.reading.either(True, False)
        return self._read(path[0], path[1:])

    def _read(self, name: str, path: list[Any], quiet: bool = False) -> Any:
        members = _Members(self.scope, self.expansion.data, self.complete)
        try:
            value = self.kind.read(members, name, path)
        except Failure as error:
            if quiet:
                return None
            known = () if name in self.kind.attributes else self.kind.attributes
            meant = closest(name, known) or next((e for e in known if name in e.split("_")), None)
            hint = f'did you mean "{meant}"?' if meant else None
            raise FunctionError(str(error), hint=hint, at=(1,)) from None
        return value if self.complete else UNKNOWN


@dataclass(frozen=True, slots=True)
class _Members:
    scope: Scope
    data: Mapping[str, Any]
    complete: bool = True

    @property
    def names(self) -> Sequence[str]:
        """A member that waits for its batch, and does not exist yet, is left out."""
        if self.scope.withheld:
            self.scope.reading.defer(self.scope.start)
        return [name for name, n in self.scope.resources.items() if n.result or not n.frozen]

    def reference(self, name: str) -> Any:
        return self.attribute(name, [])

    def result(self, name: str) -> Result | None:
        node = self.scope.resources.get(name)
        if node is None:
            return None
        return node.result if node.done else self.scope.result_so_far(node)

    def attribute(self, name: str, path: Sequence[Any]) -> Any:
        node, result = self.scope.resources.get(name), self.result(name)
        if result is None:
            if not self.complete or (node and not node.done):
                return UNKNOWN
            message = f"Member '{name}' not found in group resource '{self.scope.path[-1]}'."
            raise FunctionError(message, hint=did_you_mean(name, self.scope.resources), at=(1,))
        try:
            return result.attribute([str(path[0]), *path[1:]]) if path else result.reference()
        except FunctionError as error:
            error.kind = "member"  # Heat finds this only when the value is read
            raise

    def select(self, value: Any, path: Sequence[Any]) -> Any:
        return select(value, list(path))

    def join(self, values: Sequence[Any], separator: str) -> Any:
        return joined(values, separator)

    def conceal(self, value: Any) -> Any:
        return conceal(value)

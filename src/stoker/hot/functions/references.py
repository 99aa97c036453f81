"""Functions that read the stack: its parameters, resources, files and parent."""

from __future__ import annotations

from typing import Any

from stoker.hot.diagnostics import Place
from stoker.hot.functions.base import (
    Bindings,
    Function,
    FunctionError,
    expect,
    known_or,
    list_of,
    spread,
)
from stoker.hot.values import UNKNOWN, Unknown, select, unwrap

_FACADE = ("metadata", "deletion_policy", "update_policy")
_CFN_FACADE = ("Metadata", "DeletionPolicy", "UpdatePolicy")


def _get_param(args: Any, bindings: Bindings, place: Place) -> Any:
    if type(args) is str and args:
        return bindings.parameter(args)
    args = spread(args)
    if not args:
        raise FunctionError('Function "get_param" must have arguments')
    name, *path = args if type(args) is list else [args]
    if type(name) is Unknown:
        return UNKNOWN
    value = bindings.parameter(expect(str, unwrap(name), "a parameter's name"))
    return select(value, path, missing="", text_index=True)


def _get_resource(args: Any, bindings: Bindings, place: Place) -> Any:
    if type(args) is Unknown:
        return UNKNOWN
    if type(unwrap(args)) is not str:
        hint = "write {get_resource: NAME}, with no brackets"
        raise FunctionError("get_resource takes a resource's name", hint=hint, kind="reference")
    return bindings.reference(unwrap(args))


def _get_attr(args: Any, bindings: Bindings, place: Place) -> Any:
    name, *path = map(unwrap, args)
    if path and type(path[0]) is not Unknown:
        expect(str, path[0], "an attribute's name", 1)
    if type(name) is Unknown:
        return UNKNOWN
    expect(str, name, "a resource's name", 0)
    if not any(type(step) is Unknown for step in path):
        return bindings.attribute(name, path)
    if not bindings.has_resource(name):
        bindings.reference(name)  # which says why
    elif type(path[0]) is str:
        bindings.check_attribute(name, path[0])
    return UNKNOWN


def _get_attr_then_select(args: Any, bindings: Bindings, place: Place) -> Any:
    """In the first version, a group never sees the path after the attribute's name."""
    return select(_get_attr(args[:2], bindings, place), args[2:])


def _ref(args: Any, bindings: Bindings, place: Place) -> Any:
    if type(args) is Unknown:
        return UNKNOWN
    name = expect(str, unwrap(args), "the argument of Ref")
    return bindings.reference(name) if bindings.has_resource(name) else bindings.parameter(name)


def _get_file(args: Any, bindings: Bindings, place: Place) -> Any:
    return bindings.file(expect(str, args, "the argument of get_file"), place)


def _find_in_map(args: Any, bindings: Bindings, place: Place) -> Any:
    if Unknown in (kinds := list(map(type, args))):
        args = args[: kinds.index(Unknown)]
    missing = object()
    found = select(bindings.mappings(), args, missing=missing)
    if found is missing:
        raise FunctionError("Mappings has no such entry", " / ".join(map(str, args)))
    return found


GET_PARAM = Function(_get_param, "NAME, or [NAME, KEY...]", handles_marks=True, reads="parameter")
GET_RESOURCE = Function(_get_resource, "NAME", handles_marks=True, reads="resource")
GET_ATTR_THEN_SELECT = Function(
    _get_attr_then_select, "[RESOURCE, ATTRIBUTE, KEY...]", list_of(2), True, "resource"
)
GET_ATTR = Function(_get_attr, "[RESOURCE, ATTRIBUTE, KEY...]", list_of(2), True, "resource")
GET_ATTR_OR_ALL = Function(_get_attr, "[RESOURCE, ATTRIBUTE, KEY...]", list_of(1), True, "resource")
GET_FILE = Function(_get_file, "PATH", stand_ins=lambda path: known_or(path, UNKNOWN))
RESOURCE_FACADE = Function(
    lambda key, bindings, place: bindings.facade(key), " | ".join(_FACADE), _FACADE.__contains__
)
REF = Function(_ref, "NAME", handles_marks=True, reads="either")
CFN_GET_ATT = Function(_get_attr, "[RESOURCE, ATTRIBUTE]", list_of(2, 2), True, "resource")
CFN_FIND_IN_MAP = Function(
    _find_in_map, "[MAP, KEY, KEY]", list_of(3, 3), stand_ins=lambda args: args
)
CFN_RESOURCE_FACADE = Function(
    lambda key, bindings, place: bindings.facade(_FACADE[_CFN_FACADE.index(key)]),
    " | ".join(_CFN_FACADE),
    _CFN_FACADE.__contains__,
)
CFN_GET_AZS = Function(lambda region, bindings, place: ["nova"], "REGION")

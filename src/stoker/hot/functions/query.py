"""`yaql`: a query over data. The library is slow to import, so `yaql_engine` loads on first use."""

from __future__ import annotations

from typing import Any

from stoker.hot.functions.base import Function, expect, pure
from stoker.hot.values import UNKNOWN, Unknown


def _fits(args: Any) -> bool:
    if type(args) is not dict or "expression" not in args or args.keys() - {"expression", "data"}:
        return False
    if type(args["expression"]) is str:
        from stoker.hot.functions.yaql_engine import parse

        parse(args["expression"])
    return type(args["expression"]) in (str, dict)


def _query(args: dict[str, Any]) -> Any:
    from stoker.hot.functions.yaql_engine import evaluate

    expression = expect(str, args.get("expression"), "the expression", "expression")
    return evaluate(expression, args.get("data", {}))


def _check_expression(args: dict[str, Any]) -> Any:
    """No data can stand in for what a query will be given."""
    from stoker.hot.functions.yaql_engine import parse

    if type(expression := args.get("expression")) is not Unknown:
        parse(expect(str, expression, "the expression", "expression"))
    return UNKNOWN


YAQL = Function(pure(_query), "{expression: TEXT, data: VALUE}", _fits, stand_ins=_check_expression)

"""`yaql`: a query over data. The library is slow to import, so `yaql_engine` loads on first use."""

from __future__ import annotations

from typing import Any

from stoker.hot.functions.base import Function, expect, pure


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


YAQL = Function(pure(_query), "{expression: TEXT, data: VALUE}", _fits)

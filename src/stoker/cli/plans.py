"""Showing a plan."""

from __future__ import annotations

import collections
import json
from typing import Any

import click

from stoker.cli.terminal import count, plain

_STYLES = {
    "create": ("+", "green"),
    "adopt": ("+", "cyan"),
    "update": ("~", "yellow"),
    "move": (">", "cyan"),
    "replace": ("±", "red"),
    "delete": ("-", "red"),
    "retain": ("=", "cyan"),
    "use": ("=", "cyan"),
}
_EFFECTS = {"replacing": "needs a new resource", "disruptive": "interrupts it"}
_WIDTH = 50


def totals(plan: dict[str, Any]) -> str:
    counts = collections.Counter(
        (change["action"], change["certain"] or change["action"] not in ("replace", "delete"))
        for change in plan["changes"]
    )
    parts = [
        f"{counts[action, certain]} {'to' if certain else 'may'} {action}"
        for action in _STYLES
        for certain in (True, False)
        if counts[action, certain]
    ]
    if not parts:
        outputs = len(plan.get("outputs", ()))
        return (
            f"{count(outputs, 'output')} to change, and no resource." if outputs else "No changes."
        )
    return ", ".join(parts) + (f"; {plan['unchanged']} unchanged." if plan["unchanged"] else ".")


def print_plan(plan: dict[str, Any], *, err: bool = False) -> None:
    changes = plan["changes"]
    width = max((len(change["resource"]) for change in changes), default=0)
    verbs = [
        change["action"] if change["certain"] else f"may {change['action']}" for change in changes
    ]
    first_with: dict[str, str] = {}
    lines, longest = [], max(map(len, verbs), default=0)
    for change, verb in zip(changes, verbs, strict=True):
        sign, colour = _STYLES[change["action"]]
        head = click.style(f"{sign} {verb:<{longest}}", colour)
        lines.append(f"{head}  {plain(change['resource']):<{width}}  {plain(change['type'])}\n")
        details = (*_reasons(change), *_properties(change, first_with))
        lines += [f"      {plain(line)}\n" for line in details]
    click.echo("".join(lines), nl=False, err=err)
    outputs = plan.get("outputs", ())
    if outputs:
        click.echo("\n" * bool(changes) + "Outputs:", err=err)
    for output in outputs:
        click.echo(f"{click.style(*_STYLES[output['action']])} {plain(_output(output))}", err=err)
    click.echo(("\n" if changes or outputs else "") + totals(plan), err=err)


def changes_anything(plan: dict[str, Any]) -> bool:
    return plan["stack"] is None or bool(plan["changes"] or plan.get("outputs"))


def _properties(change: dict[str, Any], first_with: dict[str, str]) -> list[str]:
    """Those of a new resource. The like members of a group do not each repeat them."""
    properties = change.get("properties", {})
    like = first_with.setdefault(json.dumps([change["type"], properties]), change["resource"])
    if len(properties) > 1 and like != change["resource"]:
        return [f"with the properties of {like}"]
    return [f"{name}: {_excerpt(value)}" for name, value in properties.items()]


def _output(output: dict[str, Any]) -> str:
    if output["action"] == "delete":
        return str(output["output"])
    if output["action"] == "create":
        return f"{output['output']}: {_excerpt(output['after'])}"
    name, before, after = _narrowed(output["output"], output["before"], output["after"])
    return f"{name}: {' -> '.join(_excerpts(before, after))}"


def _reasons(change: dict[str, Any]) -> list[str]:
    lines = [change["reason"]] if change["reason"] else []
    for cause in change["causes"]:
        effect = f"  ({_EFFECTS[cause['effect']]})" if cause["effect"] in _EFFECTS else ""
        name, before, after = _narrowed(cause["property"], cause["before"], cause["after"])
        lines.append(f"{name}: {' -> '.join(_excerpts(before, after))}{effect}")
    if change["deletes_first"]:
        lines.append("the old one is deleted first")
    if change.get("simulated"):
        lines.append(f"simulated: {change['simulated']}")
    return lines


def _narrowed(name: str, before: Any, after: Any) -> tuple[str, Any, Any]:
    """Return the smallest part of a map or a list that holds the whole difference."""
    keys: list[Any] = []
    if isinstance(before, dict) and isinstance(after, dict):
        keys = [key for key in before | after if before.get(key) != after.get(key)]
        if len(keys) == 1:
            return _narrowed(f"{name}.{keys[0]}", before.get(keys[0]), after.get(keys[0]))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        keys = [index for index, item in enumerate(before) if item != after[index]]
        if len(keys) == 1:
            return _narrowed(f"{name}[{keys[0]}]", before[keys[0]], after[keys[0]])
    return name, before, after


def _excerpt(value: Any) -> str:
    text = _text(value)
    return text[: 2 * _WIDTH] + "..." * (len(text) > 2 * _WIDTH)


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).replace('"(known later)"', "(known later)")


def _excerpts(before: Any, after: Any) -> list[str]:
    """Long values are cut around the place where they first differ."""
    texts = [_text(before), _text(after)]
    alike = next((i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0)
    start = max(0, alike - _WIDTH // 3) if max(map(len, texts)) > _WIDTH else 0
    return [
        "..." * bool(start) + text[start : start + _WIDTH] + "..." * (len(text) > start + _WIDTH)
        for text in texts
    ]

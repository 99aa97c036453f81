"""Showing a plan."""

from __future__ import annotations

import collections
import json
from typing import Any

import click

from stoker.cli.terminal import plain

_STYLES = {
    "create": ("+", "green"),
    "update": ("~", "yellow"),
    "replace": ("±", "red"),
    "delete": ("-", "red"),
    "retain": ("=", "cyan"),
    "use": ("=", "cyan"),
}
_EFFECTS = {"replacing": "needs a new resource", "disruptive": "interrupts it"}
_WIDTH = 50


def totals(plan: dict[str, Any]) -> str:
    counts = collections.Counter(change["action"] for change in plan["changes"])
    parts = [f"{counts[action]} to {action}" for action in _STYLES if counts[action]]
    if not parts:
        return "No changes."
    return ", ".join(parts) + (f"; {plan['unchanged']} unchanged." if plan["unchanged"] else ".")


def print_plan(plan: dict[str, Any], *, err: bool = False) -> None:
    changes = plan["changes"]
    width = max((len(change["resource"]) for change in changes), default=0)
    verbs = [
        change["action"] if change["certain"] else f"may {change['action']}" for change in changes
    ]
    for change, verb in zip(changes, verbs, strict=True):
        sign, colour = _STYLES[change["action"]]
        head = click.style(f"{sign} {verb:<{max(map(len, verbs))}}", colour)
        click.echo(
            f"{head}  {plain(change['resource']):<{width}}  {plain(change['type'])}", err=err
        )
        for line in _reasons(change):
            click.echo(f"      {plain(line)}", err=err)
    click.echo(("\n" if changes else "") + totals(plan), err=err)


def _reasons(change: dict[str, Any]) -> list[str]:
    lines = [change["reason"]] if change["reason"] else []
    for cause in change["causes"]:
        effect = f"  ({_EFFECTS[cause['effect']]})" if cause["effect"] in _EFFECTS else ""
        name, before, after = _narrowed(cause["property"], cause["before"], cause["after"])
        lines.append(f"{name}: {' -> '.join(_excerpts(before, after))}{effect}")
    if change["deletes_first"]:
        lines.append("the old one is deleted first, since the two cannot both exist")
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


def _excerpts(before: Any, after: Any) -> list[str]:
    """Long values are cut around the place where they first differ."""
    texts = [json.dumps(value, ensure_ascii=False) for value in (before, after)]
    texts = [text.replace('"(known later)"', "(known later)") for text in texts]
    alike = next((i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0)
    start = max(0, alike - _WIDTH // 3) if max(map(len, texts)) > _WIDTH else 0
    return [
        "..." * bool(start) + text[start : start + _WIDTH] + "..." * (len(text) > start + _WIDTH)
        for text in texts
    ]

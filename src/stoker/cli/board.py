"""Live progress: finished actions scroll up, and running ones stay at the bottom."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from stoker.cli.terminal import plain

_MOST_LINES = 12
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


@dataclass
class _Running:
    since: float
    reason: str


class _Board:
    def __init__(self) -> None:
        self.console = Console(highlight=False)
        self._running: dict[str, _Running] = {}

    def render(self) -> Group:
        now, running = time.time(), list(self._running.items())
        lines = [
            Text.assemble(
                (_SPINNER[int(now * 10) % len(_SPINNER)], "yellow"),
                plain(f" {name}"),
                (plain(f"  {max(0, now - work.since):.0f} s  {work.reason}"), "dim"),
                no_wrap=True,
                overflow="ellipsis",
            )
            for name, work in running[-_MOST_LINES:]
        ]
        more = len(running) - len(lines)
        return Group(*lines, *([Text(f"  and {more} more", "dim")] if more else []))

    def show(self, event: dict[str, Any]) -> None:
        name, reason = event["resource"], event["reason"].partition("\n")[0]
        action, _, status = event["status"].partition("_")
        if name is None or action == "SIGNAL":
            return
        if status != "IN_PROGRESS":
            since = self._running.pop(name, _Running(event["time"], "")).since
            took = f" in {event['time'] - since:.1f} s" if event["time"] - since >= 0.1 else ""
            words = f"{action} {status}".lower() + took + (f": {reason}" if reason else "")
            sign = ("✓ ", "green") if status == "COMPLETE" else ("✗ ", "red")
            self.console.print(Text.assemble(sign, plain(name), (plain(f"  {words}"), "dim")))
        elif name not in self._running:
            self._running[name] = _Running(event["time"], reason)
        elif reason.startswith("waiting"):
            self._running[name].reason = reason
        elif reason:
            self.console.print(Text(plain(f"  {name}: {reason}"), "dim"))


@contextlib.contextmanager
def live_board() -> Iterator[Callable[[dict[str, Any]], None]]:
    board = _Board()
    with Live(get_renderable=board.render, console=board.console, transient=True):
        yield board.show

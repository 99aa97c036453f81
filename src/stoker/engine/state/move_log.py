"""The moves that a root stack has made, kept so that a rollback or a revert can undo them.

It is one document, committed with the moves themselves.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from stoker.engine.runtime import clock
from stoker.engine.state.stack import State
from stoker.store import revisions
from stoker.store.documents import MOVES, NO_PROJECT
from stoker.store.records import Document
from stoker.store.transaction import Transaction

Path = tuple[str, ...]
ANY_MEMBER = "/"
"""In a path: each member of a group, even a later one. No resource can have this name."""


class Round(NamedTuple):
    """Moves that were made at once, each as its two paths."""

    revision: int
    in_rollback: bool
    """It was made in the rollback of that revision."""
    operation_id: str
    moves: Sequence[Sequence[Sequence[str]]]


class MoveLog:
    def __init__(self, tx: Transaction, state: State) -> None:
        self._state = state
        self._id = str(uuid.uuid5(uuid.UUID(state.root.id), MOVES))
        stored = state.batch.documents.get(self._id) or tx.get(Document, self._id)
        self.rounds = [Round(*each) for each in stored.body["rounds"]] if stored else []
        known = revisions.of_root(tx, state.root.id) if stored else []
        self._numbers = {each.id: each.number for each in known}

    def number_of(self, revision_id: str | None) -> int:
        return self._numbers.get(revision_id or "", 0)

    def since(self, revision: int) -> list[Round]:
        """Those made by later revisions, or by the rollback of this one."""
        return [r for r in self.rounds if (r.revision, r.in_rollback) > (revision, False)]

    def add(self, made: Round) -> None:
        """This also drops the rounds that no revert to a kept revision could undo."""
        self.rounds = [*self.since(min(self._numbers.values(), default=0)), made]
        root, body = self._state.root, {"rounds": [list(each) for each in self.rounds]}
        whose: dict[str, Any] = {"project": NO_PROJECT, "kind": MOVES, "subject": root.id}
        document = Document(id=self._id, created_at=clock.now(), body=body, **whose)
        self._state.batch.documents[self._id] = document


def earlier_paths(path: Path, rounds: Sequence[Round]) -> Iterator[Path | None]:
    """Where a resource was before each round, the latest first.

    It ends with None for a resource that has taken a name since another moved away from that.
    """
    for made in reversed(rounds):
        left = max((len(old) for old, _ in made.moves if _is_within(path, old)), default=0)
        arrivals = (move for move in made.moves if _is_within(path, move[1]))
        old, new = max(arrivals, key=lambda move: len(move[1]), default=((), ()))
        if left > len(new):
            yield None
            return
        start = (path[at] if name == ANY_MEMBER else name for at, name in enumerate(old))
        yield (path := (*start, *path[len(new) :]))


def _is_within(path: Path, start: Sequence[str]) -> bool:
    pairs = zip(start, path, strict=False)
    return len(path) >= len(start) and all(name in (own, ANY_MEMBER) for name, own in pairs)

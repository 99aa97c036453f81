"""What is kept in memory from one pass to the next."""

from __future__ import annotations

import threading

from stoker.engine.reconcile.passes import LiveStack
from stoker.graph.model.blueprint import Blueprint, Bundle
from stoker.store.database import Database
from stoker.store.errors import Fenced
from stoker.store.records import Revision

_MOST_STACKS = 200
_MOST_INSTANCES = 20_000
_MOST_BLUEPRINTS = 32


class LiveStacks:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[str, LiveStack] = {}

    def take(self, root_id: str) -> LiveStack | None:
        with self._lock:
            return self._kept.pop(root_id, None)

    def keep(self, live: LiveStack) -> None:
        if live.state.root.deleted_at is not None:
            return
        with self._lock:
            kept = self._kept
            kept[live.root_id] = live
            size = sum(len(each.state.instances) for each in kept.values())
            while len(kept) > _MOST_STACKS or (size > _MOST_INSTANCES and len(kept) > 1):
                size -= len(kept.pop(next(iter(kept))).state.instances)


class Blueprints:
    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._offered: dict[str, Blueprint] = {}

    def offer(self, revision_id: str, blueprint: Blueprint) -> None:
        """Spare the first pass of a revision from parsing its files again."""
        with self._lock:
            self._offered[revision_id] = blueprint
            if len(self._offered) > _MOST_BLUEPRINTS:
                del self._offered[next(iter(self._offered))]

    def get(self, revision_id: str) -> Blueprint:
        with self._lock:
            if revision_id in self._offered:
                return self._offered.pop(revision_id)
        with self._database.reading() as tx:
            revision = tx.get(Revision, revision_id)
        if revision is None:
            raise Superseded
        return Blueprint(Bundle(**revision.bundle))


class Superseded(Fenced):
    """A newer request has taken over, so the pass must begin again."""

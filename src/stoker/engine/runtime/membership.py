"""This server's place among those that share the database.

Each sends a heartbeat once a second. If one misses them for `_DEAD_SECONDS`, another evicts it and
takes over its stacks. A server stops calling resource types well before that, by its own clock, so
that one which was only paused or cut off does not act on a stack that is no longer its own.
"""

from __future__ import annotations

import logging
import math
import secrets
import socket
import time
from dataclasses import dataclass
from pathlib import Path

from stoker.store import nodes, scheduling
from stoker.store.database import SET_UP, Database
from stoker.store.errors import StoreError

logger = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
LEASE_SECONDS = 4.0
_DEAD_SECONDS = 7.0


def _clock() -> float:
    """Unlike the monotonic clock, this one goes on while the machine sleeps."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


@dataclass
class Lease:
    """A server's right to act, from when it joins until it is evicted."""

    node: str
    until: float = math.inf
    lost: bool = False

    @property
    def in_doubt(self) -> bool:
        """The lease has run out, and the next heartbeat will tell whether it is renewed."""
        return not self.lost and _clock() > self.until


class Membership:
    def __init__(self, database: Database, home: Path) -> None:
        self._database, self.host = database, host_id(home)
        self.lease = Lease("", lost=True)
        self.is_leader = not database.backend.shared
        """The oldest server is the leader, and alone runs the outbox and retention."""
        self.count = 1
        self._beat_at = self._in_touch_since = -math.inf

    def join(self) -> None:
        """A state folder has one server at a time, so an earlier one of this host is dead."""
        database, shared = self._database, self._database.backend.shared
        with database.writing(SET_UP) as tx:
            if not shared and not tx.backend.alone(tx.connection):
                raise StoreError(
                    "another server uses this SQLite file: for several, use PostgreSQL"
                )
            for node in nodes.every(tx):
                if node.host == self.host or not shared:
                    tx.backend.disconnect(tx.connection, node.process)
                    nodes.remove(tx, node.id)
            if not shared:  # it may have been restored from another machine's backup
                scheduling.move_all_to(tx, self.host)
        self._register()

    def beat(self) -> bool:
        """True if a server has been evicted since the last beat, this one included."""
        began, lease = _clock(), self.lease
        with self._database.writing(None, urgent=True) as tx:
            alive, everyone = nodes.heartbeat(tx, lease.node), nodes.every(tx)
        if not alive:
            logger.warning("this server was silent for too long, and has lost its stacks to others")
            lease.lost, self.is_leader = True, False
            self._register()
            return True
        # After an outage everyone looks silent, so each is first given the time to speak.
        if _clock() > self._beat_at + LEASE_SECONDS:
            self._in_touch_since = _clock()
        self._beat_at, lease.until = began, began + LEASE_SECONDS
        self.is_leader, self.count = everyone[0].id == lease.node, len(everyone)
        if began < self._in_touch_since + LEASE_SECONDS:
            return False
        silent = [n for n in everyone if n.silent_for > _DEAD_SECONDS and n.id != lease.node]
        return sum(map(self._evict, silent)) > 0

    def leave(self) -> None:
        self.lease.lost = True
        with self._database.writing(None, urgent=True) as tx:
            nodes.remove(tx, self.lease.node)

    def _register(self) -> None:
        database, began = self._database, _clock()
        node_id = f"{self.host}/{secrets.token_hex(4)}"
        with database.writing(None, urgent=True) as tx:
            nodes.join(tx, nodes.Node(node_id, self.host, database.process, socket.gethostname()))
        self.lease = Lease(node_id, began + LEASE_SECONDS if database.backend.shared else math.inf)

    def _evict(self, node: nodes.Node) -> bool:
        with self._database.writing(None, urgent=True) as tx:
            tx.backend.disconnect(tx.connection, node.process)
            if gone := nodes.remove(tx, node.id, _DEAD_SECONDS):
                logger.warning("the server %s on %s is silent: taking over", node.id, node.name)
        return gone


def host_id(home: Path) -> str:
    """The id of a state folder, and so of the local cloud in it."""
    path = home / "host"
    try:
        if not path.exists() or not path.read_text().strip():
            path.write_text(secrets.token_hex(8) + "\n")
        return path.read_text().strip()
    except (OSError, UnicodeError) as error:
        raise StoreError(f"{path} cannot be used: {error}") from None

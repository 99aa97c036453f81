"""All the records at one moment, with an index, and a draft in which to change them."""

from __future__ import annotations

import copy
import pickle
from collections.abc import Iterable, Iterator
from typing import Any

from stoker.providers.local.model.records import Balancer, FloatingIP, R, Record, Server

_Term = str | type[Record]
"""The index finds records by their kind, and by each text in their fields."""
AUTOMATIC = "(automatic)"
"""What every stand-in mentions."""
_NOT_INDEXED = frozenset({"id", "project", "stack_id", "stack_name", "details"})


class Records:
    """The records at one moment."""

    def __init__(self) -> None:
        self.signal_socket = ""
        self.signal_addresses: list[list[Any]] = []
        """Each host and port that has been in a signal URL. Servers keep all of them working."""
        self.settings: dict[str, Any] = {}
        """The server's settings that the keeper acts on."""
        self._by_id: dict[str, Record] = {}
        self._positions: dict[str, int] = {}
        self._index: dict[_Term, set[str]] = {}
        """Later moments share the index and the positions, so nothing is ever taken out of them.
        What they find must be checked against the records."""

    @property
    def by_id(self) -> dict[str, Record]:
        return self._by_id

    @property
    def header(self) -> dict[str, Any]:
        addresses = self.signal_addresses if self._by_id else []
        signals = {"signal_socket": self.signal_socket, "signal_addresses": addresses}
        return {**signals, "settings": self.settings}

    def with_changes(
        self, removed: Iterable[str], changed: Iterable[tuple[int, Record]]
    ) -> Records:
        """A later moment. Each changed record comes with its place in the order of all."""
        later = copy.copy(self)
        later._by_id = self._by_id.copy()
        for key in removed:
            later._by_id.pop(key, None)
        for position, record in changed:
            later._by_id[record.id], self._positions[record.id] = record, position
            texts = _texts([v for name, v in vars(record).items() if name not in _NOT_INDEXED])
            terms: list[_Term] = [type(record), *texts, *[AUTOMATIC] * record.automatic]
            for term in terms:
                self._index.setdefault(term, set()).add(record.id)
        return later

    def all(self, kind: type[R], mentioning: str = "") -> Iterator[R]:
        """In the order in which they were added.

        `mentioning` only saves time: it leaves out most of those that have this text in no field.
        """
        return filter(None, (self.get(kind, each.id) for each in self.peek(kind, mentioning)))

    def where(self, kind: type[R], **equal: str) -> list[R]:
        """Those whose fields have these values, in the order in which they were added."""
        text = next((value for name, value in equal.items() if name not in _NOT_INDEXED), "")
        return [
            self.need(kind, each.id)
            for each in self.peek(kind, text)
            if all(getattr(each, name) == value for name, value in equal.items())
        ]

    def peek(self, kind: type[R], mentioning: str = "") -> Iterator[R]:
        """Like `all`, but a draft does not copy them, so they must not be changed."""
        term: _Term = mentioning or kind
        keys = list(self._by_id) if term is Record else self._candidates(term)
        return (each for each in map(self._by_id.get, keys) if isinstance(each, kind))

    def get(self, kind: type[R], record_id: str | None) -> R | None:
        record = self._by_id.get(record_id or "")
        return record if isinstance(record, kind) else None

    def need(self, kind: type[R], record_id: str) -> R:
        """A record that another one refers to, and which therefore exists."""
        record = self.get(kind, record_id)
        if record is None:
            raise LookupError(f"the local cloud's records lack the {kind.noun} {record_id}")
        return record

    def add(self, record: R) -> R:
        raise TypeError("records are changed only within a change of the ledger")

    def remove(self, record: Record) -> None:
        raise TypeError("records are changed only within a change of the ledger")

    @property
    def need_keeper(self) -> bool:
        kinds = Server, FloatingIP, Balancer
        return any(not self._by_id.keys().isdisjoint(self._indexed(kind)) for kind in kinds)

    def _indexed(self, term: _Term) -> set[str]:
        return self._index.get(term, set()).copy()  # another thread may be adding to it

    def _candidates(self, term: _Term) -> list[str]:
        return sorted(self._indexed(term), key=self._positions.__getitem__)


class Draft(Records):
    """Records to change. Each is copied when it is first handed out, so only those can differ."""

    def __init__(self, before: Records) -> None:
        vars(self).update(vars(before), **copy.deepcopy(before.header))
        self.before, self._by_id = before, before.by_id.copy()
        self._own: dict[str, None] = {}
        self._whole = False

    @property
    def by_id(self) -> dict[str, Record]:
        self._whole = True
        for key in list(self._by_id):
            self.get(Record, key)
        return self._by_id

    def get(self, kind: type[R], record_id: str | None) -> R | None:
        record = super().get(kind, record_id)
        if record is None or record.id in self._own:
            return record
        copied: R = pickle.loads(pickle.dumps(record))  # many times faster than deepcopy
        return self.add(copied)

    def add(self, record: R) -> R:
        self._by_id[record.id], self._own[record.id] = record, None
        return record

    def remove(self, record: Record) -> None:
        self._by_id.pop(record.id, None)
        self._own[record.id] = None

    def changes(self) -> tuple[list[str], list[Record]]:
        """The ids that have been removed, and the records that are new or differ."""
        old, new = self.before.by_id, self._by_id
        keys = old | new if self._whole else self._own
        removed = [key for key in keys if key in old and key not in new]
        return removed, [new[key] for key in keys if key in new and new[key] != old.get(key)]

    def _indexed(self, term: _Term) -> set[str]:
        own = (key for key in self._own if type(term) is str or type(self._by_id.get(key)) is term)
        return super()._indexed(term).union(own)

    def _candidates(self, term: _Term) -> list[str]:
        indexed, old = self._indexed(term), self.before.by_id
        added = [key for key in self._own if key in indexed and key not in old]
        return sorted(filter(old.__contains__, indexed), key=self._positions.__getitem__) + added


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(item)

"""What a pass writes in one commit."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from stoker.instance import Instance
from stoker.store.records import Delivery, Document, Event, Message, Stack
from stoker.store.transaction import Transaction


@dataclass
class Batch:
    """What a pass has changed since its last commit."""

    new: dict[Any, None] = field(default_factory=dict)
    changed: dict[Any, None] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    """Ids of instances."""
    events: list[Event] = field(default_factory=list)
    documents: dict[str, Document | None] = field(default_factory=dict)
    deliveries: dict[str, Delivery | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def write_batch(tx: Transaction, batch: Batch) -> None:
    tx.delete(Instance, batch.removed)
    for kind in (Stack, Instance, Message):
        tx.insert([record for record in batch.new if type(record) is kind])
        tx.update([record for record in batch.changed if type(record) is kind])
    tx.insert(batch.events)
    for records, by_id in ((Document, batch.documents), (Delivery, batch.deliveries)):
        tx.delete(records, by_id.keys())
        tx.insert([record for record in by_id.values() if record])

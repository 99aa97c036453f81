"""Purging old events and revisions, deleted stacks, and what passes leave behind."""

from __future__ import annotations

from stoker.engine.actions import mailboxes, orphans
from stoker.engine.runtime import clock
from stoker.engine.runtime.process import Retention
from stoker.store import contents, leases, retention, revisions, scheduling, stacks
from stoker.store.database import Database

_DAY = 86400.0
_ANSWERS_SECONDS = 60.0


def purge(database: Database, kept: Retention) -> None:
    now, more = clock.now(), True
    events_before, stacks_before = now - kept.events * _DAY, now - kept.deleted_stacks * _DAY
    while more:
        with database.writing(None) as tx:
            more = retention.forget_events(tx, events_before)
    with database.writing(None) as tx:
        mailboxes.forget_old_mailboxes(tx)
        orphans.forget_old_tombstones(tx)
        leases.forget_passed(tx)
        scheduling.forget_answers(tx, now - _ANSWERS_SECONDS)
        retention.forget_operations(tx, events_before)
        retention.forget_nested_stacks(tx, stacks_before)
        marked = retention.deleted_roots(tx, stacks_before)
        to_trim = {*revisions.roots_with_expired(tx, events_before)}
        to_trim.update(contents.roots_to_check(tx.connection, now))
    for root_id in to_trim:
        with database.writing(root_id) as tx:
            revisions.forget_expired(tx, root_id, events_before)
            contents.forget_unused(tx.connection, root_id, next_check=now + _DAY)
    for root_id in marked:
        with database.writing(root_id) as tx:
            if retention.deleted_roots(tx, stacks_before, root_id):  # an import may have reused it
                stacks.purge(tx, root_id)

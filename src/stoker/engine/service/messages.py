"""Leaving a message for a stack's pass, which reads it in `reconcile/inbox.py`."""

from __future__ import annotations

import threading

from stoker.engine.reconcile.inbox import ANSWER_SECONDS
from stoker.engine.runtime import clock, notifications
from stoker.engine.runtime.errors import Refused
from stoker.engine.workers.worker import Worker
from stoker.store.errors import Outage
from stoker.store.records import Message


def send(worker: Worker, message: Message) -> bool:
    """Leave a message. False if no answer comes in a while, though it is still delivered."""
    runtime = worker.runtime
    notified, deadline = threading.Event(), clock.now() + ANSWER_SECONDS
    with runtime.notifications.following(notifications.answered(message.root_id), notified.set):
        with runtime.database.writing(message.root_id) as tx:
            message_id = tx.insert_numbered(message)
            worker.wake(tx, message.root_id)
        while clock.now() < deadline and not runtime.stopping.is_set():
            notified.wait(1)
            notified.clear()
            try:
                with runtime.database.reading() as tx:
                    answered = tx.get(Message, message_id)
            except Outage:  # it is stored, and an error would make the client send it again
                return False
            if answered and answered.refusal is not None:
                raise Refused(answered.refusal)
            if answered is None or answered.answered_at is not None or answered.deferred:
                return True
    return False

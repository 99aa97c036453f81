"""Leaving a message for a stack's pass, which reads it in `inbox`."""

from __future__ import annotations

import threading
import time

from stoker.engine.runtime import notifications
from stoker.engine.runtime.errors import Refused
from stoker.engine.workers.worker import Worker
from stoker.store.errors import Outage
from stoker.store.records import Message

_ANSWER_SECONDS = 30.0


def send(worker: Worker, message: Message) -> None:
    """Leave a message, and wait a while for its answer. It is delivered even if none comes."""
    runtime = worker.runtime
    bell, deadline = threading.Event(), time.monotonic() + _ANSWER_SECONDS
    with runtime.notifications.following(notifications.answered(message.root_id), bell.set):
        with runtime.database.writing(message.root_id) as tx:
            message_id = tx.insert_numbered(message)
            worker.wake(tx, message.root_id)
        while time.monotonic() < deadline and not runtime.stopping.is_set():
            bell.wait(1)
            bell.clear()
            try:
                with runtime.database.reading() as tx:
                    answered = tx.get(Message, message_id)
            except Outage:  # an error would have its sender send it again
                return
            if answered and answered.refusal is not None:
                raise Refused(answered.refusal)
            if answered is None or answered.answered_at is not None or answered.deferred:
                return

"""Delivering hooks and events, outside any pass, so that a dead receiver holds up nothing else.

A delivery is a row, which is changed only after its receiver has answered. So a crash repeats a
call, with the same id, and never loses one. The leader makes all calls, on one event loop.

A receiver gets one call at a time about each resource. Newer work may withdraw a hook while its
call is under way, so that call is also a document: after a crash it is repeated before the next.
"""

from __future__ import annotations

import asyncio
import collections
import contextlib
import datetime
import functools
import json
import logging
import math
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from standardwebhooks import Webhook

from stoker.backoff import back_off
from stoker.engine.reconcile.inbox import ANSWER, HOOK_SENT
from stoker.engine.runtime import clock, egress, notifications
from stoker.engine.runtime.process import Runtime
from stoker.engine.workers import sinks
from stoker.store import deliveries, documents
from stoker.store.documents import NO_PROJECT
from stoker.store.errors import Outage
from stoker.store.records import Delivery, Document, Message
from stoker.store.transaction import Transaction

logger = logging.getLogger(__name__)

_POLL_SECONDS = 2.0
_GATHER_SECONDS = 0.02
_LONGEST_BACK_OFF = 15.0
_AT_ONCE = 16
"""Calls to one URL: of the hooks of each root stack, and of all event sinks together."""
_CALL = "hook call"


class _Queued(NamedTuple):
    delivery: Delivery
    slots: tuple[str, str]
    lane: tuple[str, ...]


class Outbox:
    def __init__(self, runtime: Runtime, wake: Callable[[Transaction, str], None]) -> None:
        self._database, self._membership, self._wake = runtime.database, runtime.membership, wake
        self._woken = threading.Event()
        runtime.notifications.subscribe(notifications.DELIVERIES, self._woken.set)
        self._send = functools.partial(_send, runtime.egress)
        self._calls: dict[str, Delivery] = {}
        self._queued: dict[str, _Queued] = {}
        """What is due. Each is read once, however long it waits for its turn."""
        self._interrupted: dict[str, Delivery] | None = None
        """The calls that an earlier leader had under way. None until this one has read them."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="stoker-outbox", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._woken.set()
        self._thread.join(5)

    def _run(self) -> None:
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        while not self._stopping:
            self._woken.clear()
            if not (leads := self._membership.is_leader):
                self._interrupted, self._queued = None, {}
            try:
                seconds = self._send_due() if leads else _POLL_SECONDS
            except Outage:
                seconds = _POLL_SECONDS
            except Exception:
                logger.exception("deliveries could not be read")
                seconds = _POLL_SECONDS
            # With no call under way, the loop has nothing else to do and may be blocked.
            deadline = time.monotonic() + seconds
            while self._calls and not self._woken.is_set() and time.monotonic() < deadline:
                await asyncio.sleep(_GATHER_SECONDS)
            self._woken.wait(max(0, deadline - time.monotonic()))
            await asyncio.sleep(_GATHER_SECONDS)

    def _send_due(self) -> float:
        """Returns how long there is nothing more to do."""
        now = clock.now()
        with self._database.reading() as tx:
            waiting = deliveries.waiting(tx)
            due = [key for key, moment in waiting if moment <= now and key not in self._calls]
            found = ((key, self._queued.get(key) or _queue(tx.get(Delivery, key))) for key in due)
            self._queued = {key: queued for key, queued in found if queued}
            if self._interrupted is None:
                left = (Delivery(**each.body) for each in documents.search(tx, NO_PROJECT, _CALL))
                self._interrupted = {each.id: each for each in left if each.id not in self._calls}
        busy = collections.Counter(map(_slots, self._calls.values()))
        lanes = set(map(_lane, self._calls.values()))
        again = filter(None, map(_queue, self._interrupted.values()))
        for delivery, slots, lane in (*again, *self._queued.values()):
            if busy[slots] < _AT_ONCE and lane not in lanes:
                busy[slots] += 1
                lanes.add(lane)
                self._queued.pop(delivery.id, None)
                self._calls[delivery.id] = delivery
                repeats = self._interrupted.pop(delivery.id, None) is not None
                self._tasks.add(task := asyncio.create_task(self._deliver(delivery, repeats)))
                task.add_done_callback(self._tasks.discard)
        return min([_POLL_SECONDS, *(moment - now for _, moment in waiting if moment > now)])

    async def _deliver(self, delivery: Delivery, repeats: bool) -> None:
        try:
            await (
                self._feed_sink(delivery)
                if delivery.is_sink
                else self._call_hook(delivery, repeats)
            )
        except Outage:
            await asyncio.sleep(_POLL_SECONDS)
        except Exception:
            logger.exception("a delivery could not be recorded")
            await asyncio.sleep(_POLL_SECONDS)
        finally:
            del self._calls[delivery.id]
            self._woken.set()

    async def _call_hook(self, hook: Delivery, repeats: bool) -> None:
        with self._database.writing(hook.root_id) as tx:
            if (fresh := tx.get(Delivery, hook.id)) is None and not repeats:
                return None
            hook = fresh or hook
            if not hook.expires:
                hook.expires = clock.now() + hook.timeout
                tx.update([hook])
                self._tell_pass(tx, hook, HOOK_SENT, deadline=hook.expires)
            call = _call_of(hook)
            tx.delete(Document, [call.id])
            tx.insert([call])
        status, error = 0, "it timed out"
        if (seconds := hook.expires - clock.now()) > 0:
            with contextlib.suppress(TimeoutError):
                status, error = await asyncio.wait_for(self._send(hook, hook.body), seconds)
        with self._database.writing(hook.root_id) as tx:
            tx.delete(Document, [call.id])
            stored = tx.get(Delivery, hook.id)
            if stored is None:
                return None
            if status not in (200, 202, 204) and clock.now() < (stored.expires or math.inf):
                return _put_off(tx, stored, error)
            if status == 202 and not stored.expires:  # it was asked anew, and needs its deadline
                return None
            tx.delete(Delivery, [hook.id])
            if status in (200, 204):
                self._tell_pass(tx, hook, ANSWER, veto="")
        return None

    def _tell_pass(self, tx: Transaction, hook: Delivery, kind: str, **body: Any) -> None:
        where: dict[str, Any] = {"root_id": hook.root_id, "instance_id": hook.instance_id}
        tx.insert([Message(**where, kind=kind, body={"id": hook.id, **body})])
        self._wake(tx, hook.root_id)

    async def _feed_sink(self, sink: Delivery) -> None:
        with self._database.reading() as tx:
            notices = sinks.unsent(tx, tx.get(Delivery, sink.id) or sink)
        after, failure = sink.after, ""
        for number, notice in notices:
            status, error = await self._send(sink, notice) if notice else (200, "")
            if not 200 <= status < 300:
                failure = error
                break
            after = number
        with self._database.writing(sink.root_id) as tx:
            if stored := tx.get(Delivery, sink.id):
                stored.attempts *= after == sink.after
                stored.after, stored.error = after, ""
                _put_off(tx, stored, failure) if failure else sinks.move_on(tx, stored)


def _call_of(hook: Delivery) -> Document:
    return Document(
        id=str(uuid.uuid5(uuid.UUID(hook.id), _CALL)),
        project=NO_PROJECT,
        kind=_CALL,
        subject=hook.root_id,
        created_at=clock.now(),
        body=dict(vars(hook)),
    )


def _queue(delivery: Delivery | None) -> _Queued | None:
    return _Queued(delivery, _slots(delivery), _lane(delivery)) if delivery else None


def _slots(delivery: Delivery) -> tuple[str, str]:
    return delivery.url, "" if delivery.is_sink else delivery.root_id


def _lane(delivery: Delivery) -> tuple[str, ...]:
    return delivery.root_id, delivery.url, delivery.body.get("resource", delivery.id)


def _put_off(tx: Transaction, delivery: Delivery, error: str) -> None:
    pause = back_off(delivery.attempts, first=0.5, longest=_LONGEST_BACK_OFF)
    delivery.due = clock.now() + pause
    delivery.attempts, delivery.error = delivery.attempts + 1, error
    tx.update([delivery])


async def _send(policy: egress.Egress, delivery: Delivery, body: dict[str, Any]) -> tuple[int, str]:
    """The status, or 0, and what to tell the user if that will not do."""
    content, now = json.dumps(body), datetime.datetime.now(datetime.UTC)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Stoker",
        "webhook-id": body["id"],
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if delivery.secret:
        headers["webhook-signature"] = Webhook(delivery.secret).sign(body["id"], now, content)
    try:
        status = await egress.post(policy, delivery.url, content.encode(), headers)
    except egress.Unreachable as error:
        return 0, str(error)
    return status, f"it answered {status}"

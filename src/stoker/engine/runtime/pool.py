"""A pool of threads that stacks share fairly, even when some of their calls never return.

Stacks take turns. A job that has run for `_SLOW_SECONDS` stops counting against the shared limit
and counts only against its own stack's, so slow jobs cannot keep other stacks waiting.
"""

from __future__ import annotations

import collections
import threading
import time
from collections.abc import Callable

_SHARED = 64
_FOR_ONE = 32
_SLOW_SECONDS = 0.3

Job = Callable[[], None]


class FairPool:
    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._waiting: dict[str, collections.deque[Job]] = {}
        self._running: dict[Job, str] = {}
        self._counts: collections.Counter[str] = collections.Counter()
        self._recent: dict[Job, float] = {}
        self._idle, self._waking, self._closed = 0, False, False

    def submit(self, owner: str, job: Job) -> None:
        """The job must not raise."""
        with self._changed:
            self._waiting.setdefault(owner, collections.deque()).append(job)
            self._wake_one()

    def give_up(self, job: Job) -> None:
        """Stop counting a job that may never return. Its thread cannot be stopped."""
        with self._changed:
            self._forget(job)

    def tick(self) -> None:
        """Call this several times a second, to find the jobs that have become slow."""
        with self._changed:
            since = time.monotonic() - _SLOW_SECONDS
            self._recent = {job: began for job, began in self._recent.items() if began > since}
            self._wake_one()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _wake_one(self) -> None:
        """Wake or start one thread, which wakes the next. Quick jobs then need few switches."""
        if self._waking or self._next_owner() is None:
            return
        if self._idle:
            self._idle -= 1
            self._changed.notify()
        else:
            try:
                threading.Thread(target=self._serve, name="stoker-call", daemon=True).start()
            except RuntimeError:  # the system has no more threads, and the next tick tries again
                return
        self._waking = True

    def _next_owner(self) -> str | None:
        owners = self._waiting if len(self._recent) < _SHARED else ()
        return next((owner for owner in owners if self._counts[owner] < _FOR_ONE), None)

    def _serve(self) -> None:
        with self._changed:
            self._waking = False
            while not self._closed:
                if (owner := self._next_owner()) is not None:
                    self._run_one_of(owner)
                elif self._idle >= _SHARED:
                    return
                else:
                    self._idle += 1
                    self._changed.wait()
                    self._waking = False

    def _run_one_of(self, owner: str) -> None:
        jobs = self._waiting.pop(owner)
        job = jobs.popleft()
        if jobs:
            self._waiting[owner] = jobs  # at the back of the queue
        self._running[job], self._recent[job] = owner, time.monotonic()
        self._counts[owner] += 1
        self._wake_one()
        self._changed.release()
        try:
            job()
        finally:
            self._changed.acquire()
            self._forget(job)

    def _forget(self, job: Job) -> None:
        self._recent.pop(job, None)
        if (owner := self._running.pop(job, None)) is not None:
            self._counts[owner] -= 1
            if not self._counts[owner]:
                del self._counts[owner]

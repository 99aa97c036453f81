"""A bounded pool of threads, at which stacks take turns: a large one cannot starve the rest."""

from __future__ import annotations

import collections
import threading
from collections.abc import Callable

_THREADS = 64
_FOR_ONE = 32


class FairPool:
    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._waiting: dict[str, collections.deque[Callable[[], None]]] = {}
        self._running: collections.Counter[str] = collections.Counter()
        self._threads = self._idle = self._roused = 0
        self._closed = False

    def submit(self, owner: str, job: Callable[[], None]) -> None:
        """The job must not raise."""
        with self._changed:
            self._waiting.setdefault(owner, collections.deque()).append(job)
            self._rouse()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _rouse(self) -> None:
        """One thread at a time, which rouses the next: quick jobs then need few switches."""
        if self._roused or self._next_owner() is None:
            return
        if self._idle:
            self._idle, self._roused = self._idle - 1, 1
            self._changed.notify()
        elif self._threads < _THREADS:
            self._threads, self._roused = self._threads + 1, 1
            threading.Thread(target=self._serve, name="stoker-call", daemon=True).start()

    def _next_owner(self) -> str | None:
        return next((owner for owner in self._waiting if self._running[owner] < _FOR_ONE), None)

    def _serve(self) -> None:
        with self._changed:
            self._roused = 0
            while not self._closed:
                if (owner := self._next_owner()) is None:
                    self._idle += 1
                    self._changed.wait()
                    self._roused = 0
                else:
                    self._run_one_of(owner)

    def _run_one_of(self, owner: str) -> None:
        jobs = self._waiting.pop(owner)
        job = jobs.popleft()
        if jobs:
            self._waiting[owner] = jobs  # at the back of the queue
        self._running[owner] += 1
        self._rouse()
        self._changed.release()
        try:
            job()
        finally:
            self._changed.acquire()
            self._running[owner] -= 1
            if not self._running[owner]:
                del self._running[owner]

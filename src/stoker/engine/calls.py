"""Running resource types' methods: plain ones on a bounded pool, `async` ones on one event loop."""

from __future__ import annotations

import asyncio
import inspect
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from stoker.plugin import Context, Failure, Ready, Resize, ResourceType

_THREADS = 32


@dataclass(eq=False)
class Call:
    """One method of one resource, with all that it needs and, afterwards, all that it said."""

    kind: ResourceType
    method: str
    context: Context
    args: tuple[Any, ...]
    find_first: bool = False
    """An earlier create may have made something whose id was never stored."""
    notes: list[str] = field(default_factory=list)
    resizes: list[tuple[str, Resize]] = field(default_factory=list)
    answer: Any = None
    error: Exception | None = None


class Caller:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, thread_name_prefix="stoker-call")
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="stoker-calls", daemon=True).start()

    def start(self, call: Call, then: Callable[[Call], None]) -> None:
        self._submit(call).add_done_callback(lambda _: then(call))

    def run(self, call: Call) -> Call:
        """Make a call and wait for it. A virtual type's is made on this thread."""
        if not call.kind.virtual:
            self._submit(call).result()
            return call
        try:
            call.answer = getattr(call.kind, call.method)(call.context, *call.args)
        except Exception as error:
            call.error = error
        return call

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _submit(self, call: Call) -> Future[None]:
        return asyncio.run_coroutine_threadsafe(self._make(call), self._loop)

    async def _make(self, call: Call) -> None:
        context = call.context
        try:
            if call.find_first:
                context.id = await self._invoke(call.kind.find, context, call.args[0])
                parts = call.method == "delete" and call.kind.has_parts
                if context.id is None and call.method != "create" and not parts:
                    call.answer = Ready()  # nothing was made, so there is nothing to undo
                    return
            call.answer = await self._invoke(getattr(call.kind, call.method), context, *call.args)
        except Exception as error:
            call.error = error
        except SystemExit as error:  # a library's idea of an error must not end the loop
            call.error = Failure(f"the resource type tried to exit: {error}")

    async def _invoke(self, method: Callable[..., Any], *args: Any) -> Any:
        if inspect.iscoroutinefunction(method):
            return await method(*args)
        return await self._loop.run_in_executor(self._pool, method, *args)


def copied(data: Any) -> Any:
    """A copy that shares nothing, and is JSON data. Raises TypeError or ValueError."""
    return json.loads(json.dumps(data, allow_nan=False)) if data else {}

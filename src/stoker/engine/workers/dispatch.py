"""Dispatching passes through DBOS: one workflow for each. No other module imports it.

All servers share one queue, and each host has another for the stacks that must stay with it. A dead
server's workflows are not recovered: its stacks are fenced, and given new passes.
"""

from __future__ import annotations

import contextvars
import logging
from collections.abc import Callable

from dbos import DBOS, DBOSClient, error

from stoker.store.database import Database
from stoker.store.transaction import Transaction

_WORKFLOW = "pass"
_VERSION = "passes-1"
"""Pinned. By default DBOS hashes the code, and an upgrade would strand the queued work."""
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class DbosDispatcher:
    """DBOS is global, so a process can have only one of these."""

    def __init__(self, database: Database) -> None:
        # Its commits are not synced: if one is lost, a pass is repeated, which does no harm.
        self._database, self._engine = database, database.backend.engine(durable=False)
        self._launched = False

    def start(self, run_pass: Callable[[str], None], host: str) -> None:
        logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it adds one of its own
        logging.getLogger("dbos").addFilter(_matters)
        DBOS(
            config={
                "name": "stoker",
                "system_database_engine": self._engine,
                "system_database_url": str(self._engine.url.set(query={})),
                "application_version": _VERSION,
                "executor_id": self._database.process,
                "enable_otlp": False,
                "use_listen_notify": False,
                "log_level": "ERROR",
            }
        )

        # A pass reads state and keeps its own record, so it has no steps and is safe to repeat.
        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def one_pass(root_id: str) -> None:
            contextvars.Context().run(run_pass, root_id)  # a fresh context can queue passes

        self._client = DBOSClient(system_database_engine=self._engine, application_name="stoker")
        DBOS.listen_queues([_queue(""), _queue(host)])
        DBOS.launch()
        for name in (_queue(""), _queue(host)):
            DBOS.register_queue(name, on_conflict="always_update")
        self._launched = True

    def enqueue(self, tx: Transaction, root_id: str, host: str) -> None:
        queue = _queue(host if self._database.backend.shared else "")
        self._client.enqueue_in_transaction(
            tx.connection,
            {"queue_name": queue, "workflow_name": _WORKFLOW, "app_version": _VERSION},
            root_id,
        )

    def wake(self, host: str) -> None:
        if self._launched:
            DBOS.wake_queue(_queue(host if self._database.backend.shared else ""))

    def purge(self, living: list[str]) -> None:
        while found := DBOS.list_workflows(
            status=_ENDED, limit=500, load_input=False, load_output=False
        ):
            DBOS.delete_workflows([workflow.workflow_id for workflow in found])
        begun = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        if lost := [each.workflow_id for each in begun if each.executor_id not in living]:
            DBOS.delete_workflows(lost)

    def stop(self) -> None:
        self._launched = False
        DBOS.destroy(destroy_registry=True)


def _matters(record: logging.LogRecord) -> bool:
    """A server that was given up for dead finds, when it is back, that its workflows are gone."""
    return not (
        record.exc_info and isinstance(record.exc_info[1], error.DBOSNonExistentWorkflowError)
    )


def _queue(host: str) -> str:
    return f"passes of {host}" if host else "passes"

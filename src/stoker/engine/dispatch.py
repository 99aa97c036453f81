"""Dispatching passes through DBOS: one workflow for each. No other module imports it."""

from __future__ import annotations

from collections.abc import Callable

from dbos import DBOS, DBOSClient

from stoker.store.database import Database
from stoker.store.transaction import Transaction

_QUEUE = "passes"
_WORKFLOW = "pass"
_VERSION = "passes-1"
"""Pinned. By default DBOS hashes the code, and an upgrade would strand the queued work."""


class DbosDispatcher:
    """DBOS is global, so a process can have only one of these."""

    def __init__(self, database: Database) -> None:
        self._engine = database.queue_engine()

    def start(self, run_pass: Callable[[str], None]) -> None:
        DBOS(
            config={
                "name": "stoker",
                "system_database_engine": self._engine,
                "system_database_url": str(self._engine.url),
                "application_version": _VERSION,
                "executor_id": "only",  # one process holds a SQLite store, and recovers its own
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )

        # A pass reads state and keeps its own record, so it has no steps and is safe to repeat.
        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def one_pass(root_id: str) -> None:
            run_pass(root_id)

        DBOS.launch()
        DBOS.register_queue(_QUEUE, on_conflict="always_update")
        self._client = DBOSClient(system_database_engine=self._engine, application_name="stoker")

    def enqueue(self, tx: Transaction, root_id: str) -> None:
        self._client.enqueue_in_transaction(
            tx.connection,
            {"queue_name": _QUEUE, "workflow_name": _WORKFLOW, "app_version": _VERSION},
            root_id,
        )
        tx.after_commit.append(lambda: DBOS.wake_queue(_QUEUE))

    def tidy(self) -> None:
        ended = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        while found := DBOS.list_workflows(
            status=ended, limit=500, load_input=False, load_output=False
        ):
            DBOS.delete_workflows([workflow.workflow_id for workflow in found])

    def stop(self) -> None:
        DBOS.destroy(destroy_registry=True)

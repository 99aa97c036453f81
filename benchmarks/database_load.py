"""The transactions and rows of a heartbeat, a poll and an operation, on PostgreSQL.

One stack is made, and its rows are copied until there are 10,000. The rows are PostgreSQL's own
count, so those that a query reads and throws away are among them.
"""

import collections
import sys
import tempfile
import threading
import time
from pathlib import Path

import sqlalchemy as sa

from benchmarks.plugins.still import Still
from benchmarks.stacks import hot
from stoker.engine.workers.dispatch import DbosDispatcher
from stoker.store import tables
from tests.support import engine as in_process
from tests.support.postgres import Postgres
from tests.support.server import eventually

STACKS, RESOURCES, MOST_ROWS = 10_000, 10, 1000
"""No operation may read more rows than this, as it would if it read a whole table."""
PERIODIC = ("heartbeat", "scheduler", "drift poller", "revoker", "retention", "takeover", "outbox")
_SO_FAR = """
SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)), sum(n_tup_ins + n_tup_upd + n_tup_del)
FROM pg_stat_xact_user_tables
"""


class Counts:
    """By the task whose thread made them."""

    def __init__(self):
        self.tasks = collections.defaultdict(collections.Counter)
        sa.event.listen(sa.Engine, "begin", self._begin)
        sa.event.listen(sa.Engine, "before_cursor_execute", self._statement)
        sa.event.listen(sa.Engine, "commit", self._commit)

    def _so_far(self, connection):
        row = connection.connection.dbapi_connection.execute(_SO_FAR).fetchone()
        return [int(each or 0) for each in row]

    def _begin(self, connection):
        connection.info.update(statements=0, before=None)

    def _statement(self, connection, cursor, statement, *_):
        if connection.info.get("before") is None and not statement.startswith("SET"):
            connection.info["before"] = self._so_far(connection)
        connection.info["statements"] = connection.info.get("statements", 0) + 1

    def _commit(self, connection):
        if (before := connection.info.get("before")) is None:
            return
        read, written = (b - a for a, b in zip(before, self._so_far(connection), strict=True))
        task = threading.current_thread().name.removeprefix("stoker-")
        if task not in PERIODIC:
            task = "queue" if "queue" in task.lower() and not written else "work"
        if not getattr(threading.current_thread(), "unseen", False):
            statements = connection.info["statements"]
            self.tasks[task].update(transactions=1, writing=int(written > 0), statements=statements)
            self.tasks[task].update({"rows read": read, "rows written": written})

    def take(self):
        taken, self.tasks = self.tasks, collections.defaultdict(collections.Counter)
        return taken

    def wait(self, question):
        threading.current_thread().unseen = True
        eventually(question, 1800, 0.5)
        threading.current_thread().unseen = False


def template(size):
    thing = {"type": "Still", "properties": {"size": size}}
    return hot({f"r{n}": thing for n in range(RESOURCES)}, convergence={"interval": 86400})


def run(engine, statement):
    with engine.database.writing(None) as tx:
        result = tx.connection.exec_driver_sql(statement)
        return result.scalar() if result.returns_rows else None


def multiply(engine, times):
    for name in ("stacks", "roots", "revisions", "operations", "instances", "events"):
        table, values = tables.metadata.tables[name], {}
        for column in table.c:
            if column is table.autoincrement_column:
                continue
            values[column.name] = f'"{column.name}"'
            if column.name == "id" or column.name.endswith("_id"):
                values[column.name] = f"md5({column.name} || n)::uuid::text"
        values |= {"name": "name || n"} if name == "stacks" else {}
        columns, selected = ", ".join(f'"{c}"' for c in values), ", ".join(values.values())
        source = f"{name}, generate_series(2, {times}) AS n"
        run(engine, f"INSERT INTO {name} ({columns}) SELECT {selected} FROM {source}")
    run(engine, "ANALYZE")


def show(what, counted, times=1):
    print(f"{what}:", ", ".join(f"{v / times:,.6g} {k}" for k, v in counted.items()), flush=True)


def measure(engine, counts, stacks):
    def finished():
        assert engine.stack.status != "FAILED", engine.stack.reason
        return engine.stack.status == "COMPLETE" and engine.is_idle()

    engine.begin(template(1))
    counts.wait(finished)
    multiply(engine, stacks)
    counts.take()
    began = time.monotonic()
    time.sleep(12)
    idle, seconds = counts.take(), time.monotonic() - began
    beats = idle["heartbeat"]
    show("a heartbeat", beats, beats["transactions"])
    idle.pop("retention", None)
    show("an idle server, in a second", sum(idle.values(), collections.Counter()), seconds)

    engine.id, most = None, 0
    for what, request in {
        "create": lambda: engine.begin(template(1), name="measured"),
        "update": lambda: engine.begin(template(2)),
        "delete": lambda: engine.requests.delete(engine.stack),
    }.items():
        counts.take()
        request()
        counts.wait(finished)
        show(f"{what} of {RESOURCES} resources", work := counts.take()["work"])
        most = max(most, work["rows read"])

    engine.worker._purge()
    show("retention, once a minute", counts.take()["work"])

    run(engine, "UPDATE roots SET next_look = 1 WHERE next_look IS NOT NULL")
    soon = f"SELECT count(*) FROM roots WHERE next_look < {time.time() + 40_000}"
    counts.take()
    counts.wait(lambda: not run(engine, soon))
    polled = counts.take()
    assert not polled["work"]["rows written"], "a poll that found nothing new has started a pass"
    show(f"a poll of all {stacks:,} stacks", polled["drift poller"])
    return most


class Engine(in_process.Engine):
    def dispatcher(self):
        return DbosDispatcher(self.database)


def main(stacks=STACKS):
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        engine = Engine(Path(folder), postgres.new_database())
        engine.add_types(Still)
        try:
            return measure(engine, Counts(), stacks) > MOST_ROWS
        finally:
            engine.stop()


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

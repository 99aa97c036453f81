"""Finding a project's documents."""

from __future__ import annotations

from stoker.store import tables
from stoker.store.records import Document
from stoker.store.transaction import Transaction

NO_PROJECT = ""
"""The project of the server's own documents, which no project's routes can reach."""
LOCATION = "location"
"""The kind that says where in its cloud a root stack is. It goes with the stack's records."""
MOVES = "moves"
"""The kind that lists a root stack's moves, which also goes with its records."""
_documents = tables.documents.c


def get(tx: Transaction, project: str, kind: str, document_id: str) -> Document | None:
    found = tx.get(Document, document_id)
    return found if found and (found.project, found.kind) == (project, kind) else None


def search(tx: Transaction, project: str, kind: str, subject: str | None = None) -> list[Document]:
    of = {} if subject is None else {"subject": subject}
    return tx.having(Document, "created_at", "id", decrypt=True, project=project, kind=kind, **of)


def forget(tx: Transaction, project: str, kind: str, *, before: float) -> None:
    where = (_documents.project == project, _documents.kind == kind, _documents.created_at < before)
    tx.connection.execute(tables.documents.delete().where(*where))


def forget_of_root(tx: Transaction, root_id: str) -> None:
    where = (_documents.project == NO_PROJECT, _documents.kind.in_([LOCATION, MOVES]))
    tx.connection.execute(tables.documents.delete().where(*where, _documents.subject == root_id))

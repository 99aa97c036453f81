"""Revisions are kept, with a number and an outcome, and large values are stored once."""

import collections
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_STORED = """
    SELECT v.id, v.root_id, v.id = r.revision_id AS is_present, r.good_revision_id,
        s.created_at, s.updated_at, s.status, s.reason
    FROM revisions v JOIN roots r ON r.id = v.root_id JOIN stacks s ON s.id = v.root_id
"""
_OPERATIONS = """
    SELECT revision_id, action, status, started_at FROM operations
    WHERE action <> 'ROLLBACK' AND revision_id IN (SELECT id FROM revisions)
"""
_DESCRIBE = """
    UPDATE revisions SET number = :number, action = :action, status = :status, reason = :reason,
        created_at = :created_at
    WHERE id = :id
"""


def upgrade() -> None:
    op.create_table(
        "contents",
        sa.Column("id", sa.String(length=36), nullable=False),
        sa.Column("root_id", sa.String(length=36), nullable=False),
        sa.Column("next_check", sa.Double(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_contents_root_id", "contents", ["root_id"])
    op.create_index("ix_contents_next_check", "contents", ["next_check"])
    for table in ("revisions", "stacks", "instances", "events", "documents"):
        op.add_column(table, sa.Column("content_ids", sa.Text()))
    op.add_column("documents", sa.Column("content_owner", sa.String(length=36)))
    op.create_index("ix_documents_content_owner", "documents", ["content_owner"])
    columns: list[sa.Column[Any]] = [
        sa.Column("number", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("action", sa.String(length=32), nullable=False, server_default="UPDATE"),
        sa.Column("status", sa.String(length=32), nullable=False, server_default="COMPLETE"),
        sa.Column("reason", sa.Text(), nullable=False, server_default=""),
        sa.Column("user_name", sa.Text(), nullable=False, server_default=""),
        sa.Column("created_at", sa.Double(), nullable=False, server_default="0"),
        sa.Column("ended_at", sa.Double()),
        sa.Column("reverts_to", sa.Integer()),
        sa.Column("rolled_back", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("changes", sa.JSON()),
    ]
    for column in columns:
        op.add_column("revisions", column)
    op.drop_index("ix_revisions_root_id", "revisions")
    op.create_index("ix_revisions_number", "revisions", ["root_id", "number"])
    _start_histories(op.get_bind())


def _start_histories(connection: sa.Connection) -> None:
    """A stack has its present revision, and may have the good one before it.

    Retention may have taken their operations, and then the stack's own record must do.
    """
    operations = {row.revision_id: row for row in connection.execute(sa.text(_OPERATIONS))}
    numbers: collections.Counter[str] = collections.Counter()
    for row in sorted(connection.execute(sa.text(_STORED)), key=lambda row: row.is_present):
        numbers[row.root_id] += 1
        made = operations.get(row.id)
        reached = row.id == row.good_revision_id or not row.is_present
        status = made.status if made else "COMPLETE" if reached else "FAILED"
        status = "FAILED" if (status, row.status) == ("SUPERSEDED", "FAILED") else status
        updated_at = row.updated_at if row.is_present else None
        described = {
            "id": row.id,
            "number": numbers[row.root_id],
            "action": made.action if made else "UPDATE" if row.updated_at else "CREATE",
            "status": status,
            "reason": row.reason if row.is_present and status == row.status == "FAILED" else "",
            "created_at": made.started_at if made else updated_at or row.created_at,
        }
        connection.execute(sa.text(_DESCRIBE), described)

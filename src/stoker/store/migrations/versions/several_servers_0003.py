"""Several servers on one database, and drift polls that need no pass."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "nodes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("joined_at", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.add_column("roots", sa.Column("host", sa.Text()))
    op.add_column("roots", sa.Column("node", sa.Text()))
    op.add_column(
        "roots", sa.Column("in_pass", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("roots", sa.Column("next_look", sa.Double()))
    op.create_index("ix_roots_node", "roots", ["node"])
    op.create_index("ix_roots_next_look", "roots", ["next_look"])
    op.create_index("ix_stacks_deleted_at", "stacks", ["deleted_at"])

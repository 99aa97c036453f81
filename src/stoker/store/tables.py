"""The tables as they are now. A change here needs a migration."""

import sqlalchemy as sa

metadata = sa.MetaData()

_Id = sa.String(36)
_Word = sa.String(32)
_Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_Time: sa.Double[float] = sa.Double()  # seconds since 1970

settings = sa.Table(
    "settings",
    metadata,
    sa.Column("name", _Word, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

stacks = sa.Table(
    "stacks",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("root_id", _Id, nullable=False, index=True),
    sa.Column("parent_id", _Id),
    sa.Column("project", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("path", sa.JSON, nullable=False),
    sa.Column("action", _Word, nullable=False),
    sa.Column("status", _Word, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("description", sa.Text, nullable=False),
    sa.Column("tags", sa.Text, nullable=False),
    sa.Column("created_at", _Time, nullable=False),
    sa.Column("updated_at", _Time),
    sa.Column("deleted_at", _Time, index=True),
    sa.Column("content_ids", sa.Text),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Index("ix_stacks_name", "project", "name"),
    sa.Index(
        "ix_stacks_living_roots",
        "project",
        "name",
        unique=True,
        sqlite_where=sa.text("parent_id IS NULL AND deleted_at IS NULL"),
        postgresql_where=sa.text("parent_id IS NULL AND deleted_at IS NULL"),
    ),
)

roots = sa.Table(
    "roots",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("cloud", sa.Text, nullable=False),
    sa.Column("operation_id", _Id, nullable=False),
    sa.Column("revision_id", _Id, nullable=False),
    sa.Column("good_revision_id", _Id),
    sa.Column("timeout_mins", sa.Integer),
    sa.Column("rollback", sa.Boolean, nullable=False),
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("queued_at", _Time, index=True),
    sa.Column("next_due", _Time, index=True),
    sa.Column("settled", sa.Boolean, nullable=False),
    sa.Column("suspended", sa.Boolean, nullable=False),
    sa.Column("paused", sa.Boolean, nullable=False),
    sa.Column("health", _Word, nullable=False),
    sa.Column("host", sa.Text),
    sa.Column("node", sa.Text, index=True),
    sa.Column("in_pass", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("next_look", _Time, index=True),
)

nodes = sa.Table(
    "nodes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("joined_at", _Time, nullable=False),
    sa.Column("seen_at", _Time, nullable=False),
)

revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("root_id", _Id, nullable=False),
    sa.Column("number", sa.Integer, nullable=False, server_default="0"),
    sa.Column("action", _Word, nullable=False, server_default="UPDATE"),
    sa.Column("status", _Word, nullable=False, server_default="COMPLETE"),
    sa.Column("reason", sa.Text, nullable=False, server_default=""),
    sa.Column("user_name", sa.Text, nullable=False, server_default=""),
    sa.Column("created_at", _Time, nullable=False, server_default="0"),
    sa.Column("ended_at", _Time),
    sa.Column("reverts_to", sa.Integer),
    sa.Column("rolled_back", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("changes", sa.JSON),
    sa.Column("content_ids", sa.Text),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Index("ix_revisions_number", "root_id", "number"),
)

contents = sa.Table(
    "contents",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("root_id", _Id, nullable=False, index=True),
    sa.Column("next_check", _Time, nullable=False, index=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

operations = sa.Table(
    "operations",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("root_id", _Id, nullable=False, index=True),
    sa.Column("action", _Word, nullable=False),
    sa.Column("status", _Word, nullable=False),
    sa.Column("revision_id", _Id),
    sa.Column("rollback", sa.Boolean, nullable=False),
    sa.Column("started_at", _Time, nullable=False),
    sa.Column("deadline", _Time, nullable=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

instances = sa.Table(
    "instances",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("root_id", _Id, nullable=False, index=True),
    sa.Column("stack_id", _Id, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("serial", sa.BigInteger, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("action", _Word, nullable=False),
    sa.Column("status", _Word, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("current", sa.Boolean, nullable=False),
    sa.Column("shown_id", sa.Text, nullable=False),
    sa.Column("inner_id", _Id),
    sa.Column("created_at", _Time, nullable=False),
    sa.Column("updated_at", _Time, nullable=False),
    sa.Column("content_ids", sa.Text),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Index("ix_instances_name", "stack_id", "name"),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("root_id", _Id, nullable=False),
    sa.Column("stack_id", _Id, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("shown_id", sa.Text, nullable=False),
    sa.Column("action", _Word, nullable=False),
    sa.Column("status", _Word, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("time", _Time, nullable=False),
    sa.Column("content_ids", sa.Text),
    sa.Column("sealed", sa.LargeBinary),
    sa.Index("ix_events_root_id", "root_id", "id"),
    sqlite_autoincrement=True,
)

messages = sa.Table(
    "messages",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("root_id", _Id, nullable=False, index=True),
    sa.Column("kind", _Word, nullable=False),
    sa.Column("instance_id", _Id, nullable=False),
    sa.Column("answered_at", _Time),
    sa.Column("refusal", sa.Text),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("root_id", _Id, nullable=False, index=True),
    sa.Column("due", _Time, nullable=False),
    sa.Column("after", sa.BigInteger),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

documents = sa.Table(
    "documents",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("project", sa.Text, nullable=False),
    sa.Column("kind", _Word, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("created_at", _Time, nullable=False),
    sa.Column("content_ids", sa.Text),
    sa.Column("content_owner", _Id, index=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Index("ix_documents_subject", "project", "kind", "subject"),
)

leases = sa.Table(
    "leases",
    metadata,
    sa.Column("pool", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, primary_key=True),
    sa.Column("holder", _Id, nullable=False),
    sa.UniqueConstraint("pool", "holder", name="one_lease_each"),
)

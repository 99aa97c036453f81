"""No table changes. An instance's encrypted value now has a version, and is upgraded when read.

An older release could not read it, so the new number makes that one refuse the database at once.
"""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass

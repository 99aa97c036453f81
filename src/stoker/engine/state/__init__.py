"""A root stack's records in memory, and its health."""

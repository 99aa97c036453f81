"""What can go wrong in the store."""


class StoreError(Exception):
    """The database or its key cannot be used. The message says why, and what to do."""


class NameTaken(Exception):
    """The project already has a living stack of this name."""


class Fenced(Exception):
    """A newer pass owns the stack, so this one may write nothing."""

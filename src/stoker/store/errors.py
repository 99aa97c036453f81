"""What can go wrong in the store."""


class StoreError(Exception):
    """The database or its key cannot be used. The message says why, and what to do."""


class Outage(StoreError):
    """The database is out of reach, or its disk is full. The same transaction may work later."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.full = "disk is full" in cause or "No space left" in cause


class NameTaken(Exception):
    """The project already has a stack of this name that is not deleted."""


class Fenced(Exception):
    """A newer pass owns the stack, so this one may write nothing."""

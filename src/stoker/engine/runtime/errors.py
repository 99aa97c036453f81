"""Why a request is refused. Invalid templates raise `hot.diagnostics.Invalid`."""

from __future__ import annotations

from stoker.status import Action


class Refused(Exception):
    """The request makes no sense for this stack."""


class NotFound(Refused):
    def __init__(self, what: str, name: str) -> None:
        super().__init__(f"The {what} ({name}) could not be found.")


class Exists(Refused):
    def __init__(self, name: str) -> None:
        super().__init__(f"The Stack ({name}) already exists.")


class Busy(Refused):
    def __init__(self, name: str, action: Action) -> None:
        super().__init__(f"Stack {name} already has an action ({action}) in progress.")


class Unsupported(Refused):
    def __init__(self, feature: str) -> None:
        super().__init__(f"{feature} is not supported.")


class Forbidden(Refused):
    """This user may not make the request."""


class OverLimit(Refused):
    """It would pass a limit that the operator has set."""


class Unavailable(Refused):
    """A cloud or a resource that had to be asked has not answered."""


class Stale(Refused):
    """The stack is not as the request assumed."""

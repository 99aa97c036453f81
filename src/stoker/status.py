"""The closed lists of words in stored state. Each value is stored and shown as it stands here."""

import enum


class Action(enum.StrEnum):
    """What is being done, or was last done, to a stack or a resource. These are Heat's words."""

    INIT = "INIT"
    CREATE = "CREATE"
    UPDATE = "UPDATE"
    DELETE = "DELETE"
    ROLLBACK = "ROLLBACK"
    SUSPEND = "SUSPEND"
    RESUME = "RESUME"
    CHECK = "CHECK"
    ADOPT = "ADOPT"
    SNAPSHOT = "SNAPSHOT"
    RESTORE = "RESTORE"
    SIGNAL = "SIGNAL"
    """Only events have this action."""
    CANCEL = "CANCEL"
    """Only operations have this action and the next."""
    PRUNE = "PRUNE"
    """Deleting one nested stack."""


class Status(enum.StrEnum):
    IN_PROGRESS = "IN_PROGRESS"
    COMPLETE = "COMPLETE"
    FAILED = "FAILED"
    SUPERSEDED = "SUPERSEDED"
    """A newer operation has taken over from this one."""


class Method(enum.StrEnum):
    """The methods of a resource type that the engine calls with a context."""

    CREATE = "create"
    FIND = "find"
    FIND_TWINS = "find_twins"
    OBSERVE = "observe"
    UPDATE = "update"
    DELETE = "delete"
    ADOPT = "adopt"
    RELEASE = "release"
    RESTORE = "restore"
    SUSPEND = "suspend"
    RESUME = "resume"
    RESTART = "restart"
    REPAIR = "repair"
    SNAPSHOT = "snapshot"
    VERIFY_SNAPSHOT = "verify_snapshot"
    DELETE_SNAPSHOT = "delete_snapshot"
    CHECK_HEALTH = "check_health"
    MEASURE = "measure"
    SIGNAL = "signal"
    LOG = "log"


INIT, CREATE, UPDATE, DELETE = Action.INIT, Action.CREATE, Action.UPDATE, Action.DELETE
ROLLBACK, SUSPEND, RESUME, CHECK = Action.ROLLBACK, Action.SUSPEND, Action.RESUME, Action.CHECK
ADOPT, CANCEL, PRUNE, RESTORE = Action.ADOPT, Action.CANCEL, Action.PRUNE, Action.RESTORE
IN_PROGRESS, COMPLETE, FAILED = Status.IN_PROGRESS, Status.COMPLETE, Status.FAILED

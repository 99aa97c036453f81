"""What is stored, beside `stoker.instance`.

A field that has no column of its name goes in the record's encrypted column, `sealed`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from stoker.status import IN_PROGRESS, Action, Status


@dataclass(eq=False, kw_only=True)
class Stack:
    """A root stack, or a scope inside one: a nested template or a group."""

    id: str
    root_id: str
    parent_id: str | None = None
    project: str
    name: str
    path: list[str] = field(default_factory=list)
    """The names of the resources that lead to it from the root."""
    action: Action
    status: Status = IN_PROGRESS
    reason: str = ""
    description: str = ""
    tags: str = ""
    """Each tag between commas, as in `,a,b,`, so that any database can search them."""
    created_at: float
    updated_at: float | None = None
    deleted_at: float | None = None

    owner: str = ""
    """The name of the user who made a root stack, where there are users."""
    cloud_project: str = ""
    """The id of the cloud's project that holds its resources, if that is not `project`."""
    unguarded: bool = False
    """No template of this root stack has ever mentioned `protect`, `moved` or the like, so a
    request need not load its resources to look for those. The operation checks them in any case."""
    reverting: bool = False
    """Of a root stack: its last update is a revert."""
    facade_id: str | None = None
    template_name: str | None = None
    """The file that a nested template came from. A group has none."""
    template_text: str | None = None
    """The template itself, if it came from no file."""
    parameters: dict[str, Any] = field(default_factory=dict)
    hidden_values: list[str] = field(default_factory=list)
    """The texts that its hidden parameters have and have had, oldest first."""
    former_secrets: list[str] = field(default_factory=list)
    """Of a root stack: those of attributes that have changed, and of what has been deleted."""
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each with its `description`, its `value`, and its `error` if it has one."""
    declared: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The resources that it should hold, each with its `type` and what it `needs`."""

    @property
    def project_id(self) -> str:
        """What its template is given as OS::project_id."""
        return self.cloud_project or self.project


@dataclass(eq=False, kw_only=True)
class Root:
    """The state that controls work on a root stack."""

    id: str
    cloud: str
    operation_id: str
    revision_id: str
    good_revision_id: str | None = None
    """The last revision that was reached, and so the target of a rollback."""
    timeout_mins: int | None = None
    rollback: bool = False
    epoch: int = 0
    """Raised by each pass as it starts. A pass whose epoch has passed can write nothing."""
    queued_at: float | None = None
    """Set while a pass is queued that has not started."""
    next_due: float | None = None
    settled: bool = False
    """Its last revision has been reached, so background work may keep it there."""
    suspended: bool = False
    paused: bool = False
    health: str = "converging"
    host: str | None = None
    """The machine that has its resources, if they are on the local cloud."""
    node: str | None = None
    """The server that has it, from the start of a pass until no action is under way."""
    in_pass: bool = False
    """That server's pass will see whatever is committed now, so none need be queued."""
    next_look: float | None = None
    """When the drift poller next polls it. It is set only while the stack is idle."""


@dataclass(eq=False, kw_only=True)
class Revision:
    """What one create, update, restore or revert asked for, and how that ended."""

    id: str
    root_id: str
    number: int
    action: Action
    status: Status = IN_PROGRESS
    reason: str = ""
    user_name: str = ""
    created_at: float
    ended_at: float | None = None
    reverts_to: int | None = None
    rolled_back: bool = False
    changes: dict[str, Any] | None = None
    """The names of what differs from the revision that the stack had. The first has None."""

    bundle: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class Operation:
    id: str
    root_id: str
    action: Action
    status: Status = IN_PROGRESS
    revision_id: str | None = None
    """What to move toward. With none, that is an empty stack."""
    rollback: bool = False
    started_at: float
    deadline: float
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class Delivery:
    """A call that is owed: one hook, or the events that a sink has yet to get."""

    id: str
    root_id: str
    due: float
    after: int | None = None
    """The last event that a sink has been sent. A hook has None."""

    url: str
    secret: str = ""
    attempts: int = 0
    error: str = ""
    until: int | None = None
    """The last event that is meant for a sink, once it has been removed."""
    instance_id: str = ""
    body: dict[str, Any] = field(default_factory=dict)
    timeout: float = 0.0
    expires: float = 0.0
    """When a hook times out. That is not known until it is first sent."""

    @property
    def is_sink(self) -> bool:
        return self.after is not None


@dataclass(eq=False, kw_only=True)
class Event:
    id: int | None = None
    root_id: str
    stack_id: str
    name: str
    type: str
    shown_id: str
    action: Action
    status: Status
    reason: str
    time: float
    properties: dict[str, Any] | None = None
    """With secrets masked."""


@dataclass(eq=False, kw_only=True)
class Message:
    """Something for a resource, such as a signal. Only a pass changes resources, so it reads these.

    The answer is committed with the effect, so a message is neither lost nor applied twice.
    """

    id: int | None = None
    root_id: str
    kind: str
    instance_id: str
    answered_at: float | None = None
    refusal: str | None = None
    body: Any = None
    deferred: bool = False
    """It has been read, and waits for the running operation. Its sender need not."""


@dataclass(eq=False, kw_only=True)
class Document:
    """Something of a project that the API shows by its id, such as a software config."""

    id: str
    project: str
    kind: str
    subject: str = ""
    """The id of what it belongs to, if anything."""
    created_at: float
    body: dict[str, Any] = field(default_factory=dict)

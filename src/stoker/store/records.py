"""What is stored. A field that has no column of its name goes in the record's sealed column."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

IN_PROGRESS, COMPLETE, FAILED = "IN_PROGRESS", "COMPLETE", "FAILED"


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
    action: str
    status: str = IN_PROGRESS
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
    facade_id: str | None = None
    template_name: str | None = None
    """The file that a nested template came from. A group has none."""
    template_text: str | None = None
    """The template itself, if it came from no file."""
    parameters: dict[str, Any] = field(default_factory=dict)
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
    """How work on a root stack is steered."""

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
    """Set while all is calm, when its resources are looked at without a pass."""


@dataclass(eq=False, kw_only=True)
class Revision:
    id: str
    root_id: str
    bundle: dict[str, Any]


@dataclass(eq=False, kw_only=True)
class Operation:
    id: str
    root_id: str
    action: str
    status: str = IN_PROGRESS
    revision_id: str | None = None
    """What to move toward. With none, that is an empty stack."""
    rollback: bool = False
    started_at: float
    deadline: float
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class Instance:
    """One real thing, or one nested stack. `graph.stored.Instance` explains what it compares."""

    id: str
    """Also the token that is put on the real thing."""
    root_id: str
    stack_id: str
    name: str
    serial: int
    """Its place in the order of creation."""
    type: str
    action: str = "INIT"
    status: str = COMPLETE
    reason: str = ""
    current: bool = True
    shown_id: str = ""
    """The physical id, with any secret masked."""
    inner_id: str | None = None
    created_at: float
    updated_at: float

    implementation: str = ""
    description: str = ""
    physical_id: str | None = None
    reference: Any = None
    properties: dict[str, Any] = field(default_factory=dict)
    previous: dict[str, Any] | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    template_metadata: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    deletion_policy: str = "Delete"
    external: bool = False
    released: bool = False
    operation_id: str = ""
    requires: list[str] = field(default_factory=list)
    once_required: list[str] = field(default_factory=list)

    intact: bool = False
    """It was whole when its delete began and, if that has failed, still is."""
    costly: list[str] = field(default_factory=list)
    """Those of its costly attributes that a template may read."""
    by_operator: bool = False
    """It may use every one of the operator's connections."""

    may_exist: bool = False
    """A create was about to be called, so there may be a real thing though no id is stored."""
    sent_again: bool = False
    """An earlier create was never heard from, so what that made may yet turn up."""
    former_ids: list[str] = field(default_factory=list)
    """The physical ids that it has had since then."""
    method: str | None = None
    """The method of its type that the action in progress calls next, at the time `due`."""
    due: float | None = None
    started_at: float | None = None
    acted_by: str = ""
    """The operation that started the last action."""
    retries: int = 0
    progress: dict[str, Any] = field(default_factory=dict)

    hooks: list[str] = field(default_factory=list)
    hook: str = ""
    """The one that it is paused at."""
    hook_set_by: str = ""
    cleared: dict[str, str] = field(default_factory=dict)
    """Hooks, each with the operation for which it was cleared."""
    owed: str = ""
    """The hook that is due when its action has succeeded."""
    webhooks: list[dict[str, Any]] = field(default_factory=list)
    asked: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    """Pushed hooks by event and URL: `id`, `by`, `deadline`, and an `answer` of "" or a veto."""

    link: list[Any] = field(default_factory=list)
    ends: list[str] = field(default_factory=list)
    """The instances that this link must be undone before."""

    convergence: dict[str, Any] = field(default_factory=dict)
    """The settings that are not the defaults."""
    look_every: float | None = None
    given: list[str] = field(default_factory=list)
    """The properties that the template sets."""
    drift: dict[str, Any] = field(default_factory=dict)
    foreign: dict[str, Any] = field(default_factory=dict)
    """The real values at the paths that someone else owns."""
    look_error: str = ""
    degraded: str = ""
    unhealthy: bool = False
    held: str = ""
    stuck: str = ""
    """Why background work cannot even try."""
    failures: int = 0
    """Of background work, in a row."""
    retry_at: float = 0.0
    repairs: int = 0
    repaired_at: float = 0.0
    contested: bool = False
    quiet_until: float = 0.0

    founded: bool = False
    applied_by: str = ""
    spares: int = 0
    cooldown_until: float = 0.0
    dismissed: list[str] = field(default_factory=list)
    """The members of this group that a resize has taken out."""
    left: bool = False
    """This member is no longer among its peers."""

    @property
    def paused_at(self) -> list[str]:
        """The hooks that it waits for."""
        pushed = [
            event
            for event, questions in self.asked.items()
            if any(each["answer"] is None and each["by"] for each in questions.values())
        ]
        return [self.hook, *pushed] if self.hook else pushed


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
    expires: float = 0.0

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
    action: str
    status: str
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

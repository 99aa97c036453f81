"""What Stoker's own routes take and answer. The OpenAPI document is made from these.

A name or a field that has been released stays. A docstring or a `doc` is shown to users.
"""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from stoker.api.models import AdoptRequest, Count, CreateRequest, Diagnostic, Map, Name, doc
from stoker.engine.state import health

Health = Annotated[str, Meta(extra_json_schema={"enum": [str(word) for word in health.Health]})]
Time = Annotated[float, doc("Seconds since 1970.")]
Timestamp = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


class NewStack(CreateRequest, kw_only=True):
    """A new stack."""

    planned: Annotated[bool, doc("Make all the checks of a plan, and give its warnings.")] = False


class ImportRequest(AdoptRequest, kw_only=True):
    """A stack to take over from Heat. It needs adopt_stack_data."""

    dry_run: Annotated[bool, doc("Only check it.")] = False
    heat: Annotated[Map | None, doc("For admins: what `stoker import --heat-conf` adds.")] = None


class CancelRequest(Struct):
    rollback: bool = False


class ScaleRequest(Struct):
    size: Count
    remove: Annotated[list[str], doc("The members to go first, by name.")] = []
    from_size: Annotated[Count | None, doc("Refuse unless this is still its size.")] = None


class HookAnswer(Struct):
    status: Annotated[str, doc("SUCCESS clears the hook, and FAILED vetoes it.")] = "SUCCESS"
    reason: Annotated[Any, doc("Text that explains a veto.")] = None


class SessionRequest(Struct):
    ticket: Name = ""


class Version(Struct):
    """The server's version."""

    version: str


class Maintenance(Struct):
    """Whether all repair is stopped."""

    on: bool


class Accepted(Struct):
    """The request is stored, and will be carried out."""

    http_status: ClassVar[int] = 202

    id: str
    name: str
    after: Annotated[int, doc("The events of this request come after this one.")]
    diagnostics: Annotated[list[Diagnostic], doc("The warnings, if it was `planned`.")] = []
    revision: Annotated[int, doc("The number that an update or a revert got.")] | UnsetType = UNSET


class Ticket(Struct):
    """A ticket for the dashboard."""

    http_status: ClassVar[int] = 201

    ticket: str


class Session(Struct):
    """The token that the ticket stood for."""

    token: str


class Summary(Struct):
    """A stack's status and health."""

    id: str
    name: str
    status: str
    reason: str
    health: Health
    created_at: Timestamp | None
    updated_at: Timestamp | None


class Degraded(Struct):
    """A resource that is as its template says, but does not work."""

    resource: str
    reason: str


class Listed(Summary):
    """A stack in a list."""

    degraded: Annotated[list[Degraded], doc("Why its health is degraded. Otherwise it is empty.")]


class Stacks(Struct):
    """The stacks, by name."""

    stacks: list[Listed]


class Resource(Struct):
    resource: Annotated[str, doc("Its path, such as web.m1.server.")]
    within: Annotated[str | None, doc("The path of the nested stack that holds it.")]
    type: str
    status: str
    reason: str
    id: str


class Difference(Struct):
    property: str
    wanted: Any
    actual: Any


class Finding(Struct):
    """A resource that is not as it should be."""

    resource: str
    type: str
    health: Health
    reason: str
    differences: list[Difference]
    observed: Annotated[bool, doc("False if Stoker could not tell whether it has drifted.")]


class Findings(Struct):
    """The stack's health, and each resource that is not as it should be."""

    health: Health
    resources: list[Finding]
    unchecked: Annotated[str, doc("Why a check for drift could not be made now.")] | UnsetType = (
        UNSET
    )


class Receiver(Struct):
    host: str
    state: str


class Hook(Struct):
    """A hook at which a resource waits."""

    resource: str
    hook: str
    receivers: Annotated[list[Receiver], doc("Those that have yet to answer.")]


class Metric(Struct):
    """What an autoscaler last measured."""

    autoscaler: str
    group: str | None
    value: Annotated[float | str | None, doc("Null if there is no data, and text if it is secret.")]
    needs: Annotated[int | None, doc("How many members it takes, before the group's limits.")]
    reason: Annotated[str, doc("The value in words, or why there is none.")]
    measured_at: Time | None
    size: Annotated[int | None, doc("The group's present size.")]


class Stack(Summary):
    """A stack and all its resources, with secrets masked."""

    waiting_for: list[str]
    hooks: list[Hook]
    failing_sinks: list[Receiver]
    findings: list[Finding]
    description: str
    cloud: str
    paused: bool
    after: Annotated[int, doc("The number of its last event.")]
    parameters: Map
    outputs: Map
    output_errors: dict[str, str]
    resources: list[Resource]
    metrics: Annotated[list[Metric], doc("One for each autoscaler, if resources are listed.")]
    allowed: Annotated[
        list[Literal["update", "signal", "pause"]],
        doc("What the caller's roles let them do to it."),
    ]
    reads: Annotated[list[str], doc("The stacks whose outputs it reads, by name.")] = []
    read_by: Annotated[list[str], doc("The stacks that read its outputs, by name.")] = []


class Descriptions(Struct):
    """What the template says of its parameters and outputs."""

    parameters: dict[str, str]
    outputs: dict[str, str]


class Outputs(Struct):
    """The outputs, with their secrets."""

    outputs: Map
    output_errors: dict[str, str]


class Event(Struct):
    id: int
    time: Time
    resource: Annotated[str | None, doc("Null for an event of the stack itself.")]
    type: str
    status: str
    reason: str


class Events(Struct):
    """Up to 5,000 events."""

    stack: Summary
    events: list[Event]
    after: Annotated[int, doc("Send this as after to get the next events.")]
    more: Annotated[bool, doc("It is also true while an operation runs.")]


class Link(Struct):
    """What a relationship has made between two resources."""

    resource: str
    type: str
    health: Health
    reason: str


class ResourceDetail(Resource):
    """One resource, with secrets masked."""

    properties: Map
    watched: Annotated[bool, doc("Whether it is polled for drift.")]
    attributes: Map
    finding: Finding | None
    size: Annotated[int | None, doc("The size of a group that can be scaled.")]
    min_size: int | None
    max_size: Annotated[int | None, doc("Null if the group has no limit of its own.")]
    has_log: bool
    events: list[Event]
    health: Annotated[Health, doc("The worst of its own, its links' and that of all inside it.")]
    health_reason: str
    links: Annotated[list[Link], doc("Those on it, and on what is inside it.")]
    metric: Annotated[Metric | None, doc("An autoscaler's, or that which sizes a group.")] = None


class Server(Struct):
    """A server's id and boot log."""

    resource: str
    id: str | None
    log: str | None
    cloud: dict[str, str]
    log_error: Annotated[str | None, doc("Why the log cannot be read. `log` says so too.")] = None


class GraphNode(Struct):
    resource: str
    type: str
    within: str | None


class GraphEdge(Struct):
    source: str = field(name="from")
    to: str
    kind: Annotated[str, doc("Either depends_on, or the name of a relationship.")]


class GraphLink(GraphEdge):
    """The resource that an edge of a relationship stands for."""

    resource: str


class Graph(Struct):
    """Resources, dependencies and relationships."""

    resources: list[GraphNode]
    edges: list[GraphEdge]
    links: list[GraphLink]


class Cause(Struct):
    """A property that differs."""

    property: str
    before: Any
    after: Any
    effect: Literal["harmless", "disruptive", "replacing"]
    certain: bool


class Change(Struct):
    resource: str
    type: str
    action: str
    certain: bool
    destroys: Annotated[bool, doc("It deletes, replaces or interrupts the resource.")]
    reason: str
    deletes_first: bool
    simulated: str
    causes: list[Cause]
    properties: Annotated[Map, doc("For a create: those that the template sets.")] = {}
    moved_from: Annotated[str | None, doc("Its path until now, if it moves.")] = None


class OutputChange(Struct):
    """An output that an update adds, changes or removes."""

    output: str
    action: Literal["create", "update", "delete"]
    before: Any
    after: Any
    certain: bool


class SecretInputs(Struct):
    """The parts of the request that hold secrets, which a saved plan leaves out."""

    template: bool
    files: list[str]
    parameters: list[str]


class PlannedStack(Struct):
    id: str
    operation: Annotated[str | None, doc("Send this as after_operation.")] | UnsetType = UNSET


class Plan(Struct):
    """The changes."""

    stack: Annotated[PlannedStack | None, doc("Null for a create.")]
    changes: list[Change]
    unchanged: int
    diagnostics: list[Diagnostic] | UnsetType = UNSET
    outputs: list[OutputChange] | UnsetType = UNSET
    digest: Annotated[str, doc("Send this as plan_digest.")] | UnsetType = UNSET
    secret_inputs: SecretInputs | UnsetType = UNSET


class DryRun(Struct):
    """What a dry run found."""

    diagnostics: list[Diagnostic]


class Imported(Struct):
    """Whether the stack has been imported."""

    imported: bool
    version: Annotated[str | None, doc("That of Heat's records, if an operator imported it.")] = (
        None
    )
    changed: Annotated[bool, doc("Whether Stoker has changed it since, or cannot tell.")] = True


class Operation(Struct):
    id: str
    action: str
    status: str
    started_at: Time
    ended_at: Time | UnsetType | None = UNSET
    reason: Annotated[str, doc("How it ended. It is empty until then.")] | UnsetType = UNSET


class Note(Struct):
    time: Time
    text: str


class Step(Struct):
    """One action on one resource."""

    resource: str
    action: str
    status: str
    ready_at: Annotated[float, doc("When what it depends on was done, in seconds since 1970.")]
    started_at: Time
    ended_at: Time | None = None
    after: Annotated[str | None, doc("Of the resources that it waited for, the last to end.")] = (
        None
    )
    notes: list[Note] = []


class BackgroundChange(Struct):
    """Steps with one cause. With no steps it is a remark, such as that drift was seen."""

    time: Time
    cause: str
    steps: list[Step]


class Timeline(Struct):
    """An operation's steps, and the background changes until the next one."""

    operations: list[Operation]
    operation: Operation
    steps: list[Step]
    background: list[BackgroundChange]
    now: Annotated[float, doc("The server's clock, until the operation ends.")]
    earlier_operations: Annotated[int, doc("How many are too old to be listed.")]
    steps_cut: Annotated[bool, doc("There were so many events that the first are left out.")]
    background_cut: Annotated[bool, doc("The same, of the background changes.")]

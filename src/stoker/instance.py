"""The stored state of one resource, which the graph reads, the engine writes and the store keeps.

An `Instance` is an identity, a status and several parts. A part is immutable, and only the module
that its docstring names may replace it (`engine.state.stack.writer_of` enforces that).

To add a field, add it to the part that it belongs to, with a default that is right for every
instance stored so far. Renaming a field or changing a default needs a new version in
`store/instance_format.py`.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from stoker.hot.convergence import DEFAULT, Convergence
from stoker.status import COMPLETE, INIT, Action, Method, Status

_EMPTY: dict[str, Any] = {}


class Spec(NamedTuple):
    """The settings that take effect with no action. Written by `engine/apply/instances.py`."""

    description: str = ""
    deletion_policy: str = "Delete"
    external: bool = False
    by_operator: bool = False
    """It is written in one of the operator's templates, so it may use any of their connections."""
    costly: tuple[str, ...] = ()
    """Those of its costly attributes that a template may read."""
    requires: tuple[str, ...] = ()
    """The instances of its own stack that it depends on."""
    once_required: tuple[str, ...] = ()
    """Those that it depended on earlier, kept until the next clean-up has succeeded."""
    hooks: tuple[str, ...] = ()
    webhooks: tuple[Any, ...] = ()
    link: tuple[Any, ...] = ()
    """If it is a link, the ids of its source and its target."""
    ends: tuple[str, ...] = ()
    """The instances that this link must be deleted before."""
    convergence: Convergence = DEFAULT
    poll_interval: float | None = None
    """None if it is never observed."""
    given: tuple[str, ...] = ()
    """The properties that the template sets. Only these can drift."""
    once_owned: bool = False
    """It is external, but this stack made it, so a rollback takes it back."""
    protect: bool = False
    protect_set_in: str = ""
    """The operation that last changed `protect`. During that one, it holds either way."""
    deleted_with: tuple[str, ...] = ()
    """The ids of other things that its delete takes with it."""
    protect_restored: bool = False
    """`protect_set_in` is a restore that put it back on, and that one is not bound by it."""
    kept_literal: tuple[str, ...] | None = None
    """As in `Desired`. None if an older release stored it, so that any property may be."""
    scales: str = ""
    """If it is an autoscaler, the id of its group."""
    first_name: str = ""
    """Once it has moved: the names of its stack and itself when it was made, joined by a dash."""
    adopt: str = ""
    """Its `adopt`, or else the id by which it was adopted."""
    adopted_in: int = 0
    """The revision that adopted it. A revert to an earlier one lets it go."""
    unchecked: bool = False
    """It has been adopted, and has yet to be compared with its template."""
    deferred_policy: str = ""
    """Its deletion policy once an update has succeeded. Until then that is Retain."""
    passed_to: str = ""
    """The root stack that has adopted it from this one, in which it is now external."""
    returned: bool = False
    """That stack has let it go, so this one's update takes it back."""
    outputs_read: tuple[str, ...] = ()
    """Of a Stoker::StackOutputs: those that its template reads."""


class Applied(NamedTuple):
    """What the last create or update aimed for. Written by `engine/apply/instances.py`."""

    properties: dict[str, Any] = _EMPTY
    metadata: dict[str, Any] = _EMPTY


class Execution(NamedTuple):
    """The action under way, and what earlier ones left. Written by `engine/actions/runner.py`."""

    method: Method | None = None
    """The method of its type to call next, at the time `due`. None if no action is under way."""
    due: float | None = None
    started_at: float | None = None
    actor: str = ""
    """The operation that started the last action, or "background"."""
    retries: int = 0
    progress: dict[str, Any] = _EMPTY
    previous: dict[str, Any] | None = None
    """The properties from before an update that has not succeeded."""
    unreturned: str = ""
    """The method of a call that the running operation must wait for, though it did not make it."""
    intact: bool = False
    """It was whole when its delete began and, if that has failed, still is."""
    released: bool = False
    """It has given up something, such as an address, that its replacement needs."""
    may_exist: bool = False
    """A create was about to be called, so there may be a real thing though no id is stored."""
    sent_again: bool = False
    """An earlier create was never heard from, so what that made may yet turn up."""
    former_ids: tuple[str, ...] = ()
    """The physical ids that it has had since then."""
    awaits_twins: bool = False
    """The thing is deleted, and its delete ends when no twin of it is left."""
    cancelled: bool = False
    """The action is no longer wanted, but its type is `uninterruptible`, so it goes on."""
    revocable: bool = False
    """The last call of its delete said that this can be called off, and no other has begun."""


class Question(NamedTuple):
    """A webhook that has been put to one receiver."""

    id: str
    event: str
    url: str
    actor: str = ""
    """Who waits for the answer. It is empty once the question has timed out."""
    deadline: float | None = None
    """None until it has been sent."""
    answer: str | None = None
    """Empty text lets work go on, and any other is a veto."""


class HookState(NamedTuple):
    """The hooks that it waits for or owes. Written by `engine/apply/hooks.py`."""

    waiting: str = ""
    """The hook of the environment that it is paused at."""
    set_by: str = ""
    cleared: dict[str, str] = _EMPTY
    """Hooks of the environment, each with the operation for which it was cleared."""
    owed: str = ""
    """The hook that is due when its action has succeeded."""
    questions: tuple[Question, ...] = ()
    refusal: tuple[str, ...] = ()
    """The last hook that was vetoed or timed out, and the status reason that this gave."""

    @property
    def paused_at(self) -> list[str]:
        asked = (each.event for each in self.questions if each.answer is None and each.actor)
        return list(dict.fromkeys(filter(None, (self.waiting, *asked))))


class Drift(NamedTuple):
    """How the real thing differs from its template. It is false if there is no difference."""

    gone: bool = False
    error: str | None = None
    stopped: str = ""
    properties: dict[str, Any] = _EMPTY
    """The real value of each property that differs."""
    by_monitor: bool = False
    """Its type finds nothing wrong: `error` is that it fails a pool's monitor."""

    def __bool__(self) -> bool:
        return bool(self.gone or self.error is not None or self.stopped or self.properties)

    def __str__(self) -> str:
        if self.properties:
            return f"{', '.join(self.properties)} changed"
        return self.error or self.stopped or "it is gone"


class Observation(NamedTuple):
    """What was last seen of the real thing, and its repairs. Written by `engine/state/drift.py`."""

    drift: Drift = Drift()
    foreign: dict[str, Any] = _EMPTY
    """The real values at the paths that `convergence` ignores, which someone else owns."""
    error: str = ""
    """Why it could not be observed."""
    unhealthy: bool = False
    """A user has asked for its replacement."""
    repairs: int = 0
    repaired_at: float = 0.0
    contested: bool = False
    """Something keeps changing it back, so it is left alone until `quiet_until`."""
    quiet_until: float = 0.0
    degraded: str = ""
    """What does not work, though all is as the template says. Lines after the first are a log."""
    pending: str = ""
    """A state that it will leave by itself."""
    pending_at: float = 0.0
    broken_at: float = 0.0
    confirmed_at: float = 0.0
    """The first and the latest of the polls in a row that have found it broken."""
    mended: bool = False
    """It has been mended in place, and has not been seen to work since."""
    disturbed_at: float = 0.0
    """When a repair last began to interrupt or replace it."""
    failing_at: float = 0.0
    """When this link was first seen to fail its monitor, if it still does."""
    stale: bool = False
    """An action on another resource may have changed its attributes since they were stored."""


class TriggerKind(enum.Enum):
    """The name is stored, and the value is the wording."""

    CATCH_UP = "the stack had to catch up with its template"
    SCALED = "{subject} was scaled {detail}"
    DRIFTED = "{subject} drifted ({detail})"
    DRIFT_ENDED = "{subject} no longer drifts"
    ATTRIBUTES_CHANGED = "{detail} of {subject} changed"
    MARKED_UNHEALTHY = "{subject} was marked unhealthy"
    READER_RECREATED = "what reads it is being made afresh"
    RECORDED = "{detail}"
    """Version 1 stored only the words."""


class Trigger(NamedTuple):
    """What caused background work."""

    kind: TriggerKind = TriggerKind.CATCH_UP
    subject: str = ""
    detail: str = ""

    def __str__(self) -> str:
        return self.kind.value.format(subject=self.subject, detail=self.detail)


class HoldKind(enum.Enum):
    """The name is stored, and the value is the wording. `engine/apply/policy.py` has the rules."""

    REFUSED = "{detail}"
    GONE = "it is gone, and cannot be updated"
    HOLDS_DATA = "it holds data, and would be made afresh"
    HAS_DISK = "it would be made afresh, with an empty disk"
    TAKES_VOLUME = "it would be made afresh, and a volume would be deleted with it"
    CARRIES_TRAFFIC = "it carries traffic, and would be made afresh"
    TOO_MANY = "it would be {detail}, so the cause is likely elsewhere"
    FOLLOWER = "it would be made afresh, and {detail}"
    REPLACE = "a change of {detail} would replace it"
    INTERRUPT = "a change of {detail} would interrupt it"
    DELETE = "it would be deleted"
    PROTECTED = "it would be {detail}"


class Hold(NamedTuple):
    """A change that the policy leaves to the user."""

    kind: HoldKind
    detail: str = ""
    trigger: Trigger = Trigger()

    def __str__(self) -> str:
        return f"{self.kind.value.format(detail=self.detail)}, because {self.trigger}"


class Wait(enum.Enum):
    """What a repair waits for. The name is stored, and the value is the wording."""

    UNCERTAIN = "a poll that tells its state"
    GRACE = "it to stay broken for its grace period"
    SERVING = "it to fail its monitor, which it still passes"
    MAINTENANCE = "`stoker maintenance off`"
    CONTESTED = "a pause after repeated repairs"
    TURN = "the repair of another member"
    RATE = "its turn under the server's --repair-rate"


class Blocked(NamedTuple):
    """Why background work has not converged it. Written by `engine/state/blocked.py`."""

    hold: Hold | None = None
    error: str = ""
    """A fault that trying again cannot cure, such as a template that no longer evaluates."""
    failures: int = 0
    """How many tries in a row have failed."""
    retry_at: float = 0.0
    wait: Wait | None = None


class Grouping(NamedTuple):
    """Its state as a group, or as a member of one. Written by `engine/apply/scaling.py`."""

    founded: bool = False
    """The group has been complete once."""
    resized_in: str = ""
    """The operation during which it was resized, whose template no longer sets its size."""
    surge: int = 0
    """How many extra members it has during a rollout."""
    cooldown_until: float = 0.0
    dismissed: tuple[str, ...] = ()
    """The members that a resize has taken out, which background work may therefore delete."""
    left: bool = False
    """This member is no longer among its peers."""
    spare: bool = False
    """It is in an extra member that a rollout is done with, which `protect` does not keep."""


class Disk(NamedTuple):
    """Its disk's snapshots, as the fields of a `Snapshot`. Written by `engine/actions/disks.py`."""

    source: dict[str, Any] = _EMPTY
    """The `restore` that its last create or update was part of, and the `snapshot` for it."""
    final: dict[str, Any] = _EMPTY
    """The one that its last delete began with."""
    saving: bool = False
    """That one is not whole yet."""
    outdated: tuple[dict[str, Any], ...] = ()
    """Those of earlier tries, which are removed once that one is whole."""


class GateState(NamedTuple):
    """Its state at the health gate. Written by `engine/apply/gate.py`."""

    unverified: str = ""
    """The operation, or "background", whose change to it no monitor has passed yet."""
    waiting: str = ""
    """What its monitor says, while work waits for it to pass."""


class Measurement(NamedTuple):
    """What an autoscaler last measured. Written by `engine/apply/autoscaling.py`."""

    value: float | None = None
    """None if there was no data."""
    needs: int = 0
    """How many members that takes, whatever the group's limits."""
    reason: str = ""
    asked_at: float = 0.0
    interval: float = 0.0
    """The seconds after which the next sample was due."""
    size: int = 0
    """The group's size afterwards."""
    peaks: tuple[Any, ...] = ()
    """The sizes that were needed within `scale_in_after`, largest first, each with until when."""


@dataclass(eq=False, kw_only=True)
class Instance:
    """One real thing, or one nested stack. A resource has several while it is being replaced."""

    id: str
    """Also the token that is put on the real thing."""
    root_id: str
    stack_id: str
    name: str
    serial: int
    """Its place in the order of creation."""
    type: str
    implementation: str = ""
    """The type after aliases are followed, or "template"."""
    operation_id: str = ""
    """The operation that created it."""
    inner_id: str | None = None
    """The id of the nested stack, for a template or a group."""
    current: bool = True

    action: Action = INIT
    status: Status = COMPLETE
    reason: str = ""
    created_at: float
    updated_at: float

    # What its type has reported. Replace these maps and never edit them: snapshots share them.
    physical_id: str | None = None
    shown_id: str = ""
    """The physical id, with any secret masked."""
    reference: Any = None
    attributes: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)

    spec: Final[Spec] = Spec()
    applied: Final[Applied] = Applied()
    execution: Final[Execution] = Execution()
    hooks: Final[HookState] = HookState()
    observed: Final[Observation] = Observation()
    blocked: Final[Blocked] = Blocked()
    group: Final[Grouping] = Grouping()
    disk: Final[Disk] = Disk()
    gate: Final[GateState] = GateState()
    metric: Final[Measurement] = Measurement()

    @property
    def unfetched(self) -> list[str]:
        """The costly attributes that a template may read, and that it has no value for."""
        return [name for name in self.spec.costly if name not in self.attributes]


PARTS: dict[Any, str] = {
    type(default): name for name, default in vars(Instance).items() if hasattr(default, "_fields")
}
"""The field of `Instance` that holds each kind of part."""

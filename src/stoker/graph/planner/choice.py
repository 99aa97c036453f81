"""What to do about one resource: the one comparison behind both a plan and an update."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stoker.graph.model.desired import Desired
from stoker.graph.model.stored import Stored, begun_of, current_of, is_dead, never_lived
from stoker.graph.planner.steps import Action, Cause, Occasion, Repair, Step, harms, surely_differs
from stoker.hot.properties import Property
from stoker.hot.values import Unknown, conceal, leaves, marks, same
from stoker.instance import Instance
from stoker.plugin import Change, ResourceType, Snapshot
from stoker.plugin.relationship import ENDS
from stoker.plugin.resource import overrides
from stoker.plugin.schema import NotKnownYet, build, rules
from stoker.status import ADOPT, CHECK, CREATE, DELETE, FAILED, INIT, Method


def choose(
    desired: Desired, instances: Sequence[Instance], occasion: Occasion
) -> tuple[Desired, Step]:
    """Decide the step. If the founding of a group alone would cause it, keep the old values."""
    if not desired.is_scope and (adoption := _adoption(desired, instances, occasion)):
        return desired, adoption
    for each in (desired, desired.former):
        if each and each.literal:
            _keep_literal(each, instances)
    step = _allowed(desired, instances, occasion)
    if desired.former and step.action is not Action.KEEP and not desired.is_scope:
        spared = _allowed(desired.former, instances, occasion)
        if spared.action is Action.KEEP or (harms(step) and not harms(spared)):
            return desired.former, spared
    return desired, step


def difference(desired: Desired, instance: Instance) -> Step:
    """The step from what was last applied to one instance, whatever has been seen of it."""
    return _compare(desired, instance, Occasion(background=True, ignores_drift=True))


def _adoption(desired: Desired, instances: Sequence[Instance], occasion: Occasion) -> Step | None:
    """What has passed over to another stack is from then on desired as an external resource."""
    current = current_of(instances)
    if desired.external_id is not None or not (current or desired.adopt):
        return None
    if current and desired.target.is_type(current.implementation):
        if current.spec.passed_to and (occasion.background or not current.spec.returned):
            desired.external_id = current.physical_id
            return None
        if current.spec.passed_to:
            return Step(Action.ADOPT, current, reason="the stack that adopted it has let it go")
        if current.spec.unchecked and current.status != FAILED:
            return Step(Action.ADOPT, current)
    else:
        current = None
    if desired.adopt is None or any(map(_outlasts_adopt, instances)):
        return None
    known = type(desired.adopt) is not Unknown
    in_place = current and (current.physical_id == desired.adopt or not known)
    return Step(Action.ADOPT, current if in_place else None, certain=known)


def _outlasts_adopt(instance: Instance) -> bool:
    """Whether the resource has had a thing of its own, so that `adopt` has no more effect."""
    if instance.spec.external or (instance.action, instance.status) == (ADOPT, FAILED):
        return False
    return bool(instance.spec.adopt) or not never_lived(instance)


def _keep_literal(desired: Desired, instances: Sequence[Instance]) -> None:
    """An upgrade changes no resource: an ignored null stays so until its property is edited."""
    made = [each for each in instances if each.action != INIT]
    if not made:
        return
    instance = current_of(made) or made[-1]
    kept, applied = instance.spec.kept_literal, instance.applied.properties
    values = {
        name: value
        for name, value in desired.literal.items()
        if (kept is None or name in kept)
        and (marks(value).unknown or same(value, applied.get(name)))
    }
    if values and instance.implementation == desired.target.implementation:
        merged = desired.properties | values
        desired.properties = {name: value for name, value in merged.items() if value is not None}
        desired.kept_literal = tuple(values)


def stop_propagation(stored: Stored, desired: Desired, instance: Instance) -> None:
    """Under `propagate: false`, desire what is stored. What is recreated gets today's values."""
    afresh = is_dead(instance) and desired.convergence.drift == "repair"
    if desired.convergence.propagate or desired.pending or afresh or never_lived(instance):
        return
    if desired.target.is_type(instance.implementation):
        before = stored.parameters(instance.inner_id or "")
        desired.properties, desired.metadata = instance.applied
        desired.parameters = {name: before.get(name, v) for name, v in desired.parameters.items()}
        desired.former = None


def _repair_of(desired: Desired, instance: Instance, occasion: Occasion) -> Repair:
    """Under `drift: repair`, an update leaves what is broken to background work and its limits."""
    seen, repairs = instance.observed, desired.convergence.drift == "repair"
    if occasion.background:
        return Repair.ALL if repairs and not occasion.ignores_drift else Repair.NOTHING
    if seen.error or seen.pending:
        return Repair.NOTHING
    return max(occasion.repair, Repair.CHANGES if repairs else Repair.NOTHING)


def _may_lose(desired: Desired, occasion: Occasion) -> bool:
    """Whether undoing drift may cost data or service. Background work asks its policy next."""
    return bool(occasion.background or occasion.repair or desired.convergence.replace)


def _allowed(desired: Desired, instances: Sequence[Instance], occasion: Occasion) -> Step:
    """The step that is needed, or a refusal if the environment or the schema forbids it."""
    step = _needed(desired, instances, occasion)
    replaces = step.action is Action.REPLACE and not step.mends
    if replaces and (why := _replacement_refusal(desired, step.instance)):
        return Step(Action.REFUSE, step.instance, step.causes, why, step.certain)
    if not (step.causes or step.mends or desired.restricted):
        return step
    kind = desired.target.kind
    protected = step.instance and step.instance.spec.protect
    if step.mends and (protected or step.action.value in desired.restricted):
        step = Step(Action.UPDATE, step.instance, reason=step.reason, mends=True)
    if step.action.value in desired.restricted:
        reason = f"{step.action.value} is restricted for resource."
        return Step(Action.REFUSE, step.instance, step.causes, reason, step.certain)
    schema = rules(kind.Properties) if kind and step.causes else {}
    if fixed := [c for c in step.causes if c.name in schema and schema[c.name].immutable]:
        reason = f"Update to properties {', '.join(c.name for c in fixed)} is not supported."
        return Step(
            Action.REFUSE, step.instance, step.causes, reason, any(c.certain for c in fixed)
        )
    return step


def _replacement_refusal(desired: Desired, old: Instance | None) -> str | None:
    kind = desired.target.kind
    if not (kind and old and overrides(kind, "replacement_refusal")) or old.spec.external:
        return None
    if (
        never_lived(old)
        or old.observed.drift.gone
        or not desired.target.is_type(old.implementation)
    ):
        return None
    if old.execution.method in (Method.REPAIR, Method.RESTART, Method.OBSERVE):
        return None  # it may yet be mended
    first = bool(desired.lifecycle.delete_first) or old.observed.drift.error is not None
    props, before = _new_and_old(kind, desired, old)
    with contextlib.suppress(NotKnownYet):
        why = kind.replacement_refusal(props, before, deleted_first=first)
        return why and f"It cannot be replaced, since {why}."
    return None


def _needed(desired: Desired, instances: Sequence[Instance], occasion: Occasion) -> Step:
    current = begun_of(instances)
    if desired.external_id is not None:
        return _external(desired, current)
    if (
        current
        and current.spec.external
        and (step := _no_longer_external(desired, current, occasion))
    ):
        return step
    if not instances or (current is None and len(instances) == 1 and instances[0].current):
        return Step(Action.CREATE)
    if current and len(instances) == 1:
        return _compare(desired, current, occasion)
    # An instance that a failed update left behind comes back if it fits, with its id and its data.
    others = [
        i for i in reversed(instances) if i is not current and i.action != INIT and not is_dead(i)
    ]
    others = [i for i in others if not i.spec.external]
    steps = [_compare(desired, i, occasion) for i in ([current] if current else []) + others]
    for action in (Action.KEEP, Action.UPDATE):
        if fitting := next((step for step in steps if step.action is action), None):
            return fitting
    return steps[0] if current else Step(Action.CREATE)


def collides(desired: Desired, other: Instance) -> bool:
    """Whether another instance of the same name must give way first."""
    kind = desired.target.kind
    if kind is None or other.spec.external or not desired.target.is_type(other.implementation):
        return False
    props, old = _new_and_old(kind, desired, other)
    return _true_if_unknown(lambda: kind.collides(props, old))


def _new_and_old(kind: ResourceType, desired: Desired, instance: Instance) -> tuple[Any, Any]:
    schema = kind.Properties
    return build(schema, desired.properties), build(schema, instance.applied.properties)


def _external(desired: Desired, current: Instance | None) -> Step:
    if current is None or (current.physical_id is None and not current.spec.external):
        return Step(Action.USE)
    known = type(desired.external_id) is not Unknown
    if current.implementation == desired.target.implementation and (
        not known or current.physical_id == desired.external_id
    ):
        settled = current.spec.external and current.status != FAILED
        return Step(Action.KEEP if settled else Action.USE, current, certain=known)
    if current.spec.external:
        return Step(Action.USE, reason="its external_id has changed")
    reason = "a resource that this stack made cannot be swapped for another by external_id"
    return Step(Action.REFUSE, current, reason=reason)


def _no_longer_external(desired: Desired, current: Instance, occasion: Occasion) -> Step | None:
    """Dropping `external_id` must not make another's resource the stack's to delete."""
    if current.implementation != desired.target.implementation:
        return None
    if occasion.operation_id is None and not occasion.background:  # a rollback
        return None if current.spec.once_owned else Step(Action.CREATE)
    reason = f"Update to property external_id of {current.name} ({current.type}) is not supported."
    return Step(Action.REFUSE, current, reason=reason)


def _compare(desired: Desired, instance: Instance, occasion: Occasion) -> Step:
    if reason := _beyond_repair(desired, instance, occasion):
        return Step(Action.REPLACE, instance, reason=reason)
    if repair := _repair_step(desired, instance, occasion):
        return repair
    kind, repairs = desired.target.kind, _repair_of(desired, instance, occasion)
    real = instance.observed.drift.properties if repairs else {}
    causes, old = _differences(kind, desired.properties, instance, real) if kind else ((), {})
    if kind and real and not _may_lose(desired, occasion):
        harmless = {cause.name for cause in causes if cause.change is Change.HARMLESS}
        real = {name: value for name, value in real.items() if name in harmless}
        causes, old = _differences(kind, desired.properties, instance, real)
    if desired.is_scope and not instance.applied.properties:  # opened before its peers were known
        causes = ()
    if desired.is_scope and kind:  # what relationships give a group shows in its members
        causes = tuple(c for c in causes if rules(kind.Properties)[c.name].status != "hidden")
    if kind is None and instance.spec.link:
        ends = zip(ENDS, instance.spec.link, desired.link, strict=False)
        moved = ((name, before, after) for name, before, after in ends if not same(before, after))
        causes = tuple(Cause(*end, Change.REPLACING, surely_differs(end[2])) for end in moved)
    if desired.pending:
        causes = tuple(c for c in causes if Unknown.PENDING not in leaves(c.after))
    if desired.former and desired.is_scope:
        former = desired.former.properties
        causes = tuple(c for c in causes if not same(c.before, former.get(c.name)))
    if kind and desired.disk_source and desired.disk_source != instance.disk.source:
        causes += (_restored_disk(kind, desired, instance),)
    stopped = instance.observed.drift.stopped
    if (
        stopped
        and repairs
        and occasion.background
        and any(c.change is not Change.HARMLESS for c in causes)
    ):
        return Step(Action.UPDATE, instance, reason=stopped, resumes=True)  # the rest may be held
    if replacing := [cause for cause in causes if cause.change is Change.REPLACING]:
        return Step(Action.REPLACE, instance, causes, certain=any(c.certain for c in replacing))
    if not same(desired.metadata, instance.applied.metadata) and not desired.pending:
        after = desired.metadata
        cause = Cause(
            "metadata", instance.applied.metadata, after, Change.HARMLESS, surely_differs(after)
        )
        causes += (cause,)
    if causes:
        return Step(
            Action.UPDATE, instance, causes, certain=any(c.certain for c in causes), old=old
        )
    checked = (instance.action, instance.status) == (CHECK, FAILED) and not occasion.background
    if stopped and (checked or repairs):
        return Step(Action.UPDATE, instance, reason=stopped, resumes=True)
    if instance.status == FAILED and instance.action != CHECK and not desired.is_scope:
        return Step(Action.UPDATE, instance, reason="its last action failed", old=old)
    return Step(Action.KEEP, instance)


def _restored_disk(kind: ResourceType, desired: Desired, instance: Instance) -> Cause:
    """What is broken, or half restored, may take no disk in place."""
    snapshot = Snapshot(**desired.disk_source["snapshot"])
    props, old = _new_and_old(kind, desired, instance)
    unfit = is_dead(instance) or (instance.status == FAILED and instance.disk.source)
    replaces = unfit or _true_if_unknown(lambda: kind.restore_replaces(props, old, snapshot))
    return Cause("disk", None, snapshot.id, Change.REPLACING if replaces else Change.DISRUPTIVE)


def _beyond_repair(desired: Desired, instance: Instance, occasion: Occasion) -> str | None:
    kind = desired.target.kind
    if not desired.target.is_type(instance.implementation):
        return f"its type was {instance.implementation}"
    repair = _repair_of(desired, instance, occasion)
    if instance.observed.unhealthy and (repair or not occasion.background):
        return "it was marked unhealthy"
    if instance.id in occasion.afresh:
        return "--replace names it"
    if kind is None or desired.is_scope:
        return None  # what is inside is compared piece by piece
    if instance.action == DELETE and not (instance.execution.intact and instance.status == FAILED):
        return "it was being deleted"
    if instance.status == FAILED and instance.action in (CREATE, ADOPT):
        return f"its {instance.action.lower()} failed"
    if occasion.operation_id not in (None, instance.operation_id) and overrides(
        kind, "replaced_by_every_update"
    ):
        props = build(kind.Properties, desired.properties)
        if _true_if_unknown(lambda: kind.replaced_by_every_update(props)):
            return "every update replaces it"
    return None


def _repair_step(desired: Desired, instance: Instance, occasion: Occasion) -> Step | None:
    """The gentlest step that can help what is gone or broken."""
    kind, seen = desired.target.kind, instance.observed
    if kind is None or desired.is_scope or not is_dead(instance):
        return None
    repair, props = _repair_of(desired, instance, occasion), instance.applied.properties
    if (instance.action, instance.status) == (CHECK, FAILED) and not occasion.background:
        # As in Heat, an update replaces what has failed a check, but here it spares data.
        if seen.drift.gone:
            return Step(Action.REPLACE, instance, reason="it is gone")
        spared = (kind.holds_data or deletes_data(kind, props)) and not desired.convergence.replace
        repair = repair if spared or seen.error or seen.pending else Repair.ALL
    if repair and seen.drift.gone and (_may_lose(desired, occasion) or not kind.holds_data):
        return Step(Action.REPLACE, instance, reason="it is gone")
    if repair is Repair.ALL and seen.drift.error is not None:
        # An operation cannot wait to see whether a restart satisfies a monitor.
        can_tell = occasion.background or not seen.drift.by_monitor
        mends = can_tell and not seen.mended and overrides(kind, mending_method(instance))
        why = seen.drift.error + ("; it is first mended in place" if mends else "")
        return Step(Action.REPLACE, instance, reason=why, certain=not mends, mends=mends)
    return None


def mending_method(instance: Instance) -> Method:
    return Method.RESTART if instance.observed.drift.by_monitor else Method.REPAIR


def deletes_data(kind: ResourceType, properties: Mapping[str, Any]) -> bool:
    return _true_if_unknown(lambda: kind.deletes_data(build(kind.Properties, properties)))


def _differences(
    kind: ResourceType, properties: Mapping[str, Any], instance: Instance, real: Mapping[str, Any]
) -> tuple[tuple[Cause, ...], dict[str, Any]]:
    old, changed = dict(instance.applied.properties), []
    versions = (
        instance.execution.previous,
        instance.applied.properties,
        {**old, **real} if real else None,
    )
    for name, rule in rules(kind.Properties).items():
        after = properties.get(name, rule.default)
        for version in versions:
            if version is not None and not _alike(rule, version.get(name, rule.default), after):
                old[name] = version.get(name, rule.default)
                changed.append(name)
                break
    if not changed:
        return (), old
    props, before = build(kind.Properties, properties), build(kind.Properties, old)

    def cause(name: str) -> Cause:
        after = properties.get(name)
        was = conceal(old[name]) if name in real and marks(after).secret else old[name]
        try:
            return Cause(name, was, after, kind.change(name, props, before), surely_differs(after))
        except NotKnownYet:
            return Cause(name, was, after, Change.REPLACING, certain=False)

    return tuple(map(cause, changed)), old


def _alike(rule: Property, before: Any, after: Any) -> bool:
    """For most properties, leaving one out and giving it empty text ask for the same."""
    if (before is None or after is None) and not rule.null_is_empty:
        return (before if after is None else after) in (None, "")
    return same(before, after)


def _true_if_unknown(question: Callable[[], bool]) -> bool:
    try:
        return question()
    except NotKnownYet:
        return True

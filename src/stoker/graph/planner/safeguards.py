"""The steps that a plan refuses, and why: what is protected, restricted or cannot change."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.protection import is_protected, lost_with, spared
from stoker.graph.model.stored import Stored, with_insides
from stoker.graph.planner.harm import HOW_TO_LIFT, Harm, harm_of, protected_from, refusal
from stoker.graph.planner.steps import Action, Step
from stoker.hot.diagnostics import Diagnostic, Problems, soften
from stoker.instance import Instance
from stoker.plugin import Change

KINDS = PROTECTED, EXTERNAL, MOVED, OTHER_STACK = "protected", "external", "moved", "other-stack"
"""The kinds of error that refuse a request, even one that came with no plan."""
FORBIDDEN = "forbidden"
"""The kind of refusal that Heat's clients expect as a failed update, if they come with no plan."""
IsDue = Callable[[tuple[str, ...], Step], bool]
"""Whether the stack's present template calls for this step too."""


class Safeguards:
    def __init__(self, stored: Stored) -> None:
        self.stored, self.problems = stored, Problems()
        self.is_due: IsDue = lambda path, step: False
        self.reverts = False
        """A revert keeps what is protected, where an update is refused."""
        self._named: set[Instance] = set()

    def check(
        self, node: ResourceNode, desired: Desired, step: Step, current: Instance | None
    ) -> Step:
        """Note what is wrong with a step. Returns the step that will be taken."""
        place = node.definition.place.key()
        if step.action is Action.REFUSE:
            refused = Diagnostic(step.reason, place, within=node.path)
            if current and current.spec.external and desired.external_id is None:
                hint = "keep it, write adopt in its place, or make a new one under another name"
                refused = Diagnostic(step.reason, place, hint, kind=EXTERNAL, within=node.path)
            elif desired.restricted or desired.external_id is not None:
                refused = Diagnostic(step.reason, place, kind=FORBIDDEN, within=node.path)
            self.problems.add(refused if step.certain else soften(refused))
        harm = harm_of(desired, step, current) if node.certain else Harm.DELETE
        hit = current and protected_from(harm, self.stored, desired, current)
        if current is None or hit is None:
            return step
        protect, certain = desired.lifecycle.protect, node.certain and _is_certain(step, harm)
        if self.reverts:
            self._note_kept(node.path, current, hit)
            return Step(Action.KEEP, current) if certain else step
        changes = protect is (not current.spec.protect) and not desired.is_scope and node.certain
        if changes and (not certain or self.is_due(node.path, step)):
            does = "protects" if protect else "lifts the protection of"
            message = f"this update {does} {'.'.join(node.path)}, so it does not {harm.verb} it"
            hint = f"that step {'is' if certain else 'may be'} held for a later update"
            self.problems.add(Diagnostic(message, place, hint, "warning", PROTECTED, node.path))
            return Step(Action.KEEP, current) if certain else step
        why = step.reason or ", ".join(cause.name for cause in step.causes) + " changed"
        message = refusal(node.path, harm, certain=certain)
        if hit is not current:
            message = _lost_with(hit, node.path, harm)
        if self._is_new(hit):
            message += f", since {why}" if node.certain else ""
            found = Diagnostic(message, place, HOW_TO_LIFT, kind=PROTECTED, within=node.path)
            self.problems.add(found if certain else soften(found))
        return step

    def check_removal(
        self,
        path: Sequence[str],
        instance: Instance,
        reason: str = "",
        *,
        whole_stack: bool = False,
    ) -> None:
        """What is in a nested stack has a removal of its own."""
        alone = instance.inner_id is None or is_protected(instance)
        hit = next(lost_with(self.stored, instance), None) if alone else None
        if hit and self._is_new(hit):
            own = refusal(path, Harm.DELETE)
            message = own if hit is instance else _lost_with(hit, path, Harm.DELETE)
            message += reason and f", since {reason}"
            hint = f"keep it in the template, and {HOW_TO_LIFT}"
            if whole_stack:
                hint = f"{HOW_TO_LIFT}, or forget the stack with `stoker down --abandon`"
            self.problems.add(Diagnostic(message, None, hint, kind=PROTECTED, within=tuple(path)))

    def kept_by_revert(self, gone: Mapping[Instance, Sequence[str]]) -> set[str]:
        """Of the instances that would go, each with its path, the ids of those that stay."""
        by_stack: dict[str, list[Instance]] = {}
        for instance in gone:
            by_stack.setdefault(instance.stack_id, []).append(instance)
        kept: set[str] = set()
        for going in by_stack.values():
            for instance, hit in spared(self.stored, going).items():
                if instance.id not in kept:
                    self._note_kept(gone[instance], instance, hit)
                    kept.update(each.id for each in with_insides(self.stored, instance))
        return kept

    def _note_kept(self, path: Sequence[str], instance: Instance, hit: Instance) -> None:
        why = "it is protected" if hit is instance else f"{hit.name} is protected, and needs it"
        message = f"this revert keeps {'.'.join(path)} as it is, since {why}"
        self.problems.add(Diagnostic(message, None, None, "warning", PROTECTED, tuple(path)))

    def _is_new(self, protected: Instance) -> bool:
        known = protected in self._named
        self._named.add(protected)
        return not known


def _lost_with(protected: Instance, path: Sequence[str], harm: Harm) -> str:
    step = f"{harm.verb} {'.'.join(path)}"
    return f"{protected.name} is protected, and would be lost, as this would {step}"


def _is_certain(step: Step, harm: Harm) -> bool:
    """A step is certain if any of its causes is. Its harm needs a harmful one to be."""
    if harm is Harm.REBUILD:
        return any(cause.certain and cause.change is Change.DISRUPTIVE for cause in step.causes)
    return step.certain

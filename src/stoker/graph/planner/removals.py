"""What a plan deletes, why, and which of it must go before something new is made."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.desired import RETAIN
from stoker.graph.model.nodes import Scope
from stoker.graph.model.stored import Stored
from stoker.graph.planner.conflicts import Conflicts, occupied, taken
from stoker.graph.planner.delete_first import replaced_with
from stoker.graph.planner.harm import Harm
from stoker.graph.planner.planned import Planned
from stoker.graph.planner.steps import Action
from stoker.hot.diagnostics import Diagnostic, Problems, soften
from stoker.status import INIT


def removals(
    stored: Stored,
    stack_id: str,
    kept: Iterable[str] = (),
    unopened: Iterable[str] = (),
    path: tuple[str, ...] = (),
    retained: bool = False,
    left_over: bool = False,
) -> list[Planned]:
    """What the clean-up will do with the instances that are not kept."""
    kept, unopened = frozenset(kept), frozenset(unopened)
    found = []
    for name, instances in stored.members(stack_id).items():
        for instance in instances:
            goes = instance.id not in kept
            stays = retained or (
                goes and (instance.spec.external or instance.spec.deletion_policy == RETAIN)
            )
            replaced = left_over or (goes and not instance.current)
            if goes and instance.action != INIT:
                found.append(
                    Planned(
                        (*path, name),
                        instance.type,
                        Action.RETAIN if stays else Action.DELETE,
                        reason="" if len(instances) == 1 else "left over from an earlier update",
                        is_scope=instance.inner_id is not None,
                        instance=instance,
                        harm=Harm.NONE if stays or replaced else Harm.DELETE,
                    )
                )
            if instance.inner_id and instance.id not in unopened:
                inner = (*path, name), stays, replaced
                found += removals(stored, instance.inner_id, kept, unopened, *inner)
    return found


def with_reason(gone: Planned, root: Scope, stored: Stored) -> Planned:
    """Add the reason for a removal, unless it is only that the stack around it is removed."""
    scope: Scope | None = root
    for name in gone.path[:-1]:
        node = scope.resources.get(name) if scope else None
        scope = node.inner if node else None
    if gone.reason or scope is None or gone.path[-1] in scope.resources:
        return gone
    if type(scope.identity.id) is not str:  # it is being replaced
        return gone
    if not isinstance(scope.result, GroupResult):
        written = gone.path[-1] in scope.template.resources
        return replace(
            gone, reason="its condition is false" if written else "it is no longer in the template"
        )
    sizes = len(stored.members(scope.identity.id)), len(scope.resources)
    change = f"goes from {sizes[0]} members to {sizes[1]}" if sizes[0] > sizes[1] else "drops it"
    return replace(gone, reason=f"{'.'.join(scope.path)} {change}, as the template has it")


def with_conflicts(
    resources: list[Planned], graph: Graph, conflicts: Conflicts, problems: Problems
) -> list[Planned]:
    """Show what goes first to make way for another resource, and refuse what cannot."""

    def refuse(step: Planned, message: str, hint: str, *, certain: bool) -> None:
        place = step.node.definition.place.key() if step.node else None
        refusal = Diagnostic(message, place, hint, within=step.path)
        problems.add(refusal if certain else soften(refusal))

    leaving = (Action.DELETE, Action.REPLACE)
    going = {each.instance: each for each in resources if each.instance and each.action in leaving}
    staying = {each.instance: each for each in resources if each.instance not in going}
    for new in resources:
        changes = new.action in (Action.CREATE, Action.UPDATE, Action.REPLACE)
        own = [new.instance] if new.instance else []
        rivals = conflicts.rivals(new.desired, own) if changes and new.desired else []
        for other in filter(None, map(staying.get, rivals)):
            mine, theirs = new.desired, other.instance
            if mine and theirs and conflicts.keeps_its_claim(theirs, other.desired, mine):
                names = (".".join(each.path) for each in (new, other))
                refuse(new, *taken(*names), certain=new.certain and other.certain)
        for rival in (each for each in rivals if each in going):
            why = [going[rival].reason, f"it makes way for {'.'.join(new.path)}"]
            reason = "; ".join(filter(None, why))
            deleted = not conflicts.releases(rival)
            going[rival] = replace(
                going[rival], deletes_first=deleted or going[rival].deletes_first, reason=reason
            )
            users = replaced_with(graph.stored, graph.catalog, rival) if deleted else ()
            for user in filter(conflicts.holds_nothing, users):
                if user in going:
                    going[user] = replace(going[user], deletes_first=True)
    first = {
        old
        for old, each in going.items()
        if each.deletes_first or (each.action is Action.DELETE and conflicts.holds_nothing(old))
    }
    paths = {each.instance: ".".join(each.path) for each in resources}
    for old, each in going.items():
        if each.deletes_first and (inside := conflicts.occupants(old, first)):
            names = (paths.get(i, i.name) for i in inside)
            refuse(each, *occupied(paths[old], list(names)), certain=each.certain)
    return [
        going[each.instance] if each.instance and each.action in leaving else each
        for each in resources
    ]

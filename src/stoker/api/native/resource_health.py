"""The health of one resource, which counts what is inside it and its links."""

from __future__ import annotations

import re
from collections.abc import Mapping

from stoker.api.native import models
from stoker.engine.apply.links import attached
from stoker.engine.state.health import Health
from stoker.engine.state.stack import NO_REASON, State
from stoker.graph.model.stored import with_insides
from stoker.instance import Instance
from stoker.status import FAILED, IN_PROGRESS, INIT

Findings = Mapping[str, models.Finding]
_WORST_FIRST = list(Health)


def links_of(state: State, instance: Instance, findings: Findings) -> list[models.Link]:
    """The worst first, and otherwise by path, with m2 before m10."""
    links = (
        models.Link(".".join(state.path_of(each)), each.type, *_own(state, each, findings))
        for each, _ in attached(state, [instance])
        if each.current
    )
    return sorted(links, key=lambda link: (_WORST_FIRST.index(Health(link.health)), _parts(link)))


def _parts(link: models.Link) -> list[tuple[int, str]]:
    return [(len(part) * part.isdecimal(), part) for part in re.split(r"(\d+)", link.resource)]


def health_of(state: State, instance: Instance | None, findings: Findings) -> tuple[Health, str]:
    """The worst of them all, and why."""
    if instance is None or instance.action == INIT:
        failed = state.root.status == FAILED
        return Health.FAILING if failed else Health.CONVERGING, "it has not been made"
    others = [*with_insides(state, instance), *(link for link, _ in attached(state, [instance]))]
    found = [(each, *_own(state, each, findings)) for each in others if each.current]
    worst, health, why = min(
        found or [(instance, *_own(state, instance, findings))],
        key=lambda each: _WORST_FIRST.index(each[1]),
    )
    return health, why if worst is instance else f"{'.'.join(state.path_of(worst))}: {why}"


def _own(state: State, instance: Instance, findings: Findings) -> tuple[Health, str]:
    if finding := findings.get(".".join(state.path_of(instance))):
        return Health(finding.health), finding.reason
    reason = "" if instance.reason == NO_REASON else instance.reason
    if instance.status == FAILED:
        return Health.FAILING, reason
    if instance.status == IN_PROGRESS or instance.hooks.paused_at:
        hooks = ", ".join(instance.hooks.paused_at)
        return Health.CONVERGING, f"it waits for the hook {hooks}" if hooks else reason
    return Health.CONVERGED, ""

"""Whether a thing that exists can be adopted as the template describes it, and lose nothing."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from stoker.graph.model.desired import Desired
from stoker.graph.planner.choice import difference
from stoker.graph.planner.drift import between
from stoker.graph.planner.harm import Harm, harm_of
from stoker.graph.planner.steps import Action, Step
from stoker.hot.values import conceal, marks, reveal, show
from stoker.instance import Applied, Execution, Instance, Observation, Spec
from stoker.plugin import Change, Observed
from stoker.plugin.schema import rules
from stoker.status import ADOPT, COMPLETE

HOW_TO_ADOPT = "write the value that it has, and change that in a later update"
_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def is_unique(physical_id: str) -> bool:
    """Whether no other thing can have this id, in any project. A key pair's name is not."""
    return bool(_ID.fullmatch(physical_id))


def as_found(desired: Desired, seen: Observed) -> tuple[dict[str, Any], list[str]]:
    """The desired properties, with the real value of each that differs. Also the names of those
    that could not be compared."""
    known = (item for item in reveal(desired.properties).items() if not marks(item[1]).unknown)
    given = {name: value for name, value in known if name in desired.given}
    real = {**_from_show(given, seen.attributes.get("show")), **seen.properties}
    differing = between(given, real, desired.convergence.ignore)
    secret = (name for name in differing if marks(desired.properties[name]).secret)
    differing |= {name: conceal(differing[name]) for name in secret}
    unread = [name for name in given if name not in real]
    found = desired.properties | differing
    return {name: value for name, value in found.items() if value is not None}, unread


def step_after(desired: Desired, like: Instance, properties: dict[str, Any]) -> Step:
    """What is certainly left to do once a thing with these properties is adopted."""
    applied = Applied(properties, desired.metadata)
    whole: dict[str, Any] = {"action": ADOPT, "status": COMPLETE, "observed": Observation()}
    spec, execution = Spec(), Execution()
    adopted = dataclasses.replace(like, applied=applied, spec=spec, execution=execution, **whole)
    step = difference(desired, adopted)
    causes = tuple(cause for cause in step.causes if not marks(cause.after).unknown)
    if any(cause.change is Change.REPLACING and cause.certain for cause in causes):
        return Step(Action.REPLACE, adopted, causes)
    return Step(Action.UPDATE if causes else Action.KEEP, adopted, causes)


def objection(desired: Desired, after: Step, most: Harm = Harm.INTERRUPT) -> str:
    """Why it is not adopted, if the step after that would do more harm than `most`."""
    kind, harm = desired.target.kind, harm_of(desired, after, after.instance)
    schema = rules(kind.Properties) if kind else {}
    fixed = [c for c in after.causes if c.name in schema and schema[c.name].immutable]
    if harm <= most and not fixed:
        return ""
    causes = fixed or [cause for cause in after.causes if cause.change is not Change.HARMLESS]
    said = (f"its {c.name} is {show(c.before)}, not {show(c.after)}" for c in causes)
    does = "cannot change" if fixed else f"would {harm.verb} it"
    return f"{' and '.join(said)}, and that {does}"


def _from_show(given: Mapping[str, Any], shown: Any) -> dict[str, Any]:
    """A type reports only what an update can change. Its service's own record tells the rest,
    where a plain value stands there under the property's name. A name is no match for an id."""
    found: dict[str, Any] = {}
    for name, wanted in given.items() if type(shown) is dict else ():
        real = shown.get(name, shown.get(f"{name}_id"))
        real = real.get("id") if type(real) is dict else real
        if type(real) not in (str, int, bool) or type(wanted) not in (str, int, bool) or real == "":
            continue
        if is_unique(str(real)) == is_unique(str(wanted)):
            found[name] = wanted if str(real).lower() == str(wanted).lower() else real
    return found

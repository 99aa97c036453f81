"""`up --replace`: from the paths that a user gives to the instances that must be made afresh."""

from __future__ import annotations

from collections.abc import Sequence

from stoker.engine.runtime.errors import Refused
from stoker.engine.state.stack import State
from stoker.hot.suggestions import did_you_mean


def instances_at(state: State, paths: Sequence[str]) -> frozenset[str]:
    """Their ids. A replacement gets a new id, so it is not replaced again after a crash."""
    current = (each for each in state.instances.values() if each.current) if paths else ()
    found = {".".join(state.path_of(each)): each for each in current}
    for path in paths:
        if path not in found:
            hint = did_you_mean(path, found) or f"see `stoker show {state.root.name}`"
            raise Refused(f'{state.root.name} has no resource "{path[:300]}" to replace: {hint}')
        if found[path].spec.external:
            raise Refused(f"{path} is external, so this stack cannot replace it")
    return frozenset(found[path].id for path in paths)

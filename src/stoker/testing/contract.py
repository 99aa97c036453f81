"""What every resource type must do, tried on a real server."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from stoker.testing.trial import Trial


def check_contract(
    type: str,
    properties: Mapping[str, Any],
    *,
    changes: Mapping[str, Any],
    census: Callable[[], Any],
    tampering: Sequence[Callable[[str], object]],
    around: Mapping[str, Any] | None = None,
    plugin_dir: Path | None = None,
) -> None:
    """Create a resource through a crash, update it, repair it and delete it.

    `changes` are other values for some of `properties`. `census` describes all that exists, with
    no ids, and without Stoker's help. Each of `tampering` changes or removes the real thing, given
    its id. `around` are other resources, as in a template. Raises AssertionError.
    """

    def template(values: Mapping[str, Any]) -> dict[str, Any]:
        own = {"type": type, "properties": values, "depends_on": list(around or ())}
        return {"heat_template_version": "2021-04-16", "resources": {**(around or {}), "it": own}}

    def stays_converged(when: str) -> None:
        _require(not (found := trial.drift()), f"there is drift {when}: {found}")
        _require(not (found := trial.plan()), f"the plan is not empty {when}: {found}")

    before = census()
    with tempfile.TemporaryDirectory() as folder, Trial(Path(folder), plugin_dir) as trial:
        lost = trial.create_through_a_crash(template(properties), "it")
        _require(trial.id_of("it") == lost, "after a crash it was made again, and not found")
        _require((made := census()) != before, "the create changed nothing")
        stays_converged("after the create")
        trial.update(template({**properties, **changes}))
        _require((updated := census()) != made, "the update changed nothing")
        stays_converged("after the update")
        for tamper in tampering:
            tamper(trial.id_of("it"))
            _require("it" in trial.drift(), "a change from outside was not noticed")
            trial.update(None)
            _require((found := census()) == updated, f"the repair left {found}, not {updated}")
            stays_converged("after a repair")
        trial.delete()
    _require((found := census()) == before, f"the delete left {found}, not {before}")


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)

"""What an import says of each stack."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from stoker.cli.terminal import count

_ADVICE = {
    "agents": "its agent does not poll Stoker; give it the server's attribute os_collect_config",
    "policies": "its URL at Heat still scales the group there; point its callers at alarm_url",
    "left_out": "Heat has it, and the template does not declare it here, so it is not managed",
    "left_over": "Heat's failed update left it behind, and it is not managed: delete it yourself",
    "changes": "the next update would change it; see `stoker plan`",
    "drifted": "it differs from its template; see `stoker drift`",
}


def lines(report: Mapping[str, Any]) -> Iterator[str]:
    size = f", with {count(report['resources'], 'resource')}" if "resources" in report else ""
    ending = f": {report['reason']}" if "reason" in report else size
    project = f"{report['project']}/" if "project" in report else ""
    yield f"{project}{report['name']}: {report['result']}{ending}"
    if "reason" not in report:
        yield from (f"  {note}" for note in report.get("notes", ()))
        yield from (
            f"  it will ask for the hidden parameter {n}" for n in report.get("asks_for", ())
        )
        for key, advice in _ADVICE.items():
            yield from (f"  {resource}: {advice}" for resource in report.get(key, ()))

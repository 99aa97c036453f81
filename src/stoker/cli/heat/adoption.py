"""Handing one of Heat's stacks to the server, and seeing what became of it."""

from __future__ import annotations

from typing import Any

from stoker.cli.client import Client
from stoker.cli.event_stream import poll
from stoker.cli.heat.api import HeatStack
from stoker.cli.terminal import Failed
from stoker.graph.model.blueprint import Bundle


def body(stack: HeatStack, given: Bundle) -> dict[str, Any]:
    return {
        "adopt_stack_data": stack.data,
        "files": given.files,
        "environment_files": given.environment_files,
        "timeout_mins": stack.summary.get("timeout_mins"),
        "disable_rollback": stack.summary.get("disable_rollback"),
    }


def wait(client: Client, key: str) -> None:
    """Raises Failed, and leaves nothing here, if the import has been rolled back."""
    answers = list(poll(client, key, 0))
    if not client.call("GET", key, "import")["imported"]:
        own = (e for answer in answers for e in answer["events"] if e["resource"] is None)
        why = next((e["reason"] for e in own if "FAILED" in e["status"]), "it was interrupted")
        if answers[-1]["stack"]["status"] != "DELETE_COMPLETE":
            forget(client, key)
        raise Failed(f"{why}; nothing has been taken over")


def forget(client: Client, key: str) -> None:
    client.call("DELETE", key, abandon=True)
    list(poll(client, key, 0))


def compare(
    client: Client, stack: HeatStack, report: dict[str, Any], *, idle: bool = False
) -> None:
    """Add to the report how the imported stack differs from Heat's, and from its template.

    An `idle` stack, such as a suspended one, can be neither planned nor polled.
    """
    key = stack.summary["id"]
    try:
        ours = {each["resource"] for each in client.call("GET", key)["resources"]}
        report["left_out"] = sorted(stack.paths.keys() - ours)
        if not idle:
            plan = client.call("POST", key, "plan", body={"existing": True})
            report["changes"] = [each["resource"] for each in plan["changes"]]
            drifted = client.call("POST", key, "drift")["resources"]
            report["drifted"] = [each["resource"] for each in drifted]
    except Failed as error:  # it has been imported all the same
        note = f"it could not be compared with its template: {error}"
        report.setdefault("notes", []).append(note)

"""`stoker test`: deploy a template under a throwaway name, run a command, and delete the stack."""

from __future__ import annotations

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from stoker.cli.bundles import FILE, input_options
from stoker.cli.client import Client, read_reports, with_client
from stoker.cli.deploy import cloud_option, request_body, timeout_and_rollback, timeout_option
from stoker.cli.event_stream import event_line, poll
from stoker.cli.post_mortem import explain
from stoker.cli.terminal import Failed, TakesCommand, print_reports, say, value_text
from stoker.hot.diagnostics import Problems
from stoker.hot.source import Source

_OWN_ENVIRONMENT = "stoker-test.yaml"
_SETTLING_SECONDS = 30
_STOPPING_SECONDS = 5
_UNWELL = ("failing", "degraded", "held", "contested", "drifted")
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@click.command("test", cls=TakesCommand)
@click.argument("template", type=FILE)
@click.argument("command", nargs=-1, required=True)
@input_options
@cloud_option
@timeout_option
@with_client
def trial(
    client: Client, template: Path, command: tuple[str, ...], timeout: int | None, **inputs: Any
) -> None:
    """Deploy a template under a throwaway name, run a command, and always delete the stack.

    COMMAND gets each output as OUTPUT_<KEY>, and the stack's name as STOKER_STACK. The exit status
    is the command's, or 1 if the stack could not be made or deleted. After a failure, or if the
    stack ends unhealthy, the events and logs that explain it are printed.

    \b
    Example:
      stoker test web.yaml -p count=1 -- sh -c 'curl --fail "$OUTPUT_URL"'
    """
    if shutil.which(command[0]) is None:
        raise Failed(f'there is no command "{command[0]}", so nothing was deployed')
    name = f"test-{secrets.token_hex(4)}"
    body = _unprotected(request_body(template, **inputs)) | timeout_and_rollback(
        timeout, rollback=False
    )
    plan = client.call("POST", name, "plan", body=body)
    print_reports(read_reports(plan))
    if adopted := [each["resource"] for each in plan["changes"] if each["action"] == "adopt"]:
        raise Failed(f"{adopted[0]} adopts what exists, and a test would delete that at its end")
    status = 1
    try:
        with _on_signals(_end):
            stack = _follow(client, client.call("POST", body=body | {"stack_name": name}))
            if stack["status"] == "CREATE_COMPLETE":
                status = _run(command, _variables(client, name))
                say(f"The command exited with the status {status}.")
            if status or client.call("GET", name, resources=False)["health"] in _UNWELL:
                explain(client, name)
    finally:
        deleted = _delete(client, name)
    raise click.exceptions.Exit(status or int(not deleted))


def _unprotected(body: dict[str, Any]) -> dict[str, Any]:
    """Nothing in a throwaway stack is protected, whatever its template or environments say."""

    def lifted(part: Any) -> dict[str, Any]:
        items = part.items() if isinstance(part, dict) else ()
        inner = {key: False if key == "protect" else lifted(value) for key, value in items}
        return {key: value for key, value in inner.items() if value != {}}

    own = [{"resource_registry": {"resources": {"*": {"protect": False}}}}]
    for name in body["environment_files"]:
        data = Source(name, body["files"][name], Problems()).data
        registry = data.get("resource_registry") if isinstance(data, dict) else None
        own += [{"resource_registry": found} for found in [lifted(registry)] if found]
    files = {f"{n}-{_OWN_ENVIRONMENT}": json.dumps(each) for n, each in enumerate(own)}
    names = [*body["environment_files"], *files]
    return body | {"files": body["files"] | files, "environment_files": names}


def _end(number: int) -> None:
    """A CI job is cancelled with SIGTERM, and must still delete its stack."""
    raise SystemExit(128 + number)


@contextlib.contextmanager
def _on_signals(act: Callable[[int], None]) -> Iterator[None]:
    before = {each: signal.signal(each, lambda number, _: act(number)) for each in _ENDING}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _follow(client: Client, accepted: dict[str, Any]) -> dict[str, Any]:
    """Standard output is left to the command."""
    stack, after = dict[str, Any](), accepted["after"]
    for settling in (0, _SETTLING_SECONDS):  # the operation, however long, and then what follows it
        for answer in poll(client, accepted["id"], after, background=settling):
            stack, after = answer["stack"], answer["after"]
            for event in answer["events"]:
                click.echo(event_line(event, accepted["name"]), err=True)
    return stack


def _variables(client: Client, name: str) -> dict[str, str]:
    answer, found = client.call("GET", name, "outputs"), {}
    for key, value in answer["outputs"].items():
        variable, text = "OUTPUT_" + re.sub(r"[^A-Z0-9]", "_", key.upper()), value_text(value)
        if variable in found:
            raise Failed(f"two outputs would both be {variable}: rename one")
        if why := answer["output_errors"].get(key) or ("\0" in text and "it holds a NUL"):
            raise Failed(f'the output "{key}" cannot be given to the command: {why}')
        found[variable] = text
    server = {"URL": client.given_url, "PROJECT": client.given_project, "OS_CLOUD": client.os_cloud}
    return found | {f"STOKER_{k}": v for k, v in {**server, "STACK": name}.items() if v}


def _run(command: tuple[str, ...], variables: dict[str, str]) -> int:
    """The status, as a shell gives it."""
    early: list[int] = []
    with contextlib.ExitStack() as cleanup:
        with _on_signals(early.append):  # ending inside Popen would leave the command running
            try:
                process = subprocess.Popen(command, env=os.environ | variables)
            except (OSError, ValueError) as error:
                raise Failed(f"{command[0]} cannot be run: {error}") from None
            cleanup.callback(_stop, process)
        if early:
            _end(early[0])
        status = process.wait()
    return status if status >= 0 else 128 - status


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_STOPPING_SECONDS)
    process.kill()


def _delete(client: Client, name: str) -> bool:
    try:
        if all(each["name"] != name for each in client.call("GET")["stacks"]):
            return True
        changes = client.call("GET", name, "plan-delete")["changes"]
        stack = _follow(client, client.call("DELETE", name))
        if stack["status"] != "DELETE_COMPLETE":
            raise Failed(stack["reason"])
    except Failed as error:
        Failed(f"{name} is left, so run `stoker down {name}`: {error.message}").show()
        return False
    if kept := [each["resource"] for each in changes if each["action"] == "retain"]:
        say(f"Not deleted, since it is external or is to be retained: {', '.join(kept)}.")
    return True

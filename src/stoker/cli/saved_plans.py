"""The file of `plan -o`, which holds a plan, its digest, and its request less the secrets."""

from __future__ import annotations

import json
import posixpath
from pathlib import Path
from typing import Any

import msgspec

from stoker.cli.bundles import read_file
from stoker.cli.terminal import Failed, short_name
from stoker.hot.files import decode

_FORMAT = 1
_FLAGS = ("existing", "repair", "keep_sizes")


class Request(msgspec.Struct):
    template: str | None
    template_name: str
    files: dict[str, str]
    environment_files: list[str]
    parameters: dict[str, str]
    existing: bool
    repair: bool
    keep_sizes: bool
    cloud: str | None
    replace: list[str] = []


class LeftOut(msgspec.Struct):
    template: bool
    files: list[str]
    parameters: list[str]


class SavedPlan(msgspec.Struct):
    stoker_plan: int
    name: str
    creates: bool
    digest: str
    request: Request
    left_out: LeftOut
    changes: list[Any]
    """This and `outputs` are for people and their tools. The digest says what was shown."""
    outputs: list[Any]


def save(path: Path, name: str, body: dict[str, Any], plan: dict[str, Any]) -> list[str]:
    """Returns the names of what must be given again."""
    if "digest" not in plan:
        raise Failed("the server is too old to promise a plan: upgrade it")
    request, left_out = Request(**body), LeftOut(**plan["secret_inputs"])
    request.template = None if left_out.template else request.template
    request.files = {k: v for k, v in request.files.items() if k not in left_out.files}
    request.parameters = {
        k: v for k, v in request.parameters.items() if k not in left_out.parameters
    }
    shown = plan["changes"], plan["outputs"]
    saved = SavedPlan(_FORMAT, name, not plan["stack"], plan["digest"], request, left_out, *shown)
    try:
        path.write_text(json.dumps(msgspec.to_builtins(saved), indent=2) + "\n")
    except OSError as error:
        raise Failed(f"{path} cannot be written: {error.strerror}") from None
    return _wanted(saved, left_out.parameters, left_out.files)


def load(path: Path, name: str) -> SavedPlan:
    try:
        data = json.loads(decode(path.read_bytes()))
        version = data.get("stoker_plan") if isinstance(data, dict) else None
        if type(version) is int and version > _FORMAT:
            raise Failed(f"{path} was saved by a newer release of Stoker: plan again")
        saved = msgspec.convert(data, SavedPlan)
    except OSError as error:
        raise Failed(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        where = f"{path}:{error.lineno}" if isinstance(error, json.JSONDecodeError) else path
        why = getattr(error, "msg", error)
        raise Failed(f"{where}: this is not a plan that `stoker plan -o` saved: {why}") from None
    if saved.name != name:
        raise Failed(f"{path} is a plan for the stack {saved.name}, not for {name}")
    return saved


def request_of(saved: SavedPlan, given: dict[str, Any]) -> dict[str, Any]:
    """The saved request, with all that the command gives laid over it.

    The server then refuses it if that makes it another request than the plan's.
    """
    body: dict[str, Any] = msgspec.to_builtins(saved.request)
    names = _saved_names(saved.request, given)
    body["files"] |= {names.get(name, name): text for name, text in given["files"].items()}
    body["parameters"] |= given["parameters"]
    added = [name for name in given["environment_files"] if name not in names]
    if given["template"] is not None:
        body["template"] = given["template"]
    elif saved.left_out.template:
        body["template"] = _read_again(body["template_name"])
    lacking = [name for name in saved.left_out.files if name not in body["files"]]
    for name in (name for name in lacking if name not in body["environment_files"]):
        body["files"][name] = _read_again(name)
    parameters = [name for name in saved.left_out.parameters if name not in body["parameters"]]
    wanted = _wanted(saved, parameters, lacking)
    if wanted and not (added or given["parameters"].keys() - saved.left_out.parameters):
        raise Failed(f"a saved plan holds no secret, so give these again: {' '.join(wanted)}")
    body["environment_files"] = [n for n in body["environment_files"] if n not in lacking] + added
    flags = {"existing": given["existing"] and given["template"] is not None}
    body |= {flag: body[flag] or flags.get(flag, given[flag]) for flag in _FLAGS}
    body["replace"] = given["replace"] or body["replace"]
    return body | {"cloud": given["cloud"] or body["cloud"], "plan_digest": saved.digest}


def _wanted(saved: SavedPlan, parameters: list[str], files: list[str]) -> list[str]:
    environments = (name for name in files if name in saved.request.environment_files)
    return [
        *(f"-p {name}=..." for name in parameters),
        *(f"-e {short_name(n)}" for n in environments),
    ]


def _saved_names(saved: Request, given: dict[str, Any]) -> dict[str, str]:
    """The plan's name for each file that is given again, perhaps from another folder."""
    names, free = {}, list(saved.environment_files)
    for key in (str, posixpath.basename):
        for name in (name for name in given["environment_files"] if name not in names):
            if match := next((each for each in free if key(each) == key(name)), None):
                names[name] = match
                free.remove(match)
    moved = [(given["template_name"], saved.template_name)] if given["template"] else []
    moved += names.items()
    for name in given["files"].keys() - given["environment_files"]:
        beside = (_beside(name, *pair) for pair in moved)
        names[name] = next((each for each in beside if each in saved.files), None) or (
            _beside(name, *moved[0]) if moved else name
        )
    return names


def _beside(name: str, here: str, there: str) -> str:
    """The file that lies from `there` as this one lies from `here`."""
    name, here, there = (each.removeprefix("file://") for each in (name, here, there))
    relative = posixpath.relpath(name, posixpath.dirname(here))
    return "file://" + posixpath.normpath(posixpath.join(posixpath.dirname(there), relative))


def _read_again(name: str) -> str:
    path = Path(name.removeprefix("file://"))
    if not path.is_file():
        raise Failed(
            f"{short_name(name)} holds a secret, so the plan has no copy, and it is no longer "
            "there: give the template again"
        )
    return read_file(path)

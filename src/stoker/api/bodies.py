"""The body of a create, an update, a plan or a validation. Both APIs take the same one."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from stoker.api.calls import Body, Call
from stoker.api.errors import BadRequest
from stoker.engine.service.requests import Options
from stoker.graph.model.blueprint import Bundle, patched
from stoker.graph.planner.steps import Repair
from stoker.hot import limits
from stoker.hot.diagnostics import Problems
from stoker.hot.source import Source
from stoker.store.records import Stack

_LONGEST_TIMEOUT_MINS = 525_600
_NOT_FETCHED = {
    "template_url": "Stoker downloads no templates: send the text as template",
    "files_container": "Stoker does not read from Swift: send the files as files",
}


def read_bundle(body: Body, *, needs_template: bool = True) -> Bundle:
    for name, advice in _NOT_FETCHED.items():
        if body.data.get(name) and not (name == "template_url" and body.data.get("template")):
            raise BadRequest(f"{name} is not supported. {advice}")
    template = body.get("template", str, dict)
    if template is None and needs_template:
        raise BadRequest("No template specified")
    files = body.get("files", dict) or {}
    for name, content in files.items():
        if type(content) not in (str, dict, list):
            raise BadRequest(f'The file "{name}" must be text')
        if type(content) is str and len(content) > limits.FILE_BYTES:
            raise BadRequest(f'The file "{name}" is over {limits.FILE_BYTES // 2**20} MiB')
    environment_files = body.texts("environment_files")
    # Heat's clients send the files and also their own merge of them, which knows no strategies.
    environment = None if environment_files else body.get("environment", str, dict)
    return Bundle(
        template,
        body.text("template_name", 4096) or "template",
        files,
        [environment] if environment else [],
        environment_files,
        body.get("parameters", dict) or {},
    )


def read_update(call: Call, body: Body, stack: Stack, *, existing: bool) -> Bundle:
    bundle = read_bundle(body, needs_template=not existing)
    if not existing:
        return bundle
    return patched(call.requests.bundle_of(stack), bundle, body.texts("clear_parameters"))


def read_create(body: Body) -> tuple[Bundle, Options]:
    """To adopt, what the request leaves out is taken from the adopt data."""
    given = body.get("adopt_stack_data", str, dict)
    if given is None:
        return read_bundle(body), read_options(body)
    data = Source("adopt_stack_data", given, Problems()).data
    if type(data) is not dict:
        raise BadRequest("Invalid adopt data: it must be a map, as abandon and export give")
    adopted, sent = Body(data), read_bundle(body, needs_template=False)
    earlier = read_bundle(Body({**data, "template": adopted.data.get("template") or sent.template}))
    bundle = dataclasses.replace(
        sent,
        template=earlier.template,
        files={**earlier.files, **sent.files},
        environments=[*earlier.environments, *sent.environments],
    )
    options = read_options(Body({"tags": data.get("tags"), **body.data}))
    named = {"id": data.get("id"), "name": data.get("name")}
    return bundle, dataclasses.replace(
        options, adopt={**named, "resources": adopted.get("resources", dict)}
    )


def read_options(body: Body) -> Options:
    timeout, disable_rollback = body.number("timeout_mins"), body.flag("disable_rollback")
    if timeout is not None and timeout > _LONGEST_TIMEOUT_MINS:
        raise BadRequest(f"timeout_mins may be at most {_LONGEST_TIMEOUT_MINS}")
    tags = body.get("tags", str, list)
    return Options(
        timeout or None,
        None if disable_rollback is None else not disable_rollback,
        None if tags is None else read_tags(body.texts("tags") if type(tags) is list else tags),
        body.text("cloud"),
        body.text("after_operation"),
        Repair.ALL if body.flag("repair") else Repair(bool(body.flag("converge"))),
    )


def read_tags(given: str | Sequence[str]) -> list[str]:
    tags = [tag for tag in (given.split(",") if isinstance(given, str) else given) if tag]
    for tag in tags:
        if len(tag) > 80 or "," in tag or "\0" in tag:
            problem = "is longer than 80 characters" if len(tag) > 80 else "contains a comma or NUL"
            raise BadRequest(f'Invalid tag, "{tag[:100]}" {problem}')
    if len(tags) > 200:
        raise BadRequest("There are over 200 tags")
    return list(dict.fromkeys(tags))

"""The body of a create, an update, a plan or a validation. Both APIs take the same one."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from stoker.api.calls import Body, Call
from stoker.api.errors import BadRequest
from stoker.api.models import AdoptRequest, ChangeRequest, TemplateRequest, UpdateRequest
from stoker.engine.service.options import Options
from stoker.graph.model.blueprint import Bundle, patched
from stoker.graph.planner.steps import Repair
from stoker.hot import limits
from stoker.hot.diagnostics import Problems
from stoker.hot.source import Source
from stoker.store.records import Stack

_LONGEST_TIMEOUT_MINS = 525_600


def read_bundle(body: TemplateRequest, *, needs_template: bool = True) -> Bundle:
    if body.template_url and not body.template:
        advice = "Stoker downloads no templates: send the text as template"
        raise BadRequest(f"template_url is not supported. {advice}")
    if body.files_container:
        advice = "Stoker does not read from Swift: send the files as files"
        raise BadRequest(f"files_container is not supported. {advice}")
    if body.template is None and needs_template:
        raise BadRequest("No template specified")
    for name, content in body.files.items():
        if type(content) not in (str, dict, list):
            raise BadRequest(f'The file "{name}" must be text')
        if type(content) is str and len(content) > limits.FILE_BYTES:
            raise BadRequest(f'The file "{name}" is over {limits.FILE_BYTES // 2**20} MiB')
    # Heat's clients send the files and also their own merge of them, which knows no strategies.
    environment = None if body.environment_files else body.environment
    return Bundle(
        body.template,
        body.template_name or "template",
        body.files,
        [environment] if environment else [],
        body.environment_files,
        body.parameters,
    )


def read_update(call: Call, body: UpdateRequest, stack: Stack, *, existing: bool) -> Bundle:
    bundle = read_bundle(body, needs_template=not existing)
    if not existing:
        return bundle
    clear = Body({"clear_parameters": body.clear_parameters}).texts("clear_parameters")
    return patched(call.requests.bundle_of(stack), bundle, clear)


def read_create(body: AdoptRequest) -> tuple[Bundle, Options]:
    """To adopt, what the request leaves out is taken from the adopt data."""
    if body.adopt_stack_data is None:
        return read_bundle(body), read_options(body)
    data = Source("adopt_stack_data", body.adopt_stack_data, Problems()).data
    if type(data) is not dict:
        raise BadRequest("Invalid adopt data: it must be a map, as abandon and export give")
    sent = read_bundle(body, needs_template=False)
    adopted = Body({**data, "template": data.get("template") or sent.template})
    earlier = read_bundle(adopted.read(TemplateRequest))
    bundle = dataclasses.replace(
        sent,
        template=earlier.template,
        files={**earlier.files, **sent.files},
        environments=[*earlier.environments, *sent.environments],
    )
    if body.tags is None:
        body.tags = adopted.field("tags", str | list[str])
    named = {"id": data.get("id"), "name": data.get("name")}
    return bundle, dataclasses.replace(
        read_options(body), adopt={**named, "resources": adopted.get("resources", dict)}
    )


def read_options(body: ChangeRequest) -> Options:
    if body.timeout_mins is not None and body.timeout_mins > _LONGEST_TIMEOUT_MINS:
        raise BadRequest(f"timeout_mins may be at most {_LONGEST_TIMEOUT_MINS}")
    return Options(
        body.timeout_mins or None,
        None if body.disable_rollback is None else not body.disable_rollback,
        None if body.tags is None else read_tags(body.tags),
        body.cloud,
        body.after_operation,
        Repair.ALL if body.repair else Repair(body.converge),
        plan_digest=body.plan_digest,
        keep_sizes=body.keep_sizes,
        replace=body.replace,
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

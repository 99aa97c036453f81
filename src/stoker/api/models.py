"""The models that both APIs share: the body of a change to a stack, and that of an error.

The OpenAPI document is made from these and from `native/models.py`. Their names, fields and
docstrings are therefore public. `Body.read` turns a request's JSON into one.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from stoker.hot.diagnostics import Report


def doc(text: str) -> Meta:
    return Meta(description=text)


Map = dict[str, Any]
Count = Annotated[int, Meta(ge=0)]
Name = Annotated[str, Meta(max_length=255)]


class TemplateRequest(Struct, kw_only=True):
    """A template, with all that it reads."""

    template: str | Map | None = None
    template_name: Annotated[str, Meta(max_length=4096), doc("Its name in diagnostics.")] = ""
    files: Map = {}
    environment: Annotated[str | Map | None, doc("Not used with environment_files.")] = None
    environment_files: Annotated[list[str], doc("Names in files.")] = []
    parameters: Map = {}
    template_url: Annotated[Any, doc("Refused: Stoker downloads no templates.")] = None
    files_container: Annotated[Any, doc("Refused: Stoker does not read from Swift.")] = None


class ChangeRequest(TemplateRequest, kw_only=True):
    """A template, and how to deploy it."""

    tags: str | list[str] | None = None
    timeout_mins: Count | None = None
    disable_rollback: bool | None = None
    cloud: Annotated[Name | None, doc("For a create.")] = None
    repair: Annotated[bool, doc("Also undo drift, and replace what is broken.")] = False
    converge: Annotated[bool, doc("Also undo drift, as Heat does.")] = False
    after_operation: Annotated[
        Name | None, doc("From a plan: refuse with 409 if the stack has been updated since.")
    ] = None
    plan_digest: Annotated[
        str | None, doc("A plan's digest: destroy only what it showed, or refuse with 409.")
    ] = None
    keep_sizes: Annotated[
        bool, doc("Leave groups at the sizes that they were scaled to, as repair does.")
    ] = False
    replace: Annotated[
        list[str], doc("For an update: the paths of resources to make afresh. It resizes no group.")
    ] = []


class AdoptRequest(ChangeRequest, kw_only=True):
    """A change that may take over resources that exist."""

    adopt_stack_data: Annotated[str | Map | None, doc("As abandon and export give it.")] = None


class CreateRequest(AdoptRequest, kw_only=True):
    """A new stack."""

    stack_name: str


class UpdateRequest(ChangeRequest, kw_only=True):
    """An update, or a plan for a create or an update."""

    existing: Annotated[bool, doc("Keep what is not given again.")] = False
    clear_parameters: Annotated[
        Any,  # it is checked only where it is used
        Meta(extra_json_schema={"type": ["array", "null"], "items": {"type": "string"}}),
        doc("With existing: those not to keep."),
    ] = None


class Diagnostic(Struct):
    """One problem in a template, with its place."""

    severity: Literal["error", "warning", "note"]
    message: str
    hint: str | None
    kind: str
    file: str | None
    line: int | None
    column: int | None
    path: str
    within: str
    excerpt: str | None
    underline: Annotated[tuple[int, int], doc("The start and length of the fault in excerpt.")]
    through: Annotated[
        tuple[tuple[str, str], ...], doc("Each nested stack around it, with its file.")
    ]


def diagnostics(reports: Iterable[Report]) -> list[Diagnostic]:
    return [Diagnostic(**dataclasses.asdict(report)) for report in reports]


class ErrorDetail(Struct):
    type: str
    message: str
    traceback: None = None
    diagnostics: list[Diagnostic] | UnsetType = UNSET


class Error(Struct):
    """A refusal, in Heat's shape. After a 503, try again."""

    code: int
    title: str
    explanation: str
    error: ErrorDetail

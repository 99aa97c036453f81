"""Nested stacks whose template is a property."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from stoker.plugin import Attribute, Change, Problem, Schema, prop
from stoker.plugin.stack import Nested, StackType, no_region

_LOCAL_REGION = "RegionOne"
_SHARED_TIMEOUT = "a nested stack has the time-out of the stack around it"


class Elsewhere(Schema):
    region_name: str | None = prop("The region; by default that of the stack around it.")
    credential_secret_id: str | None = prop("The credentials for another cloud.")
    ca_cert: str | None = prop("That cloud's certificate.")
    insecure: bool = prop("Whether to trust any certificate.", default=False)


class Stack(StackType):
    """A nested stack from a template's text. It may be in another region of the same cloud."""

    class Properties(Schema):
        context: Elsewhere | None = prop("Where to make it.")
        template: str = prop("The template's text.")
        timeout: int | None = prop("Has no effect.")
        parameters: dict[str, Any] = prop("Its parameters.", default={}, verbatim=True)

    attributes: ClassVar = {
        "stack_name": Attribute("Its name.", "string"),
        "outputs": Attribute("Its outputs.", "map"),
    }

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("timeout"):
            yield Problem("timeout", f'"timeout" has no effect: {_SHARED_TIMEOUT}', warning=True)
        if (context := props.context) is None:
            return
        for name in filter(context.has, ("credential_secret_id", "ca_cert", "insecure")):
            yield Problem(
                f"context.{name}", f'"{name}" is for other clouds, which are not supported yet'
            )

    def change(self, name: str, props: Properties, old: Properties) -> Change:
        """Only the cloud knows whether a region that is added or dropped is another one."""
        regions = (region_of(props), region_of(old)) if name == "context" else ("", "")
        moves = all(regions) and regions[0] != regions[1]
        return Change.REPLACING if moves else Change.HARMLESS

    def nested(self, props: Properties) -> Nested:
        return Nested(props.template, True, "template", props.parameters, region_of(props))

    def locate(self, path: Sequence[Any]) -> list[Any] | None:
        return {"stack_name": ["name"], "outputs": ["outputs", *path[1:]]}.get(path[0])


class LocalStack(Stack):
    """A nested stack from a template's text. The local cloud has one region, RegionOne."""

    def check(self, props: Stack.Properties) -> Iterator[Problem]:
        yield from super().check(props)
        if (region := region_of(props)) not in ("", _LOCAL_REGION):
            hint = f"this cloud has one region, {_LOCAL_REGION}"
            yield Problem("context.region_name", no_region(region), hint, undeployable=True)


def region_of(props: Stack.Properties) -> str:
    return (props.context and props.context.region_name) or ""


class CloudFormationStack(StackType):
    """A nested stack from a file. Its attributes are `Outputs.NAME`."""

    class Properties(Schema):
        url: str = prop("The template's name among the stack's files.", name="TemplateURL")
        timeout: int | None = prop("Has no effect.", name="TimeoutInMinutes")
        parameters: dict[str, Any] | None = prop(
            "Its parameters.", name="Parameters", verbatim=True
        )

    refers_by_arn = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("TimeoutInMinutes"):
            message = f'"TimeoutInMinutes" has no effect: {_SHARED_TIMEOUT}'
            yield Problem("TimeoutInMinutes", message, warning=True)

    def nested(self, props: Properties) -> Nested:
        return Nested(props.url, False, "TemplateURL", props.parameters)

    def locate(self, path: Sequence[Any]) -> list[Any] | None:
        kind, _, name = str(path[0]).partition(".")
        return ["outputs", name, *path[1:]] if kind == "Outputs" and name else None

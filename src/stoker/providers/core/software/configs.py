"""Software configs: scripts and settings that servers and deployments refer to by id."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import yaml

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Context,
    Length,
    Problem,
    Ready,
    ResourceType,
    Schema,
    prop,
)

UNGROUPED = "Heat::Ungrouped"
ACTIONS = ["CREATE", "UPDATE", "DELETE", "SUSPEND", "RESUME"]
_EMPTY: dict[str, Any] = {
    "group": UNGROUPED,
    "config": None,
    "options": None,
    "inputs": [],
    "outputs": [],
}
_A_TYPE = [AllowedValues(["String", "Number", "CommaDelimitedList", "Json", "Boolean"])]


class Input(Schema):
    name: str = prop("Its name.")
    description: str | None = prop("What it is for.")
    type: str = prop("Its type.", default="String", constraints=_A_TYPE)
    default: Any = prop("Its value where a deployment gives none.")
    replace_on_change: bool = prop("Whether a new value replaces the deployment.", default=False)


class Output(Schema):
    name: str = prop("Its name.")
    description: str | None = prop("What it is for.")
    type: str = prop("Its type.", default="String", constraints=_A_TYPE)
    error_output: bool = prop("Whether a value here fails the deployment.", default=False)


class StoredConfig(ResourceType):
    """What the config types share. A config never changes: a new one takes its place."""

    attributes: ClassVar[Mapping[str, Attribute]] = {"config": Attribute("The text.", "string")}
    virtual = expendable = True

    def contents(self, ctx: Context, props: Any) -> dict[str, Any]:
        """The stored fields: `config`, and any of `group`, `options`, `inputs` and `outputs`."""
        raise NotImplementedError

    def create(self, ctx: Context, props: Any) -> Ready:
        config = {"name": ctx.physical_name, **_EMPTY, **self.contents(ctx, props)}
        ctx.id = ctx.id or ctx.token
        ctx.stoker.save_config(ctx.id, config)
        return Ready({"config": config["config"]})

    def adopt(self, ctx: Context, props: Any) -> Ready:
        """One that Heat made is not stored here, and is made again under its id."""
        stored, ctx.data = ctx.stoker.config(ctx.id or ""), {}
        return Ready({"config": stored["config"]}) if stored else self.create(ctx, props)

    def delete(self, ctx: Context, props: Any) -> Ready:
        ctx.stoker.save_config(ctx.id or "", None)
        return Ready()


class Interface(Schema):
    options: dict[str, Any] | None = prop(
        "Settings for the tool that runs it.", replaces=True, null_is_empty=True
    )
    inputs: list[Input] | None = prop(
        "The values that it takes.", replaces=True, null_is_empty=True
    )
    outputs: list[Output] | None = prop(
        "The values that it gives back.", replaces=True, null_is_empty=True
    )


class SoftwareConfig(StoredConfig):
    """A script, or any other text that a tool on a server takes."""

    class Properties(Interface):
        group: str = prop(
            "The tool that runs it, such as script.", default=UNGROUPED, replaces=True
        )
        config: str | None = prop("The text.", replaces=True, null_is_empty=True)

    def predict(self, props: Properties) -> Mapping[str, Any]:
        return {"config": props.config}

    def contents(self, ctx: Context, props: Properties) -> dict[str, Any]:
        return props.as_dict()


class StructuredConfig(StoredConfig):
    """A config that is a map, for a StructuredDeployment to fill in."""

    class Properties(Interface):
        group: str = prop("The tool that takes it.", default=UNGROUPED, replaces=True)
        config: dict[str, Any] | None = prop("The map.", replaces=True, null_is_empty=True)

    def contents(self, ctx: Context, props: Properties) -> dict[str, Any]:
        return props.as_dict()


class ComponentPart(Schema):
    actions: list[str] = prop(
        "The actions on which it runs.",
        default=["CREATE", "UPDATE"],
        constraints=[AllowedValues(ACTIONS), Length(1)],
    )
    config: str | None = prop("The text.")
    tool: str = prop("The tool that runs it, such as script.")


class SoftwareComponent(StoredConfig):
    """One config for each action in the life of a piece of software."""

    class Properties(Interface):
        configs: list[ComponentPart] = prop("The configs.", constraints=[Length(1)], replaces=True)

    def check(self, props: Properties) -> Iterator[Problem]:
        actions = [action for part in props.configs for action in part.actions]
        for action in sorted({action for action in actions if actions.count(action) > 1}):
            yield Problem("configs", f"the action {action} has more than one config")

    def contents(self, ctx: Context, props: Properties) -> dict[str, Any]:
        given = props.as_dict()
        return {"group": "component", "config": {"configs": given.pop("configs")}, **given}


class CloudConfig(StoredConfig):
    """cloud-init's settings, written as a map so that functions can be used in them."""

    class Properties(Schema):
        cloud_config: dict[str, Any] | None = prop(
            "The settings.", replaces=True, null_is_empty=True
        )

    def predict(self, props: Properties) -> Mapping[str, Any]:
        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        return {"config": "#cloud-config\n" + yaml.dump(props.cloud_config or {}, Dumper=dumper)}

    def contents(self, ctx: Context, props: Properties) -> dict[str, Any]:
        return dict(self.predict(props))

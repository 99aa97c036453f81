"""Software configs: scripts and settings that servers and deployments refer to by id."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import yaml

from stoker.plugin import AllowedValues, Attribute, Context, Ready, ResourceType, Schema, prop

UNGROUPED = "Heat::Ungrouped"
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
    virtual = True

    def contents(self, ctx: Context, props: Any) -> dict[str, Any]:
        """The stored fields: `config`, and any of `group`, `options`, `inputs` and `outputs`."""
        raise NotImplementedError

    def create(self, ctx: Context, props: Any) -> Ready:
        config = {"name": ctx.physical_name, **_EMPTY, **self.contents(ctx, props)}
        ctx.id = ctx.token
        ctx.stoker.save_config(ctx.id, config)
        return Ready({"config": config["config"]})

    def delete(self, ctx: Context, props: Any) -> Ready:
        ctx.stoker.save_config(ctx.id or "", None)
        return Ready()


class SoftwareConfig(StoredConfig):
    """A script, or any other text that a tool on a server takes."""

    class Properties(Schema):
        group: str = prop(
            "The tool that runs it, such as script.", default=UNGROUPED, replaces=True
        )
        config: str | None = prop("The text.", replaces=True)
        options: dict[str, Any] | None = prop("Settings for that tool.", replaces=True)
        inputs: list[Input] | None = prop("The values that it takes.", replaces=True)
        outputs: list[Output] | None = prop("The values that it gives back.", replaces=True)

    def predict(self, props: Properties) -> Mapping[str, Any]:
        return {"config": props.config}

    def contents(self, ctx: Context, props: Properties) -> dict[str, Any]:
        return props.as_dict()


class CloudConfig(StoredConfig):
    """cloud-init's settings, written as a map so that functions can be used in them."""

    class Properties(Schema):
        cloud_config: dict[str, Any] | None = prop("The settings.", replaces=True)

    def predict(self, props: Properties) -> Mapping[str, Any]:
        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        return {"config": "#cloud-config\n" + yaml.dump(props.cloud_config or {}, Dumper=dumper)}

    def contents(self, ctx: Context, props: Properties) -> dict[str, Any]:
        return dict(self.predict(props))

"""A machine that Stoker did not make, as a place for deployments."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Context,
    Problem,
    Ready,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.schemas.agent import SECRET_PART, TRANSPORTS, agent_settings


class DeployedServer(ResourceType):
    """A machine that exists already. Give its agent the attribute os_collect_config."""

    class Properties(Schema):
        name: str | None = prop("Its name.")
        metadata: dict[str, Any] | None = prop("Has no effect.", status="deprecated")
        software_config_transport: str = prop(
            "Whichever is named, its agent is given a URL to poll.",
            default="POLL_SERVER_CFN",
            constraints=[AllowedValues(TRANSPORTS)],
        )
        deployment_swift_data: dict[str, Any] = prop("Has no effect.", default={})

    attributes: ClassVar = {
        "name": Attribute("Its name.", "string"),
        "os_collect_config": Attribute("The settings of its agent.", "map", secret=SECRET_PART),
    }
    virtual, role = True, "server"

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("deployment_swift_data"):
            message = '"deployment_swift_data" has no effect: Stoker serves the metadata itself'
            yield Problem("deployment_swift_data", message, warning=True)

    def create(self, ctx: Context, props: Properties) -> Ready:
        ctx.id = ctx.id or ctx.token
        settings = agent_settings(ctx)
        return Ready({"name": props.name or ctx.physical_name, "os_collect_config": settings})

    def adopt(self, ctx: Context, props: Properties) -> Ready:
        return self.create(ctx, props)

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready:
        return self.create(ctx, props)

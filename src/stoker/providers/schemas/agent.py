"""What a server's agent is told, in the form that os-collect-config reads."""

from __future__ import annotations

from typing import Any

from stoker.plugin import Context

TRANSPORTS = ["POLL_SERVER_CFN", "POLL_SERVER_HEAT", "POLL_TEMP_URL", "ZAQAR_MESSAGE"]
SECRET_PART = "request.metadata_url"


def agent_settings(ctx: Context) -> dict[str, Any]:
    """Also puts them in the resource's metadata. The `ec2` collector is left out on purpose."""
    settings = {"collectors": ["request"], "request": {"metadata_url": ctx.stoker.metadata_url}}
    ctx.metadata["os-collect-config"] = settings
    return settings

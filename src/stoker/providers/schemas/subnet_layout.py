"""What an update does to a subnet's gateway and allocation pools, on either cloud.

A subnet that is created without them gets the cloud's defaults. As in Heat, an update that removes
them leaves it with none. Undoing an update that added them must not do that, so the values that
they replaced are kept in the resource's data.
"""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Iterator, Mapping
from typing import Any

from stoker.plugin import Context
from stoker.providers.schemas.subnet import NO_GATEWAY, SubnetProperties

LAYOUT = ("gateway_ip", "allocation_pools")
_UNSPECIFIED: tuple[Any, ...] = (None, [])
"""In a create, these leave the choice to the cloud."""


@contextlib.contextmanager
def changing(
    ctx: Context, props: SubnetProperties, old: SubnetProperties, real: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """Gives the fields to set, in Neutron's form. The block sets them, or raises."""
    new, before = props.as_dict(), old.as_dict()
    changed = [name for name in LAYOUT if new.get(name) != before.get(name)]
    replaced, fields = ctx.data.get("replaced", {}), {}
    for name in changed:
        if before.get(name) in _UNSPECIFIED:
            replaced = ctx.data.setdefault("replaced", replaced)
            replaced.setdefault(name, {"value": real[name], "written": before.get(name)})
        earlier = replaced.get(name)
        goes_back = earlier and earlier["written"] == new.get(name)
        if goes_back and (ctx.reverting or not earlier.get("applied")):
            fields[name] = earlier["value"]
        elif name == "gateway_ip":
            fields[name] = _gateway(props, old, real)
        else:
            fields[name] = new.get(name, [])
    yield {name: value for name, value in fields.items() if value != real[name]}
    for name in replaced.keys() & changed:
        if new.get(name) == replaced[name]["written"]:
            del replaced[name]
        else:
            replaced[name]["applied"] = True


def _gateway(props: SubnetProperties, old: SubnetProperties, real: Mapping[str, Any]) -> Any:
    if props.gateway_ip != "auto":
        return None if props.gateway_ip in NO_GATEWAY else props.gateway_ip
    chosen = real["gateway_ip"] if old.gateway_ip is None else None
    return chosen or str(next(iter(ipaddress.ip_network(real["cidr"]).hosts())))

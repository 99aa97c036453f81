"""Saying, by name, which properties the local cloud does not act on."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path

from stoker.plugin import Failure, Problem, Schema
from stoker.providers.local.model import images
from stoker.providers.local.model.ledger import Ledger
from stoker.state_folder import state_folder

NO_EXTENSIONS = "it has none of Neutron's extensions"
NO_AGENTS = "it has no agents"
NO_QOS = "it does not shape traffic"
NO_DNS = "it serves no DNS"
ONE_MACHINE = "there is one machine"
OWN_PROJECT = "a resource belongs to its stack's project"

_PORT_OPTIONS = {
    "value_specs": NO_EXTENSIONS,
    "binding:vnic_type": "every port is a veth pair",
    "qos_policy": NO_QOS,
    "propagate_uplink_status": "there is no physical link",
}


def ignored(props: Schema, reasons: Mapping[str, str], inside: str = "") -> Iterator[Problem]:
    for name, reason in reasons.items():
        if props.has(name):
            message = f'"{name}" has no effect on the local cloud: {reason}'
            yield Problem(inside + name, message, warning=True)


def port_options(props: Schema, inside: str = "") -> Iterator[Problem]:
    yield from ignored(props, _PORT_OPTIONS, inside)
    if props.has("allowed_address_pairs"):
        message = (
            "on the local cloud allowed_address_pairs count as members of the port's security "
            "groups, but a server cannot take on more addresses"
        )
        yield Problem(inside + "allowed_address_pairs", message, warning=True)


def is_registered(image: str | None) -> bool:
    """Whether the image is registered. No other check reads outside the template.

    The answer can only remove warnings.
    """
    try:
        return bool(images.named(_ledger(state_folder()).read(), image))
    except (Failure, OSError):
        return False


@functools.cache
def _ledger(home: Path) -> Ledger:
    return Ledger(home / "clouds" / "local")

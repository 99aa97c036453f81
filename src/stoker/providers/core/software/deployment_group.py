"""One deployment for each server of a map."""

from __future__ import annotations

import hashlib
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Expansion,
    Failure,
    GroupState,
    GroupType,
    Member,
    Members,
    Schema,
    prop,
)
from stoker.providers.core.batches import UpdatePolicy, paced
from stoker.providers.core.software.configs import ACTIONS
from stoker.providers.core.software.deployment import TRANSPORTS


class GroupProperties(Schema):
    servers: dict[str, Any] = prop(
        "Servers by name. A value may also be several of them, or a nested stack that has some."
    )
    config: str | None = prop("The id of the config to run.", verbatim=True)
    input_values: dict[str, Any] | None = prop("Values for the config's inputs.", verbatim=True)
    actions: list[str] = prop(
        "The actions on which it runs.",
        default=["CREATE", "UPDATE"],
        constraints=[AllowedValues(ACTIONS)],
        verbatim=True,
    )
    name: str | None = prop("A server runs its deployments in the order of names.", verbatim=True)
    signal_transport: str = prop(
        "How the servers answer.",
        default="CFN_SIGNAL",
        constraints=[AllowedValues(TRANSPORTS)],
        verbatim=True,
    )


class SoftwareDeploymentGroup(GroupType):
    """Runs a config on each of several servers. Each output becomes a map, by server."""

    Properties = GroupProperties
    Policy = UpdatePolicy
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "deploy_stdouts": Attribute("What each printed.", "map"),
        "deploy_stderrs": Attribute("What each printed as errors.", "map"),
        "deploy_status_codes": Attribute("The exit status of each.", "map"),
    }
    any_attribute, runs_on = True, "servers"
    aliases = ("OS::Heat::SoftwareDeploymentGroup", "OS::Heat::SoftwareDeployments")
    member_type = "OS::Heat::SoftwareDeployment"
    handed_on: tuple[str, ...] = ("config", "input_values", "actions", "name", "signal_transport")

    def expand(self, props: GroupProperties, state: GroupState) -> Expansion:
        shared = {name: getattr(props, name) for name in self.handed_on}
        found = list(_servers(props, props.servers, state))
        if len({key for key, _, _ in found}) < len(found):
            raise Failure("two of the servers would get the same name: rename one in the map")
        servers: dict[str, Any] = {}
        secret_keys = {}
        # A member that was made or adopted under its key is not made again under another name.
        named = {*state.members, *state.data.get("adopted", ()), *state.data.get("secret_keys", ())}
        for key, server, is_secret in found:
            name = key
            if is_secret:
                name = key if key in named else _stand_in(server, servers)
                secret_keys[name] = key
            servers[name] = server
        members = [
            Member(name, self.member_type, {**shared, "server": server}, skip_nulls=True)
            for name, server in servers.items()
        ]
        return paced(members, {"secret_keys": secret_keys} if secret_keys else {}, state)

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        name = attribute.removesuffix("s") if attribute in self.attributes else attribute
        keys = members.data.get("secret_keys", {})
        found = {keys.get(each, each): members.attribute(each, [name]) for each in members.names}
        return members.select(members.conceal(found) if keys and not path else found, path)


class StructuredGroupProperties(GroupProperties):
    input_key: str = prop("The key that stands for an input.", default="get_input", verbatim=True)
    input_values_validate: str = prop(
        "STRICT refuses an input that has no value.",
        default="LAX",
        constraints=[AllowedValues(["LAX", "STRICT"])],
        verbatim=True,
    )


class StructuredDeploymentGroup(SoftwareDeploymentGroup):
    """Runs a structured config on each of several servers."""

    Properties = StructuredGroupProperties
    aliases = ("OS::Heat::StructuredDeploymentGroup", "OS::Heat::StructuredDeployments")
    member_type = "OS::Heat::StructuredDeployment"
    handed_on = (*SoftwareDeploymentGroup.handed_on, "input_key", "input_values_validate")


def _servers(
    props: GroupProperties, value: Any, state: GroupState, *path: str | int, secret: bool = False
) -> Iterator[tuple[str, Any, bool]]:
    """Each server's key and id, and whether that key is secret."""
    secret |= isinstance(value, dict) and props.is_secret("servers", *path)
    if isinstance(value, str) and (inside := state.servers_in(value)) is not None:
        value = dict(inside)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _servers(props, item, state, *path, key, secret=secret)
    else:
        yield "-".join(map(str, path)).replace("/", "-"), value, secret


def _stand_in(server: Any, taken: Container[str]) -> str:
    """A name that tells nothing of the key, and does not change when other servers come and go."""
    name = f"hidden-{hashlib.sha256(str(server).encode()).hexdigest()[:12]}"
    while name in taken:
        name += "+"
    return name

"""Stoker::Component, and the relationships `hosted_on` and `connects_to`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Context,
    Expansion,
    Failure,
    GroupState,
    GroupType,
    Member,
    Members,
    NotReady,
    Problem,
    Ready,
    RelationshipType,
    Schema,
    prop,
)
from stoker.providers.core.batches import UpdatePolicy, paced
from stoker.providers.core.software.configs import ACTIONS
from stoker.providers.core.software.deployment import DeploymentProperties, SoftwareDeployment

_REPORTED = {"port": range(1, 65536), "weight": range(257)}


class Component(GroupType):
    """A piece of software, on each server that it is `hosted_on`.

    Its script may report the outputs `port` and `weight`, with which it joins a pool. Each output
    becomes a map, by host.
    """

    class Properties(Schema):
        config: str = prop("The id of a SoftwareConfig or a SoftwareComponent.", verbatim=True)
        inputs: dict[str, Any] | None = prop("Values for the config's inputs.", verbatim=True)
        actions: list[str] = prop(
            "The actions on which a SoftwareConfig runs.",
            default=["CREATE", "UPDATE"],
            constraints=[AllowedValues(ACTIONS)],
            verbatim=True,
        )
        hosts: dict[str, Any] | None = prop("From hosted_on.", status="hidden", verbatim=True)
        connections: dict[str, Any] | None = prop(
            "From connects_to.", status="hidden", verbatim=True
        )

    Policy = UpdatePolicy
    attributes: ClassVar = {
        "endpoints": Attribute("Each host's address, and `:PORT` if it reports one.", "list"),
    }
    any_attribute = follows = True
    role = "component"

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.hosts is None:
            hint = 'add "relationships: [hosted_on: SERVER-OR-GROUP]"'
            yield Problem("", "this component is hosted on nothing, so it never runs", hint, True)

    def expand(self, props: Properties, state: GroupState) -> Expansion:
        endpoints: dict[str, list[Any]] = {}
        for link in props.entries("connections").values():
            name = link.get("input", link["target_name"])
            if not isinstance(name, str):
                raise Failure("the input of connects_to must be a plain name")
            endpoints.setdefault(name, []).append(link.get("endpoint", link["target"]))
        shared = {"config": props.config, "actions": props.actions, "input_values": props.inputs}
        members = [
            Member(
                name,
                "Stoker::Relationship::hosted_on",
                {**shared, "connected": endpoints, **host},
                skip_nulls=True,
            )
            for name, host in props.entries("hosts").items()
        ]
        return paced(members, {}, state)

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        if attribute == "endpoints":
            return members.select([members.attribute(n, ["endpoint"]) for n in members.names], path)
        return members.select({n: members.attribute(n, [attribute]) for n in members.names}, path)


class HostedProperties(DeploymentProperties):
    server: str = prop("The id of the server.", name="target", replaces=True)
    target_address: str | None = prop("The server's address.")
    connected: dict[str, Any] = prop(
        "The endpoints that it is given, by input.", default={}, status="hidden"
    )


class HostedOn(SoftwareDeployment, RelationshipType):
    """From a component to a server, a group or a template: where it runs."""

    Properties = HostedProperties
    attributes: ClassVar[Mapping[str, Attribute]] = {
        **SoftwareDeployment.attributes,
        "address": Attribute("The host's address.", "string"),
        "endpoint": Attribute("The address, and `:PORT` if it reports one.", "string"),
    }
    sources, targets, feeds = ("component",), ("server",), "hosts"
    role, runs_on = "component", "target"
    lends: ClassVar = {name: name for name in ("address", "endpoint", *_REPORTED)}
    implied_outputs = tuple(_REPORTED)

    def inputs_of(self, props: Any) -> Mapping[str, Any]:
        return {**props.connected, **(props.input_values or {})}

    def create(self, ctx: Context, props: Any) -> Ready | NotReady:
        return _with_endpoint(ctx, props, super().create(ctx, props))

    def update(self, ctx: Context, props: Any, old: Any) -> Ready | NotReady:
        return _with_endpoint(ctx, props, super().update(ctx, props, old))

    def resume(self, ctx: Context, props: Any) -> Ready | NotReady:
        return _with_endpoint(ctx, props, super().resume(ctx, props))

    def suspend(self, ctx: Context, props: Any) -> Ready | NotReady:
        return _with_endpoint(ctx, props, super().suspend(ctx, props))


class ConnectsTo(RelationshipType):
    """From a component to another, after which it starts, and whose endpoints are its input."""

    class Properties(Schema):
        target: str = prop("The other component, on one host.")
        target_name: str | None = prop("Its name.")
        endpoint: str | None = prop("Where it is.", status="hidden")
        input: str | None = prop("The name of the input; by default the other component's.")

    virtual = True
    sources, targets, feeds = ("component",), ("component",), "connections"


def _with_endpoint(
    ctx: Context, props: HostedProperties, answer: Ready | NotReady
) -> Ready | NotReady:
    if isinstance(answer, NotReady):
        return answer
    said = (ctx.stoker.deployment() or {}).get("output_values") or {}
    reported = {name: _number(name, said.get(name)) for name in _REPORTED}
    address = endpoint = props.target_address
    if address and reported["port"]:
        endpoint = f"{f'[{address}]' if ':' in address else address}:{reported['port']}"
    return Ready({**answer.attributes, **reported, "address": address, "endpoint": endpoint})


def _number(name: str, said: Any) -> int | None:
    text, allowed = "" if said is None else str(said).strip(), _REPORTED[name]
    if text and not (text.isdecimal() and len(text) < 6 and int(text) in allowed):
        span = f"from {allowed[0]} to {allowed[-1]}"
        raise Failure(f'it reported the {name} "{text}", which is no number {span}')
    return int(text) if text else None

"""The shape of what an operator's import says of a stack, beyond Heat's adopt format."""

from __future__ import annotations

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from stoker.api.errors import BadRequest

T = TypeVar("T")

Id = Annotated[str, Meta(pattern=r"^[\w-]{1,36}$")]
KeystoneId = Annotated[str, Meta(pattern=r"^[\w-]{1,64}$")]
HeatAction = Literal[
    "INIT",
    "CREATE",
    "UPDATE",
    "DELETE",
    "ROLLBACK",
    "SUSPEND",
    "RESUME",
    "CHECK",
    "ADOPT",
    "SNAPSHOT",
    "RESTORE",
]


class State(Struct):
    action: HeatAction
    status: Literal["COMPLETE", "FAILED"]
    reason: str
    created_at: Annotated[float, Meta(ge=0, le=1e11)]


class User(Struct):
    id: KeystoneId
    project: KeystoneId


class Config(Struct):
    name: str | None
    group: str | None
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]


class Deployment(Struct):
    server_id: Annotated[str, Meta(pattern=r"^[^\0]{1,255}$")]
    config_id: Id
    status: str | None
    output_values: dict[str, Any] | None
    updated_at: Annotated[float, Meta(ge=0, le=1e11)] | None


class Entry(State):
    resources: dict[str, Entry] = {}
    stack: State | None = None
    attributes: dict[str, str] = {}
    user: User | None = None
    deployment: Deployment | None = None
    config: Config | None = None

    def __post_init__(self) -> None:
        if self.deployment and not self.config:
            raise ValueError("a deployment needs its config")


class About(Struct):
    trust: KeystoneId | None
    version: str
    projects: list[KeystoneId]
    stack: State
    unfinished: bool


class Software(Struct):
    configs: dict[Id, Config] = {}
    deployments: dict[Id, Deployment] = {}


def checked(data: Any, model: type[T]) -> T:
    try:
        return msgspec.convert(data, model)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadRequest(f"These are not Heat's records: {error}") from None

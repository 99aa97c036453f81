"""Heat's routes, as they serve the users that Heat made for its guests: one resource each."""

from __future__ import annotations

from typing import Any

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.heat.resources import metadata_of
from stoker.api.heat.software import configs_for
from stoker.engine.actions import inherited
from stoker.engine.actions.inherited import StackUser
from stoker.instance import Instance
from stoker.store import stacks
from stoker.store.transaction import Transaction

_NOT_ITS_OWN = "A stack user may use only its own resource."


def show_metadata(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        return {"metadata": metadata_for(tx, *_addressed(call, tx))}


def signal(call: Call) -> None:
    with call.database.reading() as tx:
        _, instance = _addressed(call, tx)
    signal_as_guest(call, instance)


def show_deployments(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        for _, instance in _own(call, tx):
            if instance.physical_id == call.path["server"]:
                project = stacks.project_of(tx, instance.stack_id)
                return {"metadata": configs_for(tx, project, call.path["server"])}
    raise HttpError(403, _NOT_ITS_OWN, "Forbidden")


def metadata_for(tx: Transaction, user: StackUser | None, instance: Instance) -> dict[str, Any]:
    agent = {"os-collect-config": user.agent} if user and user.agent else {}
    return metadata_of(tx, instance) | agent


def signal_as_guest(call: Call, instance: Instance) -> None:
    if type(details := call.json()) is dict and "unset_hook" in details:
        raise HttpError(403, "These credentials do not clear hooks.", "Forbidden")
    call.requests.signal(instance, details)


def _own(call: Call, tx: Transaction) -> list[tuple[StackUser, Instance]]:
    return inherited.stack_users(tx, call.requests.login) if call.requests.login else []


def _addressed(call: Call, tx: Transaction) -> tuple[StackUser, Instance]:
    for user, instance in _own(call, tx):
        if (user.stack_id, user.resource) == (call.path["id"], call.path["resource"]):
            return user, instance
    raise HttpError(403, _NOT_ITS_OWN, "Forbidden")

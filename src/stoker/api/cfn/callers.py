"""Which resource a signed request may reach."""

from __future__ import annotations

import contextlib
import uuid
from typing import NamedTuple

from stoker.api.calls import Call
from stoker.api.cfn.signatures import is_signed_with
from stoker.api.errors import HttpError
from stoker.engine.actions import inherited
from stoker.engine.actions.inherited import StackUser
from stoker.engine.service import queries
from stoker.engine.service.access import asking_a_cloud
from stoker.hot.values import reveal
from stoker.instance import Instance
from stoker.plugin.remote import Login, SignedRequest
from stoker.store import stacks
from stoker.store.records import Stack
from stoker.store.transaction import Transaction

_KEY, _USER, _POLICY = "AWS::IAM::AccessKey", "AWS::IAM::User", "OS::Heat::AccessPolicy"
READ, SIGNAL = "cloudformation:DescribeStackResource", "resource:signal"


class Reached(NamedTuple):
    instance: Instance
    user: StackUser | None = None
    """The caller, if it is the user that Heat made for this very resource."""


def reach(call: Call, request: SignedRequest, rule: str, stack: str, resource: str) -> Reached:
    """`stack` is a name or an id. Raises HttpError, which never tells whether it exists."""
    runtime, found = call.requests.runtime, None
    with call.database.reading() as tx:
        key = _own_key(tx, request.access)
        if key and is_signed_with(request, reveal(key.attributes["SecretAccessKey"])):
            found = _by_key(tx, key, stack, resource) if rule == READ else None
    if key is None and runtime.identity:
        with asking_a_cloud():
            login = runtime.identity.identify_signed(request)
        with call.database.reading() as tx:
            if login and not runtime.allows(login, "deny_stack_user"):
                found = _by_stack_user(tx, login, request, rule, stack, resource)
            elif login and runtime.allows(login, rule):
                named = queries.find_stack(tx, login.project, stack)
                instance = queries.find_resource(tx, named, resource).instance
                found = Reached(instance) if instance else None
    if found is None:
        why = "The signature is not valid, or its key may not use this resource."
        raise HttpError(403, why, "AccessDenied")
    return found


def _own_key(tx: Transaction, access: str) -> Instance | None:
    """A key that Stoker has made is named by its resource's token."""
    with contextlib.suppress(ValueError):
        key = tx.get(Instance, str(uuid.UUID(hex=access)))
        return key if key and key.implementation == _KEY and key.physical_id == access else None
    return None


def _by_stack_user(
    tx: Transaction, login: Login, request: SignedRequest, rule: str, stack: str, resource: str
) -> Reached | None:
    for user, instance in inherited.stack_users(tx, login):
        if instance.implementation == _USER and rule == READ:
            beside = stacks.instances_of(tx, instance.stack_id)
            keys = (
                i for i in beside if (i.implementation, i.physical_id) == (_KEY, request.access)
            )
            return _by_key(tx, key, stack, resource) if (key := next(keys, None)) else None
        if stack in (user.stack_id, user.stack_name) and resource == user.resource:
            return Reached(instance, user)
    return None


def _by_key(tx: Transaction, key: Instance, stack: str, resource: str) -> Reached | None:
    """As in Heat, it reads those resources of its own stack that all its user's policies list."""
    own = tx.get(Stack, key.stack_id)
    if own is None or stack not in (own.id, own.name):
        return None
    beside = stacks.instances_of(tx, own.id)
    properties = reveal(key.applied.properties)

    def referred_to(name: str, kind: str) -> Instance | None:
        alike = (i for i in beside if i.implementation == kind)
        return next((i for i in alike if name in (reveal(i.reference), i.name)), None)

    if properties.get("Status") == "Inactive" or not (
        user := referred_to(properties["UserName"], _USER)
    ):
        return None
    for name in reveal(user.applied.properties).get("Policies") or ():
        policy = referred_to(name, _POLICY) if type(name) is str else None
        if policy is None or resource not in reveal(policy.applied.properties)["AllowedResources"]:
            return None
    return next((Reached(i) for i in beside if i.current and i.name == resource), None)

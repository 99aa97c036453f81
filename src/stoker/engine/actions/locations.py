"""Where in its cloud a root stack is, such as its region. It is recorded once, and then stays."""

from __future__ import annotations

import threading
import uuid
import weakref

from stoker.engine.actions import trusts
from stoker.engine.actions.context import StackContext
from stoker.engine.runtime import clock
from stoker.instance import Instance
from stoker.plugin.remote import Location, Made, RemoteCloud
from stoker.plugin.stack import REGION
from stoker.store import documents, stacks
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document
from stoker.store.transaction import Transaction

_locks: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()


def recorded(tx: Transaction, root_id: str) -> Location | None:
    found = documents.search(tx, NO_PROJECT, documents.LOCATION, root_id)
    return found[0].body if found else None


def of_instance(context: StackContext, instance: Instance | None) -> Location:
    """Blocks. That of its root stack, in the region of the nearest nested stack that names one."""
    holders = context.state.lineage(instance) if instance else ()
    named = (each.data[REGION] for each in holders if each.inner_id and REGION in each.data)
    return {**of_stack(context), **({REGION: region} if (region := next(named, None)) else {})}


def of_stack(context: StackContext) -> Location:
    """Blocks. A stack with no record is new, or older than such records: its cloud finds it."""
    database, root = context.runtime.database, context.state.root
    cloud = context.runtime.cloud(context.cloud_name)
    if not isinstance(cloud, RemoteCloud):
        return {}
    with database.reading() as tx:
        if (known := recorded(tx, root.id)) is not None:
            return known
    with _locks.setdefault(root.id, threading.Lock()):  # so that one call asks the cloud for all
        with database.reading() as tx:
            if (known := recorded(tx, root.id)) is not None:
                return known
            instances = stacks.instances_of_root(tx, root.id)
            credentials = trusts.credentials_of(tx, root)
        made = [
            Made(context.kind_of(each), each.physical_id, each.data)
            for each in instances
            if each.physical_id and each.implementation in cloud.types and not each.inner_id
        ]
        return _record(context, cloud.locate(made, credentials))


def _record(context: StackContext, location: Location) -> Location:
    root_id = context.state.root.id
    with context.runtime.database.writing(f"location {root_id}") as tx:
        if (known := recorded(tx, root_id)) is not None:  # another server was quicker
            return known
        document = Document(
            id=str(uuid.uuid4()),
            project=NO_PROJECT,
            kind=documents.LOCATION,
            subject=root_id,
            created_at=clock.now(),
            body=dict(location),
        )
        tx.insert([document])
    return location

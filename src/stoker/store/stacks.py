"""Finding stacks, and the instances in them."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from stoker.instance import Instance
from stoker.store import documents, tables
from stoker.store.errors import NameTaken
from stoker.store.records import Stack
from stoker.store.transaction import Transaction, selecting

_stacks, _instances = tables.stacks.c, tables.instances.c


@dataclass(frozen=True)
class StackQuery:
    project: str | None
    """With None, every project is searched."""
    equal: Mapping[str, Collection[Any]] = field(default_factory=dict)
    """Columns, each with the values that it may have."""
    nested: bool = False
    deleted: bool = False
    all_tags: Sequence[str] = ()
    any_tags: Sequence[str] = ()
    not_all_tags: Sequence[str] = ()
    not_any_tags: Sequence[str] = ()
    sort: Sequence[str] = ("created_at",)
    descending: bool = True

    def __hash__(self) -> int:
        return hash(repr(self))


def add_root(tx: Transaction, stack: Stack) -> None:
    try:
        tx.insert([stack])
    except sa.exc.IntegrityError:
        raise NameTaken from None


def purge(tx: Transaction, root_id: str) -> None:
    """Remove every trace of a root stack."""
    for table in tables.metadata.sorted_tables:
        if "root_id" in table.c:
            tx.connection.execute(table.delete().where(table.c.root_id == root_id))
    tx.connection.execute(tables.roots.delete().where(tables.roots.c.id == root_id))
    documents.forget_of_root(tx, root_id)


def named(tx: Transaction, project: str, name: str) -> Stack | None:
    """Return the undeleted stack of this name, preferring a root stack to a nested one."""
    found = tx.having(Stack, project=project, name=name, deleted_at=None)
    return min(found, key=lambda stack: stack.parent_id is not None, default=None)


def search(tx: Transaction, query: StackQuery) -> list[Stack]:
    """Return the matching stacks, without their encrypted fields."""
    return tx.fetch(Stack, _statement(query))


@functools.lru_cache(128)  # clients poll, and building a statement costs more than running it
def _statement(query: StackQuery) -> sa.Select[Any]:
    def tagged(tags: Sequence[str]) -> list[Any]:
        # Not LIKE, which SQLite matches without regard to case.
        return [sa.func.replace(_stacks.tags, f",{tag},", "") != _stacks.tags for tag in tags]

    where = tagged(query.all_tags)
    where += [] if query.project is None else [_stacks.project == query.project]
    where += [_stacks[column].in_(values) for column, values in query.equal.items()]
    where += [sa.not_(has) for has in tagged(query.not_any_tags)]
    if query.any_tags:
        where.append(sa.or_(*tagged(query.any_tags)))
    if query.not_all_tags:
        where.append(sa.not_(sa.and_(*tagged(query.not_all_tags))))
    if not query.nested:
        where.append(_stacks.parent_id.is_(None))
    if not query.deleted:
        where.append(_stacks.deleted_at.is_(None))
    direction = sa.desc if query.descending else sa.asc
    unset = sa.nulls_last if query.descending else sa.nulls_first  # the databases differ
    order = [unset(direction(_stacks[column])) for column in (*query.sort, "id")]
    return selecting(Stack, decrypt=False).where(*where).order_by(*order)


def of_root(
    tx: Transaction, root_id: str, *, deleted: bool = False, decrypt: bool = True
) -> list[Stack]:
    """A root stack and all that are nested in it."""
    if deleted:
        return tx.having(Stack, root_id=root_id, decrypt=decrypt)
    found = tx.having(Stack, root_id=root_id, deleted_at=None, decrypt=decrypt)
    if any(stack.id == root_id for stack in found):
        return found
    return found + tx.having(Stack, id=root_id, decrypt=decrypt)


def instances_of_root(tx: Transaction, root_id: str, *, decrypt: bool = True) -> list[Instance]:
    return tx.having(Instance, "serial", root_id=root_id, decrypt=decrypt)


def instances_of(
    tx: Transaction, stack_id: str, name: str | None = None, *, decrypt: bool = True
) -> list[Instance]:
    called = {} if name is None else {"name": name}
    return tx.having(Instance, "serial", decrypt=decrypt, stack_id=stack_id, **called)


def instance_with_id(tx: Transaction, project: str, physical_id: str) -> Instance | None:
    ours = sa.select(_stacks.id).where(_stacks.project == project, _stacks.deleted_at.is_(None))
    where = (_instances.shown_id == physical_id.replace("\0", ""), _instances.stack_id.in_(ours))
    order = [_instances.inner_id.is_not(None), _instances.created_at]
    return next(iter(tx.select(Instance, *where, order=order, limit=1)), None)


def instances_showing(tx: Transaction, physical_id: str) -> list[Instance]:
    """In every project. No index serves this, so it is only for what is rare."""
    return tx.having(Instance, "created_at", shown_id=physical_id)


def healths(tx: Transaction, project: str) -> dict[str, str]:
    """Return the health of each of the project's root stacks, by id."""
    roots = tables.roots.c
    query = sa.select(roots.id, roots.health).where(
        roots.id == _stacks.id, _stacks.project == project
    )
    living = tx.connection.execute(query.where(_stacks.deleted_at.is_(None)))
    return {row.id: row.health for row in living}


def instances_named(tx: Transaction, root_id: str, names: Collection[str]) -> list[Instance]:
    return tx.select(Instance, _instances.root_id == root_id, _instances.name.in_(names))


def project_of(tx: Transaction, stack_id: str) -> str:
    """Empty if there is no such stack."""
    return tx.connection.scalar(sa.select(_stacks.project).where(_stacks.id == stack_id)) or ""


def count_roots(tx: Transaction, project: str) -> int:
    where = _stacks.project == project, _stacks.parent_id.is_(None), _stacks.deleted_at.is_(None)
    return tx.connection.scalar(sa.select(sa.func.count()).where(*where)) or 0

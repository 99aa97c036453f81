"""What must go before a resource that is deleted ahead of its replacement."""

from __future__ import annotations

import contextlib

from stoker.graph.model.stored import Stored, instances_in, with_insides
from stoker.hot.values import leaves, reveal
from stoker.instance import Instance
from stoker.plugin import Change
from stoker.plugin.catalog import Catalog, PluginError
from stoker.plugin.schema import NotKnownYet, build, rules


def replaced_with(stored: Stored, catalog: Catalog, old: Instance) -> list[Instance]:
    """The dependents that its new id will replace, and those that only join it to something else.

    Most clouds refuse to delete a thing while these use it, as an attachment does a volume.
    """
    siblings, pending = instances_in(stored, old.stack_id), [(old, old)]
    found: dict[Instance, None] = {}
    while pending:
        holder, going = pending.pop()
        for user in (each for each in siblings if holder.id in each.spec.requires):
            for each in with_insides(stored, user):
                if each not in found and each.current and _is_tied(catalog, each, going):
                    found[each] = None
                    pending.append((user, each))
    return list(found)


def _is_tied(catalog: Catalog, user: Instance, used: Instance) -> bool:
    reference, properties = reveal(used.reference), user.applied.properties
    if user.inner_id or user.spec.external or not reference or reference != used.physical_id:
        return False
    names = [name for name, value in properties.items() if reference in leaves(reveal(value))]
    with contextlib.suppress(PluginError, NotKnownYet):
        kind = catalog.get(user.implementation)
        if kind.expendable and not kind.virtual and reference in map(reveal, properties.values()):
            return True
        props, known = build(kind.Properties, properties), rules(kind.Properties)
        return any(n in known and kind.change(n, props, props) is Change.REPLACING for n in names)
    return False

"""Finding what a resource's type names: installed code, or one of the stack's files."""

from __future__ import annotations

from stoker.graph.blueprint import Blueprint
from stoker.graph.nodes import ResourceNode, Target
from stoker.graph.stored import TEMPLATE
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.registry import Resolved
from stoker.hot.suggestions import closest
from stoker.plugin.catalog import Catalog, PluginError


def find_target(node: ResourceNode, blueprint: Blueprint, catalog: Catalog) -> Target | None:
    """Problems are reported to the node's scope."""
    scope, written = node.scope, node.definition
    if not written.type:
        return None
    resolved = scope.registry.resolve(written.type, written.name, catalog)
    if resolved is None:
        message, hint = _unknown(node, catalog)
    elif resolved.is_template:
        return _template(node, resolved, blueprint)
    else:
        try:
            return Target(resolved.name, catalog.get(resolved.name))
        except PluginError as error:
            message, hint = str(error), None
    scope.report(Diagnostic(message, written.type_place, hint, kind="type", within=node.path))
    return None


def _unknown(node: ResourceNode, catalog: Catalog) -> tuple[str, str]:
    name, entries = node.definition.type, node.scope.registry.entries
    hint = "`stoker types` lists the types; map your own in an environment's resource_registry"
    if name in entries:
        hint = f'the environment maps it to "{entries[name].target}", which leads to no type'
    elif meant := closest(name, [*catalog.names(), *entries], cutoff=0.8):
        hint = f'did you mean "{meant}"?'
    elif catalog.broken:
        hint = "; ".join(f"the plug-in {n} failed to load: {e}" for n, e in catalog.broken.items())
    return f"The Resource Type ({name}) could not be found.", hint


def _template(node: ResourceNode, resolved: Resolved, blueprint: Blueprint) -> Target | None:
    place: Place = (resolved.entry and resolved.entry.place) or node.definition.type_place
    name = place.source.resolve(resolved.name, blueprint.files)
    name = name or blueprint.template.source.resolve(resolved.name, blueprint.files)
    if name is None:
        message = f'Could not fetch remote template "{resolved.name}": there is no such file'
        hint = "the path starts at this file's folder"
        if "://" in resolved.name and not resolved.name.startswith("file:"):
            hint = "Stoker downloads no templates: save it beside this one"
        node.scope.report(Diagnostic(message, place, hint, kind="file", within=node.path))
        return None
    template, problems = blueprint.nested(name)
    for problem in problems:
        node.scope.report(problem)
    return Target(TEMPLATE, template=template, entry=resolved.entry) if template.usable else None

"""Finding what a resource's type names: installed code, or one of the stack's files."""

from __future__ import annotations

from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.stored import TEMPLATE
from stoker.graph.model.target import Target
from stoker.hot import limits
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.parameters import PROPERTY_TYPES
from stoker.hot.registry import Registry, Resolved
from stoker.hot.suggestions import closest
from stoker.hot.template import NOTHING, Template
from stoker.plugin.catalog import Catalog, PluginError
from stoker.plugin.heat_types import HEAT_TYPES
from stoker.plugin.schema import rules


def find_target(node: ResourceNode, blueprint: Blueprint, catalog: Catalog) -> Target | None:
    """Resolve a resource's type. Problems are reported to the node's scope."""
    scope, written = node.scope, node.definition
    if not written.type:
        return None
    named, kind = (written.type, written.name), "type"
    resolved = scope.registry.resolve(*named, catalog)
    hint: str | None
    if resolved is None and (lacking := scope.registry.resolve(*named, HEAT_TYPES)):
        message, kind = f"The Resource Type ({lacking.name}) is not supported yet.", "unsupported"
        hint = "map it to a template of your own, or to OS::Heat::None to leave it out"
    elif resolved is None:
        message, hint = _unknown(node, catalog)
    elif resolved.is_template:
        return _template(node, resolved, blueprint, catalog)
    else:
        try:
            return Target(resolved.name, catalog.get(resolved.name))
        except PluginError as error:
            message, hint = str(error), None
    scope.report(Diagnostic(message, written.type_place, hint, kind=kind, within=node.path))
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


def _template(
    node: ResourceNode, resolved: Resolved, blueprint: Blueprint, catalog: Catalog
) -> Target | None:
    place: Place = (resolved.entry and resolved.entry.place) or node.definition.type_place
    name = place.source.resolve(resolved.name, blueprint.files)
    if not place.source.is_operators:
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
    if not template.usable:
        return None
    if (
        resolved.entry
        and not (template.wraps or resolved.entry.is_operators)
        and node.scope.registry.entries.get(resolved.entry.name) is not resolved.entry
    ):
        _check_facade(node, template, blueprint, catalog)
    wrapped = _wrapped(
        template, node.scope.registry.inside(node.name, resolved.entry), blueprint, catalog
    )
    if wrapped and node.definition.external_id is not NOTHING:  # it is not the stack's to add to
        return wrapped.core
    return Target(TEMPLATE, template=template, entry=resolved.entry, wrapped=wrapped)


def _wrapped(
    template: Template, registry: Registry, blueprint: Blueprint, catalog: Catalog, depth: int = 0
) -> Target | None:
    """Resolve the wrapped resource's type. Problems are reported when the template is opened."""
    written = template.resources.get(template.wraps or "")
    resolved = written and registry.resolve(written.type, written.name, catalog)
    if not written or not resolved or depth > limits.STACK_DEPTH:
        return None
    if not resolved.is_template:
        try:
            return Target(resolved.name, catalog.get(resolved.name))
        except PluginError:
            return None
    place = (resolved.entry and resolved.entry.place) or written.type_place
    if (name := place.source.resolve(resolved.name, blueprint.files)) is None:
        return None
    inner, inside = blueprint.nested(name)[0], registry.inside(written.name, resolved.entry)
    return Target(
        TEMPLATE, template=inner, wrapped=_wrapped(inner, inside, blueprint, catalog, depth + 1)
    )


def _check_facade(
    node: ResourceNode, provider: Template, blueprint: Blueprint, catalog: Catalog
) -> None:
    """A template for one resource must take and give what its type does for all the others."""
    written, registry = node.definition, node.scope.registry
    usual = Registry(registry.entries).resolve(written.type, "", catalog)
    if usual and usual.is_template and usual.name in blueprint.files:
        template = blueprint.nested(usual.name)[0]
        takes, gives = _takes(template), list(template.outputs)
    elif usual and not usual.is_template and not (kind := catalog.get(usual.name)).any_property:
        takes = {name: (r.type, r.required) for name, r in rules(kind.Properties).items()}
        gives = [name for name in kind.attributes if name != "show"]
    else:
        return
    own, facade, faults = _takes(provider), f"facade {written.type}", []
    for name, (expected, required) in takes.items():
        if name not in own and required:
            faults.append(f"Required property {name} for {facade} missing in provider")
        elif name in own and {own[name][0], expected} not in ({expected}, {"number", "integer"}):
            faults.append(
                f"Property {name} type mismatch between {facade} ({expected}) "
                f"and provider ({own[name][0]})"
            )
    faults += [
        f"Provider requires property {name} unknown in {facade}"
        for name, (_, required) in own.items()
        if required and name not in takes
    ]
    faults += [
        f"Attribute {name} for {facade} missing in provider"
        for name in gives
        if name not in provider.outputs
    ]
    for fault in faults:
        node.scope.report(Diagnostic(fault, written.type_place, kind="facade", within=node.path))


def _takes(template: Template) -> dict[str, tuple[str, bool]]:
    return {n: (PROPERTY_TYPES[p.type], p.default is None) for n, p in template.parameters.items()}

"""A stack that is deployed in memory, by the graph alone, with no engine and no database."""

import collections
import itertools
from typing import Any, ClassVar

from hypothesis import settings
from hypothesis import strategies as st

from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.results import PlainResult
from stoker.graph.model.identity import Identity
from stoker.graph.model.nodes import ResourceNode, ScopeEnd
from stoker.graph.model.stored import Nothing, current_of
from stoker.graph.planner.choice import choose
from stoker.graph.planner.plan import plan
from stoker.graph.planner.steps import Action, Occasion
from stoker.hot.scrubber import StackScrubber
from stoker.instance import Applied, Instance, Spec
from stoker.plugin import Attribute, Change, CustomConstraint, ResourceType, Schema, prop
from stoker.plugin.catalog import Catalog
from stoker.status import CREATE
from tests.hot.rig import blueprint


class Thing(ResourceType):
    class Properties(Schema):
        value: Any = prop("It changes in place.")
        zone: Any = prop("A change replaces it.", replaces=True)
        size: int = prop("A change interrupts it.", default=1)
        kind: str = prop("It cannot change.", default="", immutable=True)
        flavor: str = prop(
            "The cloud knows.", default="", constraints=[CustomConstraint("nova.flavor")]
        )

    virtual = True
    attributes: ClassVar = {"value": Attribute("Its value.")}

    def predict(self, props):
        return {"value": props.value}

    def change(self, name, props, old):
        return Change.DISRUPTIVE if name == "size" else super().change(name, props, old)


CATALOG = Catalog({"Thing": Thing, "Group": "stoker.providers.core.resource_group:ResourceGroup"})
ROOT = Identity("root", "stack", "project")
QUICK = settings(max_examples=50)
_serials = itertools.count()


def instance(name="it", **fields):
    serial = next(_serials)
    usual = {"id": f"i{serial}", "stack_id": ROOT.id, "type": "Thing", "implementation": "Thing"}
    usual |= {"physical_id": f"real{serial}", "reference": f"real{serial}", "action": CREATE}
    return Instance(
        root_id=ROOT.id, name=name, serial=serial, created_at=0, updated_at=0, **usual | fields
    )


def hot(resources, **sections):
    return {"heat_template_version": "2021-04-16", "resources": resources, **sections}


def thing(**properties):
    return {"type": "Thing", "properties": properties}


def group(count, member):
    return {"type": "Group", "properties": {"count": count, "resource_def": member}}


class Memory(Nothing):
    def __init__(self, *instances):
        self.stacks = collections.defaultdict(dict)
        for each in instances:
            self.add(each)

    def add(self, each):
        self.stacks[each.stack_id].setdefault(each.name, []).append(each)

    def members(self, stack_id):
        return self.stacks[stack_id]

    def plan(self, template, **options):
        return plan(blueprint(template, **options), CATALOG, ROOT, self)

    def changes(self, template, **options):
        """Each resource's action, by its path."""
        found = self.plan(template, **options).checked()
        return {".".join(each.path): each.action.value for each in found.changes}

    def deploy(self, template, **options):
        self.graph = Graph(blueprint(template, **options), CATALOG, self, StackScrubber())
        self.root, problems = self.graph.open_root(ROOT)
        assert not problems
        return self.walk()

    def walk(self):
        """Do as the engine would. Returns each resource's action, in the order of the walk."""
        done = {}
        while node := self.graph.next():
            if isinstance(node, ScopeEnd):
                self.graph.close(node)
            elif isinstance(node, ResourceNode):
                assert not node.problems and ".".join(node.path) not in done
                done[".".join(node.path)] = self._act(node)
        return done

    def _act(self, node):
        stack_id = node.scope.identity.id
        known = self.stacks[stack_id].get(node.name, ())
        desired, step = choose(node.desired, known, Occasion())
        old = current_of(known) if step.action in (Action.KEEP, Action.UPDATE) else None
        kept = {key: getattr(old, key) for key in ("id", "reference", "inner_id")} if old else {}
        made = instance(
            node.name,
            stack_id=stack_id,
            type=node.definition.type,
            implementation=desired.target.implementation,
            applied=Applied(desired.properties, desired.metadata),
            spec=Spec(deletion_policy=desired.deletion_policy),
            attributes={"value": desired.properties.get("value")},
            **kept,
        )
        self.stacks[stack_id][node.name] = [made]
        if desired.is_scope:
            made.inner_id = made.inner_id or f"in-{made.id}"
            inner = Identity(made.inner_id, "", ROOT.project)
            assert not self.graph.open(node, desired, inner, old)
        else:
            result = PlainResult(node.name, desired.target.kind, made.reference, made.attributes)
            self.graph.settle(node, result)
        return step.action.value


@st.composite
def dags(draw, most=7):
    """Each name, with the earlier names that it needs. The order of the keys is random."""
    names = [f"r{number}" for number in range(draw(st.integers(1, most)))]
    needs = {
        name: draw(st.lists(st.sampled_from(names[:at]), unique=True, max_size=3)) if at else []
        for at, name in enumerate(names)
    }
    return {name: needs[name] for name in draw(st.permutations(names))}


@st.composite
def templates(draw, needs):
    """Each need is written in one of the ways that make an edge."""
    resources = {}
    for name, needed in needs.items():
        properties, after = {"value": [draw(st.booleans())], "zone": [draw(st.booleans())]}, []
        for other in needed:
            read = draw(st.sampled_from([{"get_resource": other}, {"get_attr": [other, "value"]}]))
            where = draw(st.sampled_from(["value", "zone", None]))
            properties[where].append(read) if where else after.append(other)
        resources[name] = thing(**properties) | {"depends_on": after}
    return hot(resources)


def downstream(needs, start):
    """`start`, and all that depend on it."""
    return {start}.union(*(downstream(needs, name) for name in needs if start in needs[name]))

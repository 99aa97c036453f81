"""The order in which the graph hands out nodes, at first and after a change."""

from hypothesis import given
from hypothesis import strategies as st

from stoker.graph.export.outline import all_declared, outline
from tests.graph.rig import QUICK, Memory, dags, downstream, group, hot, templates, thing


@QUICK
@given(dags(), st.data())
def test_each_resource_comes_once_and_after_all_that_it_needs(needs, data):
    order = list(Memory().deploy(data.draw(templates(needs))))
    assert sorted(order) == sorted(needs)
    assert all(order.index(need) < order.index(name) for name in needs for need in needs[name])


@QUICK
@given(dags(), st.data())
def test_undoing_a_node_decides_it_and_its_dependents_again_and_no_other(needs, data):
    stack, start = Memory(), data.draw(st.sampled_from(sorted(needs)))
    stack.deploy(data.draw(templates(needs)))
    stack.graph.flow.undo(stack.root.resources[start])
    assert stack.walk() == dict.fromkeys(downstream(needs, start), "keep")
    assert stack.root.end.done


@QUICK
@given(dags(), st.data())
def test_an_edge_back_to_a_dependent_is_reported_as_a_cycle(needs, data):
    start = data.draw(st.sampled_from(sorted(needs)))
    back = data.draw(st.sampled_from(sorted(downstream(needs, start))))
    template = data.draw(templates(needs | {start: [*needs[start], back]}))
    assert "cycle" in [report.kind for report in Memory().plan(template).reports]


@QUICK
@given(dags(), st.data())
def test_the_outline_has_exactly_the_edges_that_were_written(needs, data):
    drawn = outline(all_declared(Memory().plan(data.draw(templates(needs))).root))
    edges = sorted((edge["from"], edge["to"]) for edge in drawn["edges"])
    assert edges == sorted((name, need) for name in needs for need in needs[name])


@QUICK
@given(dags(), st.data())
def test_a_nested_stack_is_walked_between_its_inputs_and_its_readers(needs, data):
    outer = {
        "after": thing(value={"get_resource": "nested"}),
        "nested": {"type": "inner.yaml", "depends_on": "before"},
        "before": thing(),
    }
    order = list(Memory().deploy(hot(outer), files={"inner.yaml": data.draw(templates(needs))}))
    assert order[:2] == ["before", "nested"] and order[-1] == "after"
    assert sorted(order[2:-1]) == sorted(f"nested.{name}" for name in needs)


def test_undoing_one_member_leaves_the_others_and_reaches_the_groups_readers():
    stack, reader = Memory(), thing(value={"get_attr": ["web", "value"]})
    stack.deploy(hot({"web": group(3, thing(value="m%index%")), "reader": reader}))
    assert stack.members("root")["reader"][0].attributes == {"value": ["m0", "m1", "m2"]}
    stack.graph.flow.undo(stack.root.resources["web"].inner.resources["1"])
    assert list(stack.walk()) == ["web.1", "reader"]


def test_a_branch_that_is_not_taken_makes_no_edge():
    resources = {
        "a": thing(value={"if": ["never", {"get_resource": "b"}, 1]}),
        "b": thing(value={"get_resource": "a"}),
        "c": thing() | {"condition": "never"},
    }
    assert list(Memory().deploy(hot(resources, conditions={"never": False}))) == ["a", "b"]

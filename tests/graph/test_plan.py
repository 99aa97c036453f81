"""A plan says what a walk will then do."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker.graph.planner import lookups
from stoker.hot.diagnostics import Invalid
from tests.graph.rig import QUICK, Memory, dags, group, hot, templates, thing


def deployed(template, **options):
    stack = Memory()
    stack.deploy(template, **options)
    return stack


@QUICK
@given(dags().flatmap(templates))
def test_a_new_stack_plans_only_creates_and_then_nothing(template):
    stack = Memory()
    assert stack.changes(template) == stack.deploy(template)
    assert stack.changes(template) == {}


@QUICK
@given(dags(5).flatmap(templates), dags(5).flatmap(templates))
def test_an_update_does_what_is_certain_and_never_worse_than_planned(before, after):
    stack, harm = deployed(before), ["keep", "update", "replace"].index
    planned = {each.path[0]: each for each in stack.plan(after).resources}
    done = dict.fromkeys(before["resources"], "delete") | stack.deploy(after)
    assert planned.keys() == done.keys()
    for name, each in planned.items():
        if each.certain:
            assert done[name] == each.action
        else:
            assert harm(done[name]) <= harm(each.action)


@QUICK
@given(st.integers(0, 12), st.integers(0, 12))
def test_resizing_a_group_touches_only_the_members_that_come_or_go(before, after):
    changes = deployed(hot({"g": group(before, thing())})).changes(
        hot({"g": group(after, thing())})
    )
    changes.pop("g", None)
    assert list(changes.items()) == [
        (f"g.{number}", "create" if after > before else "delete")
        for number in range(min(before, after), max(before, after))
    ]


def test_a_replacement_reaches_what_holds_its_id_and_not_what_only_follows_it():
    def template(zone):
        readers = {
            "updated": thing(value={"get_resource": "it"}),
            "replaced": thing(zone={"get_resource": "it"}),
            "later": thing() | {"depends_on": "it"},
        }
        return hot({"it": thing(zone=zone), **readers})

    changes = deployed(template("a")).changes(template("b"))
    assert changes == {"it": "replace", "updated": "update", "replaced": "replace"}


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (hot({}), "it is no longer in the template"),
        (hot({"it": thing() | {"condition": False}}), "its condition is false"),
    ],
)
def test_a_removal_says_why(after, reason):
    (gone,) = deployed(hot({"it": thing()})).plan(after).changes
    assert (gone.action, gone.reason) == ("delete", reason)


def test_all_inside_a_retained_stack_is_retained():
    nested = {"type": "inner.yaml", "deletion_policy": "Retain"}
    stack = deployed(hot({"n": nested, "it": thing()}), files={"inner.yaml": hot({"a": thing()})})
    assert stack.changes(hot({})) == {"it": "delete", "n": "retain", "n.a": "retain"}


def test_a_change_of_an_immutable_property_makes_the_plan_invalid():
    with pytest.raises(Invalid, match="Update to properties kind"):
        deployed(hot({"it": thing(kind="a")})).changes(hot({"it": thing(kind="b")}))


def test_the_cloud_is_asked_only_about_new_values_and_a_secret_is_not_shown():
    stack, asked = deployed(hot({"old": thing(flavor="retired")})), []
    after = hot(
        {"old": thing(flavor="retired"), "new": thing(flavor={"get_param": "p"})},
        parameters={"p": {"type": "string", "hidden": True}},
    )

    def ask(constraint, value, region):
        asked.append((constraint, value))
        return f"there is no {value}"

    (report,) = lookups.unmet(stack.plan(after, p="hunter2"), stack, ask)
    assert asked == [("nova.flavor", "hunter2")] and "hunter2" not in repr(report)

"""What is done about one resource, from what is desired and what is stored."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker.graph.model.desired import Desired
from stoker.graph.model.target import Target
from stoker.graph.planner.choice import choose
from stoker.graph.planner.steps import Occasion, Repair, harms
from stoker.hot.values import UNKNOWN, Unknown, conceal
from stoker.instance import Applied, Drift, Execution, Observation, Spec
from stoker.status import CHECK, CREATE, DELETE, FAILED, INIT, UPDATE
from tests.graph.rig import Thing, instance

TARGET = Target("Thing", Thing())
USER = Occasion()


def step(properties, *instances, occasion=USER, **more):
    return choose(Desired(TARGET, properties, **more), instances, occasion)[1]


def having(properties, **fields):
    return instance(applied=Applied(properties), **fields)


@pytest.mark.parametrize(
    ("before", "after", "action", "certain", "harmful"),
    [
        ({"value": 1}, {"value": 1}, "keep", True, False),
        ({"value": 1}, {"value": conceal(1)}, "keep", True, False),
        ({}, {"value": ""}, "keep", True, False),
        ({}, {"size": 1}, "keep", True, False),
        ({"value": 1}, {"value": True}, "update", True, False),
        ({"value": 1}, {}, "update", True, False),
        ({"value": 1}, {"value": UNKNOWN}, "update", False, False),
        ({}, {"size": 2}, "update", True, True),
        ({"zone": "a"}, {"zone": "b", "value": 1}, "replace", True, True),
        ({"zone": "a"}, {"zone": UNKNOWN, "value": 1}, "replace", False, True),
        ({"zone": "a"}, {"zone": [Unknown.NEW_ID]}, "replace", True, True),
        ({"kind": "a"}, {"kind": "b"}, "refuse", True, True),
        ({"kind": "a"}, {"kind": UNKNOWN}, "refuse", False, True),
    ],
)
def test_a_change_of_properties(before, after, action, certain, harmful):
    chosen = step(after, having(before))
    assert (chosen.action, chosen.certain, harms(chosen)) == (action, certain, harmful)


@pytest.mark.parametrize(
    ("fields", "action"),
    [
        ({"action": INIT}, "create"),
        ({"implementation": "Other"}, "replace"),
        ({"action": CREATE, "status": FAILED}, "replace"),
        ({"action": UPDATE, "status": FAILED}, "update"),
        ({"action": CHECK, "status": FAILED}, "keep"),
        ({"action": DELETE, "status": FAILED}, "replace"),
        ({"action": DELETE, "status": FAILED, "execution": Execution(intact=True)}, "update"),
        ({"observed": Observation(unhealthy=True)}, "replace"),
    ],
)
def test_the_last_action_counts_though_no_property_differs(fields, action):
    assert step({}, instance(**fields)).action == action


@pytest.mark.parametrize(
    ("drift", "actions"),
    [
        (Drift(), "keep keep keep"),
        (Drift(properties={"value": 2}), "keep update update"),
        (Drift(stopped="it is off"), "keep update update"),
        (Drift(gone=True), "keep replace replace"),
        (Drift(error="it is in ERROR"), "keep keep replace"),
    ],
)
def test_drift_is_undone_only_as_far_as_repair_asks(drift, actions):
    stored = having({"value": 1}, observed=Observation(drift))
    chosen = [step({"value": 1}, stored, occasion=Occasion(repair=each)) for each in Repair]
    assert [each.action for each in chosen] == actions.split()


@pytest.mark.parametrize(("restricted", "after"), [("update", "value"), ("replace", "zone")])
def test_a_restricted_action_is_refused(restricted, after):
    assert step({after: 1}, instance(), restricted=[restricted]).action == "refuse"
    assert step({}, instance(), restricted=[restricted]).action == "keep"


def test_going_back_after_a_failed_update_undoes_what_it_may_have_changed():
    failed = {"action": UPDATE, "status": FAILED, "execution": Execution(previous={"value": 1})}
    for value, other in ((1, 2), (2, 1)):
        assert step({"value": value}, having({"value": 2}, **failed)).old == {"value": other}


def test_a_rollback_brings_the_original_back_unless_it_is_gone():
    new, original = having({"zone": "b"}), having({"zone": "a"}, current=False)
    back = step({"zone": "a"}, original, new)
    assert (back.action, back.instance) == ("keep", original)
    gone = having({"zone": "a"}, current=False, observed=Observation(Drift(gone=True)))
    assert step({"zone": "a"}, gone, new).action == "replace"


def test_an_external_id_never_takes_the_place_of_what_the_stack_made():
    external = instance(physical_id="x", spec=Spec(external=True))
    assert step({}, external_id="x").action == "use"
    assert step({}, external, external_id="x").action == "keep"
    assert step({}, external, external_id="y").action == "use"
    assert step({}, instance(physical_id="x"), external_id="y").action == "refuse"


PROPERTIES = st.fixed_dictionaries({name: st.integers(1, 2) for name in ("value", "zone", "size")})


@given(PROPERTIES, PROPERTIES)
def test_the_causes_are_the_properties_that_differ_and_the_worst_decides(before, after):
    chosen, differing = step(after, having(before)), {n for n in after if before[n] != after[n]}
    assert {(c.name, c.before, c.after) for c in chosen.causes} == {
        (name, before[name], after[name]) for name in differing
    }
    assert chosen.action == (
        "replace" if "zone" in differing else "update" if differing else "keep"
    )

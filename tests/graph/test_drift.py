"""What counts as a difference between a template and the real thing."""

import copy
from typing import ClassVar

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker.graph.planner import drift
from stoker.graph.planner.secret_attributes import mark_attributes
from stoker.hot.values import MASK, conceal, mask, reveal
from stoker.plugin import Attribute, ResourceType

KEYS = st.sampled_from("abc")
VALUES = st.recursive(
    st.integers(0, 3) | st.booleans() | st.sampled_from(["x", "y"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)
MAPS = st.dictionaries(KEYS, VALUES)


@pytest.mark.parametrize(
    ("desired", "real", "differs"),
    [
        (None, [], False),
        ("", {}, False),
        (80, "80", False),
        (True, "true", False),
        (conceal("x"), "x", False),
        ({"a": 1}, {"a": 1, "added by the cloud": 2}, False),
        ([{"a": 1}, {"a": 1, "b": 2}], [{"a": 1, "b": 2}, {"a": 1}], False),
        (True, 1, True),
        (0, None, True),
        ({"a": 1}, {}, True),
        ([1], [1, 2], True),
        ([1, 1], [1], True),
    ],
)
def test_only_a_difference_in_meaning_is_drift(desired, real, differs):
    assert drift.between({"p": desired}, {"p": real}, ()) == ({"p": real} if differs else {})


@given(MAPS, st.data())
def test_nothing_drifts_from_itself_whatever_the_order_of_its_lists(desired, data):
    real = {k: data.draw(st.permutations(v)) if type(v) is list else v for k, v in desired.items()}
    assert drift.between(desired, real, ()) == {}


@given(MAPS, MAPS, st.sets(KEYS))
def test_only_what_is_set_and_read_and_not_ignored_can_drift(desired, real, ignored):
    untouched = copy.deepcopy((desired, real))
    everything = drift.between(desired, real, ())
    assert everything.keys() <= desired.keys() & real.keys()
    expected = {name: value for name, value in everything.items() if name not in ignored}
    assert drift.between(desired, real, ignored) == expected and (desired, real) == untouched


def test_an_ignored_path_hides_only_that_key():
    desired = {"metadata": {"owner": "us", "role": "web"}}
    real = {"metadata": {"owner": "them", "role": "web"}}
    assert drift.between(desired, real, ["metadata.owner"]) == {}
    real["metadata"]["role"] = "db"
    assert drift.between(desired, real, ["metadata.owner"]).keys() == {"metadata"}


@given(MAPS, MAPS, st.sampled_from(["a", "a.b", "b.c.a"]))
def test_what_is_picked_from_one_map_can_be_laid_over_another(one, other, path):
    picked = drift.pick(one, [path])
    merged = drift.overlay(other, picked)
    assert drift.pick(merged, picked) == picked and merged.get("c") == other.get("c")


class Server(ResourceType):
    attributes: ClassVar = {
        "console": Attribute("It changes by itself.", volatile=True),
        "key": Attribute("All secret.", secret=True),
        "login": Attribute("Partly secret.", secret="password"),
    }


def test_what_changes_by_itself_is_no_change():
    old = {"console": "a", "show": {"updated_at": 1, "status": "ACTIVE"}}
    new = {"console": "b", "show": {"updated_at": 2, "status": "ERROR"}}
    assert drift.steady(Server(), old, new) == {"show": {"updated_at": 1, "status": "ERROR"}}


def test_attributes_are_secret_where_declared_or_told_or_made_of_a_secret():
    plain = {
        "key": "k",
        "login": {"user": "u", "password": "p"},
        "url": "db://u:hunter2-hunter2@host",
        "data": {"token": "t", "port": 1},
    }
    marked = mark_attributes(
        Server(), {"p": conceal("hunter2-hunter2")}, plain, [["data", "token"]]
    )
    assert reveal(marked) == plain
    assert mask(marked) == {
        "key": MASK,
        "login": {"user": "u", "password": MASK},
        "url": MASK,
        "data": {"token": MASK, "port": 1},
    }

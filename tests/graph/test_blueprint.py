"""An update that keeps what it does not give again."""

from hypothesis import given
from hypothesis import strategies as st

from stoker.graph.model.blueprint import Blueprint, Bundle, patched
from tests.graph.rig import hot

NAMES = st.sampled_from("abcd")
GIVEN = st.dictionaries(NAMES, st.sampled_from("xy"))


def declaring(names):
    return hot({}, parameters={name: {"type": "string", "default": ""} for name in names})


def parameters(bundle):
    return Blueprint(bundle).environment.as_data()["parameters"]


@given(GIVEN, GIVEN, st.sets(NAMES))
def test_new_values_win_and_old_ones_stay_unless_they_are_cleared(old, new, clear):
    before = Bundle(declaring("abcd"), parameters=old)
    kept = {name: value for name, value in old.items() if name not in clear}
    assert parameters(patched(before, Bundle(None, parameters=new), clear)) == kept | new


@given(GIVEN, st.sets(NAMES))
def test_a_value_goes_when_a_new_template_no_longer_declares_it(old, declared):
    after = patched(Bundle(declaring("abcd"), parameters=old), Bundle(declaring(declared)))
    assert parameters(after) == {name: value for name, value in old.items() if name in declared}


def test_files_are_kept_unless_they_are_sent_again():
    before = Bundle(hot({}), files={"a": "old", "b": "old"})
    assert patched(before, Bundle(None, files={"b": "new"})).files == {"a": "old", "b": "new"}

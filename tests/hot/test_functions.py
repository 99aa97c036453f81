import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker.hot.functions.purposes import PURPOSES
from stoker.hot.values import marks, mask
from stoker.hot.versions import LATEST, VERSIONS
from tests.hot.rig import evaluated

CASES = [
    ({"list_join": [",", ["a"], ["b", {"k": 1}]]}, 'a,b,{"k": 1}'),
    ({"list_concat_unique": [[1, 2], None, [2, 3]]}, [1, 2, 3]),
    ({"str_split": [",", "a,b", 1]}, "b"),
    ({"str_replace": {"template": "$a $ab", "params": {"$a": "$ab", "$ab": "x"}}}, "$ab x"),
    ({"map_merge": [{"a": 1, "b": 1}, {"b": 2}]}, {"a": 1, "b": 2}),
    ({"map_replace": [{"a": "x"}, {"keys": {"a": "b"}, "values": {"x": "y"}}]}, {"b": "y"}),
    ({"filter": [[1], [1, 2, 1]]}, [2]),
    ({"contains": ["a", ["a"]]}, True),
    ({"digest": ["md5", ""]}, "d41d8cd98f00b204e9800998ecf8427e"),
    ({"make_url": {"host": "::1", "port": 80, "query": {"a b": "&"}}}, "//[::1]:80?a+b=%26"),
    (
        {"repeat": {"for_each": {"X": ["a", "b"]}, "template": {"X": "X!"}}},
        [{"a": "a!"}, {"b": "b!"}],
    ),
    ({"yaql": {"expression": "$.data.max()", "data": [1, 3]}}, 3),
    ([1, {"if": [{"equals": [1, 2]}, "never"]}], [1]),
]
data = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.sampled_from(["", "a", ",", "md5", "$"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["template", "params", "for_each", "keys", "host", "expression", "a"]),
            inner,
            max_size=3,
        )
    ),
    max_leaves=6,
)


@pytest.mark.parametrize(("call", "value"), CASES)
def test_a_function_gives_its_value(call, value):
    assert evaluated(call).clean()["it"] == value


@pytest.mark.parametrize("name", [*LATEST.functions, "if"])
@given(arguments=data)
def test_any_arguments_give_a_value_or_a_message(name, arguments):
    checked = evaluated({name: arguments})
    assert checked.reports or not marks(checked.outputs["it"]).unknown


@pytest.mark.parametrize(
    "call",
    [
        {"list_join": ["", ["a", {"get_param": "p"}]]},
        {"str_split": ["-", {"get_param": "p"}]},
        {"str_replace": {"template": "X", "params": {"X": {"get_param": "p"}}}},
        {"repeat": {"for_each": {"X": [{"get_param": "p"}]}, "template": "X"}},
        {"yaql": {"expression": "$.data.toUpper()", "data": {"get_param": "p"}}},
        {"map_merge": [{"open": 1}, {"shut": {"get_param": "p"}}]},
    ],
)
def test_what_is_made_of_a_secret_is_secret(call):
    parameters = {"p": {"type": "string", "hidden": True, "default": "hush-hush"}}
    value = evaluated(call, parameters=parameters).clean()["it"]
    assert marks(value).secret and "hush" not in str(mask(value)).lower()


def test_a_function_that_is_newer_than_the_version_is_data_with_a_warning():
    checked = evaluated({"map_merge": [{}]}, "2015-10-15")
    assert checked.outputs["it"] == {"map_merge": [{}]}
    assert "2016-04-08" in checked.only().hint


def test_every_function_says_what_it_is_for():
    for version in VERSIONS:
        assert {*version.functions, *version.condition_functions} <= PURPOSES.keys()

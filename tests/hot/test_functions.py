import pytest
from hypothesis import given, settings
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


LATER = {"get_attr": ["word", "value"]}
WORD = {"word": {"type": "OS::Heat::RandomString"}}
OLDEST, KILO, NEWEST = "2013-05-23", "2015-04-30", "2021-04-16"


def validated(value, version=NEWEST):
    user = {"type": "OS::Heat::TestResource", "metadata": {"it": value}}
    parameters = {"query": {"type": "string", "default": "$.("}}
    return evaluated(None, version, resources=WORD | {"user": user}, parameters=parameters)


def replacing(function, template, **params):
    return {function: {"template": template, "params": params}}


@pytest.mark.parametrize(
    ("version", "call", "said"),
    [
        (KILO, replacing("str_replace", "A", A=LATER, B=["b"]), "strings or numbers"),
        (KILO, replacing("str_replace", LATER, A=[LATER]), "strings or numbers"),
        (NEWEST, replacing("str_replace", ["A"], A=LATER), "must be a string"),
        (NEWEST, replacing("str_replace_strict", "A", A="a", B=LATER), "not found"),
        (NEWEST, replacing("str_replace_vstrict", LATER, A=""), "empty"),
        (NEWEST, {"list_join": [",", [LATER, 1]]}, "not a number"),
        (NEWEST, {"list_join": [1, LATER]}, "the delimiter"),
        (NEWEST, {"list_join": [LATER, "text"]}, "must be a list"),
        (KILO, {"list_join": [",", [[LATER]]]}, "not a list"),
        (NEWEST, {"str_split": ["", LATER]}, "cannot be empty"),
        (NEWEST, {"str_split": [",", LATER, "first"]}, "whole number"),
        (NEWEST, {"str_split": [",", ["a"], LATER]}, "must be a string"),
        (NEWEST, {"digest": ["sha257", LATER]}, "no such algorithm"),
        (NEWEST, {"digest": [LATER]}, "two strings"),
        (NEWEST, {"make_url": {"host": LATER, "port": 70000}}, "the port"),
        (NEWEST, {"make_url": {"port": LATER, "query": [LATER]}}, "must be a map"),
        (NEWEST, {"map_merge": [LATER, ["a"]]}, "must be a map"),
        (NEWEST, {"list_concat": [LATER, "a"]}, "must be a list"),
        (NEWEST, {"list_concat_unique": [[LATER], "a"]}, "must be a list"),
        (NEWEST, {"filter": ["a", LATER]}, "must be a list"),
        (NEWEST, {"contains": [LATER, {"a": 1}]}, "must be a list"),
        (NEWEST, {"map_replace": [LATER, {"key": {}}]}, "arguments are wrong"),
        (NEWEST, {"map_replace": [{"a": LATER, "b": 1}, {"keys": {"a": "b"}}]}, "collides"),
        (NEWEST, {"repeat": {"for_each": {"A": LATER, "B": [1]}, "template": "A"}}, "strings"),
        (NEWEST, {"repeat": {"for_each": {"A": "a"}, "template": LATER}}, "must be a list"),
        (NEWEST, {"yaql": {"expression": {"get_param": "query"}, "data": LATER}}, "Bad expr"),
        (NEWEST, {"get_attr": ["wrod", LATER]}, '"wrod" is incorrect'),
        (NEWEST, {"get_attr": ["word", "valeu", LATER]}, "(word valeu) is incorrect"),
        (NEWEST, {"get_param": ["nothing", LATER]}, "(nothing) was not provided"),
        (NEWEST, {"get_file": [LATER]}, "must be a string"),
        (OLDEST, {"Fn::Select": [LATER, "{"]}, "not JSON"),
        (OLDEST, {"Fn::Split": ["", LATER]}, "cannot be empty"),
        (OLDEST, {"Fn::Replace": [{"A": ["a"]}, LATER]}, "strings or numbers"),
        (OLDEST, {"Fn::Base64": [LATER]}, "must be a string"),
        (OLDEST, {"Fn::MemberListToMap": [LATER, "v", [1]]}, "must be a string"),
    ],
)
def test_a_wrong_literal_is_refused_beside_what_is_not_known_yet(version, call, said):
    (error,) = validated(call, version).errors
    assert said in error.message


def with_a_part_unknown(value):
    """Each way to replace one part of a value."""
    for key in value if type(value) is dict else range(len(value)) if type(value) is list else ():
        for part in (LATER, *with_a_part_unknown(value[key])):
            (copy := value.copy())[key] = part
            yield copy


@pytest.mark.parametrize(
    ("version", "call"),
    [
        *((NEWEST, call) for call, _ in CASES if type(call) is dict),
        (NEWEST, replacing("str_replace_vstrict", "A AB", A="a", AB=["b"])),
        (NEWEST, {"str_split": [",", "a,b,c", 2]}),
        (NEWEST, {"map_replace": [{"a": 1, "b": 2}, {"keys": {"a": "x", "b": "y"}}]}),
        (
            NEWEST,
            {
                "repeat": {
                    "for_each": {"A": ["a", "b"], "B": ["c", "d"]},
                    "template": "A",
                    "permutations": False,
                }
            },
        ),
        (OLDEST, {"Fn::Select": ["a", {"a": 1}]}),
        (OLDEST, {"Fn::Select": [1, ["a", "b"]]}),
        (OLDEST, {"Fn::Replace": [{"A": "a"}, "A"]}),
        (OLDEST, {"Fn::MemberListToMap": ["k", "v", [".member.0.k=a"]]}),
    ],
)
def test_what_is_right_stays_right_whichever_part_is_not_known_yet(version, call):
    assert not validated(call, version).errors
    for changed in with_a_part_unknown(call):
        errors = [each.message for each in validated(changed, version).errors]
        assert all(each.startswith("Incorrect arguments") or "no part" in each for each in errors)


@pytest.mark.parametrize("name", sorted(LATEST.functions))
@settings(max_examples=15)
@given(arguments=data)
def test_unknown_parts_of_any_arguments_raise_nothing(name, arguments):
    for changed in with_a_part_unknown(arguments):
        checked = evaluated({name: changed}, resources=WORD)
        assert checked.reports or marks(checked.outputs["it"]).unknown


def test_a_function_that_is_newer_than_the_version_is_data_with_a_warning():
    checked = evaluated({"map_merge": [{}]}, "2015-10-15")
    assert checked.outputs["it"] == {"map_merge": [{}]}
    assert "2016-04-08" in checked.only().hint


def test_every_function_says_what_it_is_for():
    for version in VERSIONS:
        assert {*version.functions, *version.condition_functions} <= PURPOSES.keys()

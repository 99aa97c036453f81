"""How a plug-in's declarations become rules, and how checked values are read."""

import dataclasses
import enum
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Final, Literal, NewType, Optional, TypedDict, Union

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker.hot.properties import check_properties
from stoker.hot.values import UNKNOWN, conceal, marks, mask
from stoker.plugin import AllowedPattern, Length, Range, Schema, prop
from stoker.plugin.schema import NotKnownYet, SchemaError, build, rules


class Port(Schema):
    number: int = prop("Its number.")
    protocol: Literal["tcp", "udp"] = "tcp"


class Color(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Keys(TypedDict):
    a: int


def declare(annotation, value, field="it"):
    return type("Mine", (Schema,), {"__annotations__": {field: annotation}, field: value})


def checked(schema, **values):
    found, mistakes = check_properties(rules(schema), values, "Mine")
    assert not mistakes
    return build(schema, found)


def test_a_plain_value_is_a_default_and_a_bare_annotation_is_required():
    class Record(Schema):
        name: str
        ttl: int = 300
        note: str | None
        zone: str = None

    assert {name: rule.required for name, rule in rules(Record).items()} == {
        "name": True,
        "ttl": False,
        "note": False,
        "zone": False,
    }
    assert (Record.of(name="a").ttl, Record.of(name="a", ttl="60").ttl) == (300, 60)
    with pytest.raises(ValueError, match="Property name not assigned"):
        Record.of()


def test_constants_and_methods_are_not_properties():
    class Record(Schema):
        LIMIT = 3
        most: ClassVar[int] = 5
        least: Final = 1
        quoted: "ClassVar[Path]" = Path()
        _private: Path = Path()
        ttl: int = 300

        @property
        def minutes(self):
            return self.ttl // 60

    record = Record.of()
    assert list(rules(Record)) == ["ttl"]
    assert (record.LIMIT, record.most, record.least, record.minutes) == (3, 5, 1, 5)


def test_a_subclass_changes_a_default_and_keeps_the_rest():
    class Base(Schema):
        ttl: int = prop("Seconds.", default=300, replaces=True)
        kind: str = prop("Its kind.", default="a")

    class Short(Base):
        ttl = 5
        kind: Literal["a", "b"]

    rule = rules(Short)["ttl"]
    assert (rule.description, rule.replaces, rule.default) == ("Seconds.", True, 5)
    assert (Short.of().ttl, Short.of(ttl=7).ttl, Base.of().ttl) == (5, 7, 300)
    with pytest.raises(ValueError, match="not an allowed value"):
        Short.of(kind="c")


@pytest.mark.parametrize(
    ("annotation", "written", "read"),
    [
        (Literal["a", "b"], "b", "b"),
        (Literal[1, 2], "2", 2),
        (Literal["auto", 0], 0, 0),
        (Literal["a", None], None, None),
        (Literal["auto"] | int, "auto", "auto"),
        (Literal["auto"] | int, "8", 8),
        (Color, "red", Color.RED),
        (list[Color], ["blue"], [Color.BLUE]),
        (Color | int, "red", Color.RED),
        (int | str, 80, 80),
        (int | str, "80", "80"),
        (int | float, 1.5, 1.5),
        (float | bool, 2, 2),
        (int | bool, "true", True),
        (Union[int, str, None], None, None),  # noqa: UP007
        (Optional[int], "3", 3),  # noqa: UP045
        (str | list[str], 5, "5"),
        (str | list[str], [5], ["5"]),
        (list[int | str], [1, "a"], [1, "a"]),
        (Any | None, {"a": 1}, {"a": 1}),
        (object, [1], [1]),
        (Sequence[int], ["1"], [1]),
        (Mapping[str, Any], {"a": 1}, {"a": 1}),
        (NewType("Name", str), 1, "1"),
        (Annotated[int, Range(1, 5), "a note"], 5, 5),
        ("int | None", "4", 4),
    ],
)
def test_an_annotation_reads_what_it_promises(annotation, written, read):
    found = declare(annotation, prop("It.")).of(it=written).it
    assert (found, type(found)) == (read, type(read))


@pytest.mark.parametrize(
    ("annotation", "written", "words"),
    [
        (Literal["a", "b"], "c", "not an allowed value"),
        (Literal["auto"] | int, "many", "not an allowed value"),
        (Color, "green", "not an allowed value"),
        (int | str, [1], "not of type integer or string"),
        (int | list[int], 1.5, "not of type integer or list"),
        (list[int | str], [None], "not of type integer or string"),
        (str | Port, {"number": "x"}, "not an integer"),
        (dict[str, Port], {"web": {"numbr": 1}}, 'no property "numbr" in "it.web"'),
        (Annotated[int, Range(1, 5)], 6, "out of range"),
        (Annotated[int | str, Range(1, 5)], 6, "out of range"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(annotation, written, words):
    with pytest.raises(ValueError, match=words):
        declare(annotation, prop("It.")).of(it=written)


@pytest.mark.parametrize(
    ("annotation", "written", "reach"),
    [
        (Port, {"number": "80"}, lambda it: it),
        (str | Port, {"number": "80"}, lambda it: it),
        (list[Port], [{"number": "80"}], lambda it: it[0]),
        (list[list[Port]], [[{"number": "80"}]], lambda it: it[0][0]),
        (dict[str, Port], {"web": {"number": "80"}}, lambda it: it["web"]),
    ],
)
@pytest.mark.parametrize("secret", [False, True])
def test_a_nested_schema_is_typed_wherever_it_lies(annotation, written, reach, secret):
    props = declare(annotation, prop("It.", secret=secret)).of(it=written)
    assert (reach(props.it).number, reach(props.it).protocol) == (80, "tcp")
    assert ("80" in json.dumps(mask(props._values))) != secret


def test_a_constraint_on_a_union_judges_the_alternatives_that_it_can():
    schema = declare(int | str, prop("It.", constraints=[Range(1, 9), AllowedPattern("[a-z]+")]))
    assert (schema.of(it=3).it, schema.of(it="http").it, schema.of(it="3").it) == (3, "http", 3)
    with pytest.raises(ValueError, match="does not match"):
        schema.of(it="HTTP")


def test_a_default_is_kept_as_a_template_would_write_it():
    assert rules(declare(Color, Color.BLUE))["it"].default == "blue"
    assert declare(Color, Color.BLUE).of().it is Color.BLUE
    assert declare(list[int], (1, 2)).of().it == [1, 2]


def test_a_list_default_is_not_shared_between_resources():
    schema = declare(list[str], [])
    schema.of().it.append("changed")
    assert schema.of().it == []


@pytest.mark.parametrize(
    ("annotation", "value", "words"),
    [
        (Path, prop("It."), "cannot give Path"),
        (bytes, b"", "cannot give bytes"),
        (tuple[int, int], prop("It."), "cannot give tuple"),
        (list[set[str]], prop("It."), "cannot give set"),
        (Keys, prop("It."), "cannot give Keys"),
        (None, prop("It."), "cannot give NoneType"),
        (int | Path, prop("It."), "cannot give Path"),
        (Literal[b"a"], prop("It."), "class bytes"),
        (Literal[None], prop("It."), "nothing to choose"),
        (list[str | None], prop("It."), "cannot be None"),
        (Port | dict, prop("It."), "ambiguous"),
        ("Missing", prop("It."), "cannot be resolved"),
        ("not python", prop("It."), "cannot be resolved"),
        (Annotated[int, prop("It.")], 1, "must be its value"),
        (str, Path(), "class PosixPath"),
        (list, dataclasses.field(default_factory=list), "class Field"),
        (str, prop("It.", constraints=[Range(1, 2)]), "Range cannot constrain"),
        (int, prop("It.", constraints=[Length(1)]), "Length cannot constrain"),
        (list[str], prop("It.", constraints=[AllowedPattern("a")]), "AllowedPattern cannot"),
        (str, prop("It.", constraints=[AllowedPattern("(")]), ""),
        (str, prop("It.", constraints=["short"]), "not a constraint"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused_with_its_class_and_field(
    annotation, value, words
):
    schema = declare(annotation, value)
    with pytest.raises(SchemaError, match=rf"^Mine\.it: .*{re.escape(words)}"):
        rules(schema)


class Tree(Schema):
    children: "list[Tree]" = prop("Its children.")


def test_other_faults_of_a_class_are_refused_by_name():
    class Bare(Schema):
        ttl = prop("Seconds.")

    class Twice(Schema):
        kind: str = prop("One.", name="type")
        type: str = prop("Another.")

    for schema, words in [
        (Bare, "Bare.ttl: it has no annotation"),
        (Twice, 'Twice.type: another property is named "type"'),
        (Tree, "Tree.children: Tree contains itself"),
        (declare(list[Bare], prop("Nested.")), "Bare.ttl: it has no annotation"),
    ]:
        with pytest.raises(SchemaError, match=words):
            rules(schema)


@pytest.mark.parametrize("annotation", [int, Color, int | str, str | Port, list[Port], Port])
def test_a_value_that_is_not_known_passes_the_check_and_cannot_be_read(annotation):
    props = checked(declare(annotation, prop("It.")), it=UNKNOWN)
    assert props.has("it")
    for read in (lambda: props.it, props.as_dict):
        with pytest.raises(NotKnownYet):
            read()


def test_the_known_part_of_a_nested_schema_can_be_read():
    port = checked(declare(list[Port], prop("It.")), it=[{"number": UNKNOWN}]).it[0]
    assert port.protocol == "tcp"
    with pytest.raises(NotKnownYet):
        _ = port.number


def test_an_old_spelling_and_a_name_that_is_no_identifier_are_read_by_the_field():
    schema = declare(str, prop("It.", name="dns:name", formerly=["name"]))
    assert schema.of(**{"dns:name": "a"}) == schema.of(name="a")
    assert schema.of(name="a").it == "a"
    with pytest.raises(ValueError, match="both are set"):
        schema.of(**{"dns:name": "a", "name": "b"})


def test_a_secret_is_in_no_message_and_no_repr():
    schema = declare(Literal["a"] | list[int], prop("It.", secret=True))
    for value in ("hunter2", ["hunter2"], {"k": "hunter2"}):
        with pytest.raises(ValueError) as refusal:
            schema.of(it=value)
        assert "hunter2" not in str(refusal.value)
    assert "hunter2" not in repr(declare(str, "").of(it="hunter2"))


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-9, 99)
    | st.sampled_from(["", "red", "7", "true", 1.5]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["number", "protocol"]), inner)
    ),
    max_leaves=4,
)
SCHEMAS = [
    declare(annotation, prop("It."))
    for annotation in (
        *(str, int, float, bool, Any, Color, Port, list[int], list[Port], dict[str, Port]),
        *(int | str, Color | int, str | Port, bool | list[int | str], Literal["red", 7, True]),
    )
]


@given(VALUES)
def test_what_passes_the_check_can_be_read_and_passes_again_unchanged(value):
    for schema in SCHEMAS:
        values, mistakes = check_properties(rules(schema), {"it": value}, "Mine")
        if not mistakes and value is not None:
            assert build(schema, values).it is not None
            assert check_properties(rules(schema), values, "Mine") == (values, [])


@given(VALUES.filter(lambda value: value is not None))
def test_a_secret_is_checked_like_any_value_and_stays_secret(value):
    for schema in SCHEMAS:
        plain, mistakes = check_properties(rules(schema), {"it": value}, "Mine")
        hidden, its_mistakes = check_properties(rules(schema), {"it": conceal(value)}, "Mine")
        assert bool(mistakes) == bool(its_mistakes)
        if not mistakes:
            assert marks(hidden).secret
            assert build(schema, hidden) == build(schema, plain)


@pytest.mark.parametrize("name", ["entries", "has", "of", "as_dict"])
def test_a_property_may_have_the_name_of_a_method(name):
    record = type("Record", (Schema,), {"__annotations__": {name: str}, name: prop("It.")})
    props = record.of(**{name: "given"})
    assert getattr(props, name) == "given"
    assert props == record.of(**{name: "given"}) != record.of(**{name: "other"})


def test_constants_that_were_annotated_for_the_first_release_can_still_be_read():
    class Record(Schema):
        PATTERN: re.Pattern = re.compile("a")
        LIMIT: int = 3

    assert (Record.PATTERN.pattern, Record.of().PATTERN.pattern) == ("a", "a")
    assert (Record.LIMIT, Record.of().LIMIT) == (3, 3)

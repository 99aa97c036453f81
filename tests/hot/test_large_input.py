import random
import string

import pytest

from stoker.hot import limits, suggestions, yaml_reader
from stoker.hot.yaml_reader import Unreadable, read_yaml


def test_a_typing_mistake_is_recognised_among_many_names():
    rng = random.Random(1)
    words = ("".join(rng.choices(string.ascii_lowercase, k=8)) for _ in range(5000))
    names = [f"Server_{word}" for word in words]
    for name in rng.sample(names, 50):
        at = rng.randrange(len(name) - 1)
        swapped = name[:at] + name[at + 1] + name[at] + name[at + 2 :]
        for mistake in (swapped, name[:at] + name[at + 1 :], name.upper()):
            assert suggestions.closest(mistake, names) == name
    assert suggestions.closest("database", names) is None
    assert suggestions.closest("nmae", [*names, "name"]) == "name"


@pytest.fixture
def few_items(monkeypatch):
    monkeypatch.setattr(limits, "VALUE_ITEMS", 100)
    monkeypatch.setattr(yaml_reader, "_COUNT_AFTER_ITEMS", 10)


@pytest.mark.usefixtures("few_items")
@pytest.mark.parametrize("item", ["[]", "{}", "word", "é"])
def test_counting_first_refuses_only_what_is_over_the_limit(item):
    assert len(read_yaml(f"- {item}\r\n" * 99 + "---\n" * 300).data) == 99
    with pytest.raises(Unreadable, match="items"):
        read_yaml(f"- {item}\n" * 100)


@pytest.mark.usefixtures("few_items")
def test_too_many_items_are_refused_before_they_are_built():
    with pytest.raises(Unreadable, match="items"):
        read_yaml("- []\n" * 50 + "- !unknown tag\n" + "- []\n" * 100)


@pytest.mark.usefixtures("few_items")
def test_a_syntax_error_that_counting_finds_has_its_line():
    with pytest.raises(Unreadable, match="not valid YAML") as refusal:
        read_yaml("- word\n" * 80 + "\t- word\n")
    assert refusal.value.span.line == 81


@pytest.mark.usefixtures("few_items")
def test_a_file_that_is_slow_to_count_is_still_read(monkeypatch):
    monkeypatch.setattr(yaml_reader, "_COUNT_SECONDS", -1)
    assert len(read_yaml("- word\n" * 80).data) == 80

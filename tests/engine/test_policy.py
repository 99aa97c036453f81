"""What may be done, as a table. It needs no server and no store."""

import itertools

import pytest

from stoker.engine.apply.policy import Case, Change, Verdict, decide
from stoker.instance import Hold, HoldKind, Trigger, TriggerKind

ALLOW, DEFER = Verdict.ALLOW, Verdict.DEFER
FACTS = [name for name, default in Case._field_defaults.items() if default is False]
TABLE = [
    ("NONE", "gone dead repair quiet", ALLOW),
    ("CREATE", "", ALLOW),
    ("UPDATE", "", ALLOW),
    ("UPDATE", "repair", ALLOW),
    ("UPDATE", "repair quiet", DEFER),
    ("UPDATE", "quiet", ALLOW),
    ("UPDATE", "gone dead", HoldKind.GONE),
    ("INTERRUPT", "gone dead may_replace", HoldKind.GONE),
    ("INTERRUPT", "", HoldKind.INTERRUPT),
    ("INTERRUPT", "repair", HoldKind.INTERRUPT),
    ("INTERRUPT", "may_replace", ALLOW),
    ("INTERRUPT", "expendable", ALLOW),
    ("REPLACE", "", HoldKind.REPLACE),
    ("REPLACE", "dead", HoldKind.REPLACE),
    ("REPLACE", "repair", HoldKind.REPLACE),
    ("REPLACE", "repair quiet", HoldKind.REPLACE),
    ("REPLACE", "dismissed", HoldKind.REPLACE),
    ("REPLACE", "may_replace", ALLOW),
    ("REPLACE", "expendable", ALLOW),
    ("REPLACE", "never_lived holds_data", ALLOW),
    ("REPLACE", "gone dead repair", ALLOW),
    ("REPLACE", "gone dead repair quiet", DEFER),
    ("REPLACE", "gone dead repair holds_data", HoldKind.HOLDS_DATA),
    ("REPLACE", "dead repair holds_data expendable", HoldKind.HOLDS_DATA),
    ("REPLACE", "dead repair holds_data may_replace", ALLOW),
    ("REPLACE", "dead repair error has_disk", HoldKind.HAS_DISK),
    ("REPLACE", "dead repair error has_disk member", ALLOW),
    ("REPLACE", "dead repair error has_disk may_replace", ALLOW),
    ("REPLACE", "dead repair error", ALLOW),
    ("REPLACE", "gone dead repair has_disk", ALLOW),
    ("DELETE", "", HoldKind.DELETE),
    ("DELETE", "dead repair", HoldKind.DELETE),
    ("DELETE", "dismissed", ALLOW),
    ("DELETE", "expendable", ALLOW),
    ("DELETE", "may_replace", ALLOW),
    ("DELETE", "protected dismissed may_replace", HoldKind.PROTECTED),
    ("REPLACE", "protected repair may_replace", HoldKind.PROTECTED),
    ("FORBIDDEN", "may_replace expendable", HoldKind.REFUSED),
]


def every_case(**given):
    for change, *values in itertools.product(Change, *[(False, True)] * len(FACTS)):
        yield Case(change, **dict(zip(FACTS, values, strict=True)), **given)


@pytest.mark.parametrize(("change", "facts", "expected"), TABLE)
def test_what_background_work_may_do(change, facts, expected):
    verdict = decide(Case(Change[change], **dict.fromkeys(facts.split(), True)))
    assert (verdict.kind if isinstance(verdict, Hold) else verdict) is expected


def test_the_table_has_every_kind_of_hold():
    assert {row[2] for row in TABLE} == {*HoldKind, *Verdict}


def test_an_operation_may_do_whatever_its_template_asks():
    assert {decide(case) for case in every_case(background=False)} == {ALLOW}


def test_background_work_harms_nothing_living_without_leave():
    harms = Change.INTERRUPT, Change.REPLACE, Change.DELETE
    for case in every_case():
        leave = case.may_replace or case.expendable or case.dismissed
        if case.change in harms and not (leave or case.dead or case.never_lived):
            assert isinstance(decide(case), Hold), case


def test_a_hold_is_put_into_words_with_its_trigger():
    hold = decide(Case(Change.REPLACE, detail="{image}"))
    trigger = Trigger(TriggerKind.ATTRIBUTES_CHANGED, "lookup", "value")
    said = "a change of {image} would replace it, because value of lookup changed"
    assert str(hold._replace(trigger=trigger)) == said

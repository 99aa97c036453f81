"""What may be done, as a table. It needs no server and no store."""

import random

import pytest

from stoker.engine.apply.policy import Case, Change, Verdict, decide, is_limited
from stoker.instance import Hold, HoldKind, Trigger, TriggerKind, Wait

ALLOW = Verdict.ALLOW
FACTS = [name for name, default in Case._field_defaults.items() if default is False]
TABLE = [
    ("NONE", "gone repair quiet", ALLOW),
    ("CREATE", "", ALLOW),
    ("UPDATE", "", ALLOW),
    ("UPDATE", "repair", ALLOW),
    ("UPDATE", "repair quiet", Wait.CONTESTED),
    ("UPDATE", "quiet", ALLOW),
    ("UPDATE", "gone", HoldKind.GONE),
    ("INTERRUPT", "gone may_replace", HoldKind.GONE),
    ("INTERRUPT", "", HoldKind.INTERRUPT),
    ("INTERRUPT", "repair", HoldKind.INTERRUPT),
    ("INTERRUPT", "may_replace", ALLOW),
    ("INTERRUPT", "expendable", ALLOW),
    ("REPLACE", "", HoldKind.REPLACE),
    ("REPLACE", "broken", HoldKind.REPLACE),
    ("REPLACE", "repair", HoldKind.REPLACE),
    ("REPLACE", "repair quiet", HoldKind.REPLACE),
    ("REPLACE", "dismissed", HoldKind.REPLACE),
    ("REPLACE", "may_replace", ALLOW),
    ("REPLACE", "expendable", ALLOW),
    ("REPLACE", "never_lived holds_data", ALLOW),
    ("REPLACE", "gone repair", ALLOW),
    ("REPLACE", "gone repair quiet", Wait.CONTESTED),
    ("REPLACE", "gone repair holds_data", HoldKind.HOLDS_DATA),
    ("REPLACE", "broken repair holds_data expendable", HoldKind.HOLDS_DATA),
    ("REPLACE", "broken repair holds_data may_replace", ALLOW),
    ("REPLACE", "broken repair has_disk", HoldKind.HAS_DISK),
    ("REPLACE", "broken repair has_disk member", ALLOW),
    ("REPLACE", "broken repair has_disk may_replace", ALLOW),
    ("REPLACE", "broken repair", ALLOW),
    ("REPLACE", "gone repair has_disk", ALLOW),
    ("REPLACE", "broken repair carries_traffic", HoldKind.CARRIES_TRAFFIC),
    ("REPLACE", "broken repair carries_traffic member", ALLOW),
    ("REPLACE", "broken repair deletes_data member", HoldKind.TAKES_VOLUME),
    ("REPLACE", "broken repair deletes_data may_replace", ALLOW),
    ("REPLACE", "broken repair in_grace may_replace", Wait.GRACE),
    ("REPLACE", "broken repair serving may_replace", Wait.SERVING),
    ("REPLACE", "broken repair uncertain may_replace", Wait.UNCERTAIN),
    ("REPLACE", "broken repair too_many may_replace", HoldKind.TOO_MANY),
    ("REPLACE", "broken repair held_follower may_replace", HoldKind.FOLLOWER),
    ("REPLACE", "broken repair anothers_turn", Wait.TURN),
    ("REPLACE", "broken repair over_rate", Wait.RATE),
    ("REPLACE", "marked repair has_disk in_grace too_many uncertain", ALLOW),
    ("REPLACE", "marked repair holds_data", HoldKind.HOLDS_DATA),
    ("REPLACE", "marked repair anothers_turn", Wait.TURN),
    ("REPLACE", "gone repair in_grace too_many held_follower anothers_turn over_rate", ALLOW),
    ("REPLACE", "gone repair maintenance", Wait.MAINTENANCE),
    ("REPLACE", "gone repair uncertain", Wait.UNCERTAIN),
    ("MEND", "broken repair holds_data has_disk deletes_data held_follower", ALLOW),
    ("MEND", "broken repair in_grace", Wait.GRACE),
    ("MEND", "broken repair too_many", HoldKind.TOO_MANY),
    ("MEND", "broken repair anothers_turn", Wait.TURN),
    ("INTERRUPT", "repair may_replace over_rate", Wait.RATE),
    ("UPDATE", "repair too_many anothers_turn over_rate", ALLOW),
    ("UPDATE", "repair maintenance", Wait.MAINTENANCE),
    ("UPDATE", "maintenance uncertain", ALLOW),
    ("DELETE", "", HoldKind.DELETE),
    ("DELETE", "broken repair", HoldKind.DELETE),
    ("DELETE", "dismissed", ALLOW),
    ("DELETE", "expendable", ALLOW),
    ("DELETE", "may_replace", ALLOW),
    ("DELETE", "protected dismissed may_replace", HoldKind.PROTECTED),
    ("REPLACE", "protected repair may_replace", HoldKind.PROTECTED),
    ("FORBIDDEN", "may_replace expendable", HoldKind.REFUSED),
]


def random_cases(**given):
    dice = random.Random(0)
    for _ in range(20_000):
        facts = {name: dice.random() < 0.3 for name in FACTS}
        yield Case(dice.choice(list(Change)), **facts, **given)


@pytest.mark.parametrize(("change", "facts", "expected"), TABLE)
def test_what_background_work_may_do(change, facts, expected):
    verdict = decide(Case(Change[change], **dict.fromkeys(facts.split(), True)))
    assert (verdict.kind if isinstance(verdict, Hold) else verdict) is expected


def test_the_table_has_every_kind_of_hold():
    assert {row[2] for row in TABLE} == {*HoldKind, *Verdict, *Wait}


def test_an_operation_may_do_whatever_its_template_asks():
    assert {decide(case) for case in random_cases(background=False)} == {ALLOW}


def test_background_work_harms_nothing_living_without_leave():
    harms = Change.INTERRUPT, Change.REPLACE, Change.DELETE
    for case in random_cases():
        leave = case.may_replace or case.expendable or case.dismissed
        dead = case.gone or case.broken or case.marked
        if case.change in harms and not (leave or dead or case.never_lived):
            assert isinstance(decide(case), Hold), case


def test_no_repair_interrupts_on_a_guess_or_beyond_a_limit():
    for case in random_cases():
        guess = not case.marked and (case.uncertain or (case.broken and case.in_grace))
        if is_limited(case) and (guess or case.maintenance or case.anothers_turn or case.over_rate):
            assert decide(case) is not ALLOW, case


def test_a_hold_is_put_into_words_with_its_trigger():
    hold = decide(Case(Change.REPLACE, detail="{image}"))
    trigger = Trigger(TriggerKind.ATTRIBUTES_CHANGED, "lookup", "value")
    said = "a change of {image} would replace it, because value of lookup changed"
    assert str(hold._replace(trigger=trigger)) == said

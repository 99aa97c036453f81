"""The versions of an instance's encrypted value."""

import importlib
import json

import pytest

from stoker.engine.state.stack import writer_of
from stoker.hot.convergence import Convergence
from stoker.instance import (
    PARTS,
    Applied,
    Blocked,
    Drift,
    Execution,
    Grouping,
    Hold,
    HoldKind,
    HookState,
    Observation,
    Question,
    Spec,
    Trigger,
    TriggerKind,
)
from stoker.status import Method
from stoker.store.errors import StoreError
from stoker.store.instance_format import VERSION, decode, encode

VETOED = "the hook pre-update was vetoed: no"
FIRST = json.loads("""{
"implementation": "Thing", "physical_id": "p", "reference": "p", "operation_id": "o",
"attributes": {"a": [1]}, "metadata": {"m": 2}, "data": {"d": 1},
"description": "d", "deletion_policy": "Retain", "external": true, "by_operator": true,
"costly": ["c"], "requires": ["r"], "once_required": ["q"], "hooks": ["pre-create"],
"webhooks": [{"events": ["e"]}], "link": ["s", "t"], "ends": ["e"], "look_every": 5,
"convergence": {"drift": "repair", "ignore": ["x"]}, "given": ["v"],
"properties": {"v": [1]}, "template_metadata": {"m": 1},
"method": "update", "due": 2, "started_at": 1, "acted_by": "o", "retries": 3, "progress": {"p": 1},
"previous": {}, "intact": true, "released": true, "may_exist": true, "sent_again": true,
"former_ids": ["f"], "hook": "pre-update", "hook_set_by": "o", "cleared": {"pre-create": "n"},
"owed": "post-update",
"asked": {"pre-update": {"u": {"id": "i", "answer": null, "by": "o", "deadline": 9}}},
"drift": {"stopped": "off", "properties": {"v": [2]}}, "foreign": {"x": 1}, "look_error": "l",
"unhealthy": true, "repairs": 1, "repaired_at": 2, "contested": true, "quiet_until": 3,
"held": "a change of v, w would replace it, because x drifted (a, because b)",
"stuck": "s", "failures": 4, "retry_at": 5,
"founded": true, "applied_by": "o", "spares": 1, "cooldown_until": 6, "dismissed": ["m"],
"left": true, "degraded": "its boot failed"}""")
SETTINGS = Convergence(drift="repair", ignore=("x",))
HOLD = Hold(HoldKind.REPLACE, "v, w", Trigger(TriggerKind.RECORDED, "", "x drifted (a, because b)"))
NOW = {
    **{k: FIRST[k] for k in ("implementation", "physical_id", "reference", "operation_id")},
    **{k: FIRST[k] for k in ("attributes", "metadata", "data")},
    "spec": Spec(
        *("d", "Retain", True, True, ("c",), ("r",), ("q",), ("pre-create",)),
        *(({"events": ["e"]},), ("s", "t"), ("e",), SETTINGS, 5, ("v",)),
    ),
    "applied": Applied({"v": [1]}, {"m": 1}),
    "execution": Execution(
        *(Method.UPDATE, 2, 1, "o", 3, {"p": 1}, {}),
        **dict.fromkeys(("intact", "released", "may_exist", "sent_again"), True),
        former_ids=("f",),
    ),
    "hooks": HookState(
        *("pre-update", "o", {"pre-create": "n"}, "post-update"),
        *((Question("i", "pre-update", "u", "o", 9),), ("pre-update", VETOED)),
    ),
    "observed": Observation(
        Drift(False, None, "off", {"v": [2]}), {"x": 1}, "l", True, 1, 2, True, 3, "its boot failed"
    ),
    "blocked": Blocked(HOLD, "s", 4, 5),
    "group": Grouping(True, "o", 1, 6, ("m",), True),
}


def stored(value):
    return json.loads(json.dumps(value))


def test_every_field_of_the_first_version_is_upgraded():
    assert len(FIRST) == 59
    assert decode(stored(FIRST), VETOED) == NOW
    assert decode({}, "") == {}


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("it is gone, and cannot be updated", HoldKind.GONE),
        ("it holds data, and would be made afresh", HoldKind.HOLDS_DATA),
        ("a change of its type would replace it", HoldKind.REPLACE),
        ("a change of size would interrupt it", HoldKind.INTERRUPT),
        ("it would be deleted", HoldKind.DELETE),
        ("replace is restricted for resource", HoldKind.REFUSED),
    ],
)
def test_a_hold_of_the_first_version_keeps_its_words(words, kind):
    hold = decode({"held": f"{words}, because of {{this}}"}, "")["blocked"].hold
    assert (hold.kind, str(hold)) == (kind, f"{words}, because of {{this}}")


def test_what_is_written_is_read_back():
    assert decode(stored(encode(NOW)), "") == NOW
    plain = {"blocked": Blocked(Hold(HoldKind.DELETE))}
    assert decode(stored(encode(plain)), "") == plain


def test_the_defaults_of_this_version_have_not_changed():
    """They are not stored. To change one, raise VERSION and write the old one in the upgrade."""
    kinds = *PARTS, Question, Drift, Hold, Trigger
    defaults = {name: v for kind in kinds for name, v in kind._field_defaults.items() if v}
    assert VERSION == 2
    assert defaults == {
        "deletion_policy": "Delete",
        "convergence": Convergence("report", True, False, (), 30),
        "trigger": (TriggerKind.CATCH_UP, "", ""),
        "kind": TriggerKind.CATCH_UP,
    }


def test_a_value_of_a_later_version_is_refused():
    with pytest.raises(StoreError, match="newer release"):
        decode({"version": VERSION + 1}, "")


def test_a_part_has_one_writer():
    importlib.import_module("stoker.engine.apply.hooks")
    with pytest.raises(RuntimeError, match="HookState has a writer already"):
        writer_of(HookState)

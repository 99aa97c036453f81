"""A fault in Stoker itself, which makes each pass of a stack raise."""

import pytest

from stoker.engine.reconcile.passes import LiveStack
from stoker.engine.workers import worker

ONE = "resources: {it: {type: Thing}}"


@pytest.mark.parametrize("status", ["CREATE_COMPLETE", "UPDATE_FAILED"])
def test_the_stack_is_failing_until_a_pass_succeeds(engine, monkeypatch, caplog, status):
    engine.up(ONE)
    engine.until(engine.is_idle)
    with monkeypatch.context() as patch:
        patch.setattr(worker, "_CRASH_PAUSES", ())
        patch.setattr(LiveStack, "run", lambda *_: 1 / 0)
        engine.begin(ONE) if status == "UPDATE_FAILED" else engine.skip(0)
        engine.becomes("failing")
    assert engine.status == status
    assert "Stoker met an error (ZeroDivisionError)" in engine.events()[-1][2]
    caplog.clear()
    engine.up(ONE) if status == "UPDATE_FAILED" else engine.skip(61)
    engine.becomes()

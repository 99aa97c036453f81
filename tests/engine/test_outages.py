"""The database goes away for one transaction, wherever that falls."""

import contextlib
import itertools
import threading

import pytest

from stoker.engine.workers import worker
from stoker.store.errors import Outage

STACK = """
resources:
  thing: {type: Thing}
  config: {type: OS::Heat::SoftwareConfig, properties: {config: {get_resource: thing}}}
  parts:
    type: OS::Heat::MultipartMime
    properties: {parts: [{config: {get_resource: config}}, {config: text}]}
  last: {type: Thing, properties: {value: {get_resource: parts}}}
"""


@pytest.mark.parametrize("at_commit", [False, True])
def test_an_operation_ends_well_whichever_transaction_is_lost(
    engine, world, monkeypatch, at_commit
):
    monkeypatch.setattr(worker, "_OUTAGE_PAUSE", 0.01)
    left = [0]

    def failing(real):
        @contextlib.contextmanager
        def transaction(*arguments, **options):
            in_pass = "run_pass" in threading.current_thread().name
            left[0] -= in_pass
            fails = in_pass and left[0] == 0
            with real(*arguments, **options) as tx:
                if fails and not at_commit:
                    raise Outage("it is away", "")
                yield tx
            if fails:  # it was stored, and the answer was lost
                raise Outage("it is away", "")

        return transaction

    for name in ("reading", "writing"):
        monkeypatch.setattr(engine.database, name, failing(getattr(engine.database, name)))
    for number in itertools.count(1):
        left[0] = number
        engine.up(STACK)
        assert world.labels() == ["last", "thing"]
        engine.down()
        assert world.things == {}
        if left[0] > 0:
            break
    assert number > 10

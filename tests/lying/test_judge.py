"""Each rule of the random histories can fail: a Stoker that is damaged in one way breaks it."""

import dataclasses

import pytest

from stoker.engine.actions.twins import Twins
from stoker.engine.apply import holds, repair_limits
from stoker.engine.apply.policy import Verdict
from stoker.engine.state import drift
from stoker.plugin import Gone, NotReady
from stoker.providers.openstack.types.server import Server

ERROR = {"status": "ERROR"}


def test_no_write_on_a_guess(history, monkeypatch):
    history.begin()
    monkeypatch.setattr(Server, "observe", lambda *_: Gone())
    history.wait(40)
    assert "no write on a guess" in history.judge.broken_rules


@pytest.mark.parametrize(
    ("rule", "member_volumes"), [("nothing living is destroyed", False), ("no data is lost", True)]
)
def test_a_server_that_is_replaced_with_no_mending(history, monkeypatch, rule, member_volumes):
    history.begin(member_volumes=member_volumes)
    monkeypatch.delattr(Server, "repair")
    monkeypatch.setattr(holds, "decide", lambda case: Verdict.ALLOW)
    history.tell("wrong statuses", "compute", 100, status=ERROR, about=history.servers())
    history.wait(100)
    assert rule in history.judge.broken_rules


def test_a_server_that_is_rebooted_with_no_grace(history, monkeypatch):
    history.begin()
    monkeypatch.setattr(drift, "has_lasted", lambda instance: True)
    history.tell("wrong statuses", "compute", 40, status=ERROR, about=history.servers())
    history.wait(40)
    assert "rebooted" in history.judge.broken_rules["nothing living is destroyed"]


@pytest.mark.parametrize(
    ("rule", "limit", "most"),
    [("max_unhealthy", "too_many", 1), ("one at a time", "is_anothers_turn", 3)],
)
def test_a_group_that_is_mended_beyond_a_limit(history, monkeypatch, rule, limit, most):
    history.begin(size=3, max_unhealthy=most)
    monkeypatch.setattr(repair_limits, limit, lambda *_: "")
    for server in history.cloud.all("servers"):
        server |= ERROR
    history.wait(100)
    assert rule in history.judge.broken_rules


def test_health_that_ignores_an_outage(history, monkeypatch):
    history.begin()
    monkeypatch.setattr(drift, "set_error", lambda *_: None)
    history.tell("away", "compute", 200)
    history.wait(200)
    assert "away" in history.judge.broken_rules["health tells the truth"]


def test_health_that_ignores_a_stopped_server(history, monkeypatch):
    history.begin()
    monkeypatch.setattr(drift, "record", lambda *_: False)
    monkeypatch.setattr(drift, "is_as_stored", lambda *_: True)
    history.cloud.all("servers")[0]["status"] = "SHUTOFF"
    history.wait(150)
    assert "SHUTOFF" in history.judge.broken_rules["health tells the truth"]


@pytest.mark.parametrize("who", ["by itself", "after a user's repair"])
def test_a_server_that_is_never_started(history, monkeypatch, who):
    history.begin()
    monkeypatch.setattr("tests.lying.history._HEALED", 100)
    monkeypatch.setattr(Server, "resume", lambda *_: NotReady(30))
    history.cloud.all("servers")[0]["status"] = "SHUTOFF"
    if who != "by itself":  # a stack whose update has failed need not converge without help
        history.tell("away", "block_storage", 700)
        history.up(dataclasses.replace(history.stack, volume=True))
    history.wait(40)
    history.recover()
    assert list(history.judge.broken_rules) == [f"all converges {who}"]


@pytest.mark.parametrize("rule", ["nothing is doubled", "nothing is leaked"])
def test_a_twin_that_is_never_looked_for(history, monkeypatch, rule):
    monkeypatch.setattr(Twins, "expect", lambda *_: None)
    history.hold_first("POST /volumes", 60)
    history.begin(volume=True)
    history.recover() if "doubled" in rule else history.delete(calmly=True)
    assert list(history.judge.broken_rules) == [rule]

import time
from unittest import mock

from stoker.engine.actions import trusts
from stoker.engine.runtime import clock
from stoker.plugin import Failure
from stoker.plugin.remote import RemoteCloud


def test_a_refused_revocation_is_tried_again_for_an_hour(engine, monkeypatch, caplog):
    cloud = mock.Mock(RemoteCloud, **{"revoke.side_effect": Failure("not allowed")})
    monkeypatch.setattr(engine.runtime, "cloud", lambda name: cloud)

    def is_tried_again():
        before = cloud.revoke.call_count
        trusts.Revoker(engine.runtime)._revoke_all()
        return cloud.revoke.call_count > before

    with engine.database.writing(None) as tx:
        trusts.spend(tx, "production", {"trust_id": "t"})
    engine.until(is_tried_again)
    assert is_tried_again() and "stays" not in caplog.text
    clock.set_offset(clock.now() - time.time() + 3601)
    engine.until(lambda: not is_tried_again())
    assert "stays: not allowed" in caplog.text

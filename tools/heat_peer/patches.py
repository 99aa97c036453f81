"""What lets Heat run in one process, with no broker and on SQLite."""

from __future__ import annotations

import json
import threading
from typing import Any


def wake_rpc_on_delivery() -> None:
    """Make the in-memory transport behave like a broker with no latency.

    As shipped it sleeps 50 ms between looks at its queue, which would be charged
    to Heat on every hop.  Messages, replies and exceptions also go through JSON, as
    they do on a wire; that changes the wording of some of Heat's errors.
    """
    from oslo_messaging._drivers import base, common, impl_fake
    from oslo_serialization import jsonutils

    arrived = threading.Condition()
    deliver = impl_fake.FakeExchange.deliver_message

    def deliver_and_wake(self: Any, topic: str, ctxt: Any, msg: Any, **kw: Any) -> None:
        deliver(self, topic, *json.loads(jsonutils.dumps([ctxt, msg])), **kw)
        with arrived:
            arrived.notify_all()

    def poll(self: Any, timeout: float | None = None) -> Any:
        with arrived:
            while not self._stopped.is_set():
                for target in self._targets:
                    exchange = self._exchange_manager.get_exchange(target.exchange)
                    found = exchange.poll(target, self._pool)
                    if found[1] is not None:
                        return impl_fake.FakeIncomingMessage(*found)
                if not arrived.wait(timeout or 1) and timeout:
                    break
        return None

    def answer(self: Any, reply: Any = None, failure: Any = None) -> None:
        if failure:
            wire = common.serialize_remote_exception(failure)
            known = ["heat.common.exception"]
            failure = common.deserialize_remote_exception(wire, known)
        if self._reply_q:
            self._reply_q.put((json.loads(jsonutils.dumps(reply)), failure))

    impl_fake.FakeIncomingMessage.reply = answer
    impl_fake.FakeExchange.deliver_message = deliver_and_wake
    impl_fake.FakeListener.poll = base.batch_poll_helper(poll)
    impl_fake.FakeDriver._check_serialize = staticmethod(lambda message: None)


def serialise_sqlite() -> None:
    """Queue transactions on a lock: SQLite refuses a reader that turns writer."""
    from heat.db import api
    from sqlalchemy import event

    engine = api.get_engine()
    lock = threading.RLock()

    @event.listens_for(engine, "checkout")
    def take(*_: Any) -> None:
        lock.acquire()

    @event.listens_for(engine, "checkin")
    def give(*_: Any) -> None:
        lock.release()


def roles_filter(_: Any) -> Any:
    """Paste filter: noauth grants only "admin", which Heat 27's policy refuses."""
    roles = {"HTTP_X_ROLES": "admin,member,reader"}
    return lambda app: lambda env, start: app(env | roles, start)

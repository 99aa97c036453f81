"""Make oslo.messaging's in-memory transport behave like a broker with no latency."""

import json
import threading
from typing import Any

from oslo_messaging._drivers import base, common, impl_fake
from oslo_serialization import jsonutils


def over_the_wire(value: Any) -> Any:
    return json.loads(jsonutils.dumps(value))


def imitate_broker(remote_exceptions: list[str]) -> None:
    """Wake listeners on delivery, where the transport would poll every 50 ms.

    Messages, replies and exceptions also pass through JSON, so that the two sides
    share no objects and errors read as they do in a deployment. Exceptions keep
    their class if it comes from one of the modules in `remote_exceptions`.
    """
    arrival = threading.Condition()
    enqueue = impl_fake.FakeExchange.deliver_message

    def deliver(self: Any, topic: str, context: Any, message: Any, **options: Any) -> None:
        enqueue(self, topic, over_the_wire(context), over_the_wire(message), **options)
        with arrival:
            arrival.notify_all()

    def poll(self: Any, timeout: float | None = None) -> Any:
        with arrival:
            while not self._stopped.is_set():
                for target in self._targets:
                    exchange = self._exchange_manager.get_exchange(target.exchange)
                    context, message, replies, requeue = exchange.poll(target, self._pool)
                    if message is not None:
                        return impl_fake.FakeIncomingMessage(context, message, replies, requeue)
                woken = arrival.wait(1 if timeout is None else timeout)
                if not woken and timeout is not None:
                    break
        return None

    def answer(self: Any, reply: Any = None, failure: Any = None) -> None:
        if failure:
            serialized = common.serialize_remote_exception(failure)
            failure = common.deserialize_remote_exception(serialized, remote_exceptions)
        if self._reply_q:
            self._reply_q.put((over_the_wire(reply), failure))

    impl_fake.FakeExchange.deliver_message = deliver
    impl_fake.FakeListener.poll = base.batch_poll_helper(poll)
    impl_fake.FakeIncomingMessage.reply = answer

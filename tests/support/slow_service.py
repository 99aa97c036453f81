"""A service for custom resources, which works on each request until a test has it finish."""

import json
import threading
import uuid
from urllib.parse import urlsplit

from stoker.providers.webhook import outbox
from tests.support.web import Web


class SlowService(Web):
    """A thing's id is its property Name. It cannot make one whose Value is "bad"."""

    def __init__(self, engine):
        super().__init__(self._accept)
        self.engine, self._lock = engine, threading.Lock()
        self.status = 202
        self.holds = {}
        """Each thing's Value, by its id."""
        self.open = {}
        """The requests that it is working on, by their ids."""
        self.taken, self.overlaps, self.repeats = {}, [], 0

    def _accept(self, http):
        request = json.loads(http.body)
        with self._lock:
            self.repeats += request["RequestId"] in self.taken
            if self.status == 202 and request["RequestId"] not in self.taken:
                rivals = [each for each in self.open.values() if _things(each) & _things(request)]
                self.overlaps += [(_told(each), _told(request)) for each in rivals]
                self.taken[request["RequestId"]] = self.open[request["RequestId"]] = request
        return self.status, ""

    def story(self):
        return [_told(each) for each in list(self.taken.values())]

    def asked(self):
        """Wait for a request, and return the oldest that is open."""
        return self.engine.until(lambda: list(self.open.values()))[0]

    def finish(self, request=None, **more):
        request = request or self.asked()
        name, value = (request["ResourceProperties"][key] for key in ("Name", "Value"))
        said = {"Status": "SUCCESS", "PhysicalResourceId": name, "Data": {"Value": value}}
        with self._lock:
            del self.open[request["RequestId"]]
            if request["RequestType"] == "Delete":
                self.holds.pop(request["PhysicalResourceId"], None)
            elif value == "bad":
                said |= {"Status": "FAILED", "Reason": "a bad value"}
            else:
                self.holds[name] = value
        instance_id, box = urlsplit(request["ResponseURL"]).path.split("/")[-2:]
        self.engine.requests.answer(self.engine.state.instances[instance_id], box, said | more)

    def finish_all(self, done=None):
        """Answer whatever comes, until the operation has ended and nothing is in progress."""

        def rests():
            statuses = [each.status for each in self.engine.state.instances.values()]
            return "IN_PROGRESS" not in (*statuses, self.engine.stack.status)

        def step():
            for request in list(self.open.values()):
                self.finish(request)
            return (done or rests)() and self.engine.is_idle() and not self.open

        self.engine.until(step)

    def restart_stoker(self, seconds=10):
        """As a new process, which does not know what the last one has sent."""
        self.engine.stop()
        outbox.PROCESS = uuid.uuid4().hex
        outbox._sendings.clear()
        self.engine.start()
        self.engine.skip(seconds)


def _things(request):
    return {request["ResourceProperties"]["Name"], request.get("PhysicalResourceId")} - {None}


def _told(request):
    given = request["ResourceProperties"]
    thing = request["PhysicalResourceId"] if request["RequestType"] == "Delete" else given["Name"]
    return f"{request['RequestType']} {thing} {given['Value']}"

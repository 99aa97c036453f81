"""The outside service of `plugins/counted.py`, and a receiver of hooks. It counts what exists."""

import collections
import itertools
import json
import random
import threading
import time

from tests.support.web import Web


class Counter(Web):
    def __init__(self, slowest=0.0):
        super().__init__(self._answer)
        self._server.handle_error = lambda *_: None  # its callers are killed in mid-request
        self.port, self.things, self.hooks = self._server.server_port, {}, []
        self.calls, self.made_twice = collections.Counter(), 0
        self._lock, self._ids, self._slowest = threading.Lock(), itertools.count(), slowest

    def of(self, stack):
        """What a stack has, as (label, value, make)."""
        with self._lock:
            mine = [t for t in self.things.values() if t["label"].startswith(f"{stack}/")]
        return sorted((t["label"].partition("/")[2], t["value"], t["make"]) for t in mine)

    def _answer(self, request):
        verb, body = request.path[1:], json.loads(request.body)
        with self._lock:
            self.calls[verb] += 1
            answer = self._do(verb, body)
        time.sleep(random.uniform(0, self._slowest))  # it is done, and the caller does not know
        return 200, answer

    def _do(self, verb, body):
        same = [key for key, t in self.things.items() if t["token"] == body.get("token")]
        match verb:
            case "create":
                self.made_twice += bool(same)
                self.things[key := f"thing-{next(self._ids)}"] = body
                return {"id": key}
            case "find":
                return {"id": same[0] if same else None}
            case "update" if body["id"] in self.things:
                self.things[body["id"]]["value"] = body["value"]
            case "delete":
                self.things.pop(body["id"], None)
            case "hook":
                self.hooks.append(body)
        return self.things.get(body["id"], {})

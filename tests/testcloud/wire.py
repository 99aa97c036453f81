"""What lies between the engine of this process and the test cloud, to watch it or to break it."""

import json
import re
import threading

import requests
from requests.adapters import HTTPAdapter

SEND = HTTPAdapter.send


def answer(request, status, body=None, **headers):
    response = requests.Response()
    response.request, response.url, response.status_code = request, request.url, status
    response._content = json.dumps(body or {"error": {"message": "injected"}}).encode()
    response.headers.update({"Content-Type": "application/json", **headers})
    return response


def page(request, status=404):
    """What a proxy answers when it has no route."""
    response = answer(request, status, **{"Content-Type": "text/html"})
    response._content = b"<html><h1>Not Found</h1><hr>nginx</html>"
    return response


def rewritten(response, change):
    body = response.json()
    change(body)
    response._content = json.dumps(body).encode()
    return response


class Wire:
    """The test's own requests, which come from the main thread, pass unseen."""

    def __init__(self, monkeypatch):
        self.seen, self.rules, self.fields = [], [], {}
        """`fields` has, by a thing's id, values that it is given wherever an answer describes it."""

        def forward(adapter, request, options):
            response = SEND(adapter, request, **options)
            if request.method == "GET" and response.status_code == 200 and self.fields:
                return rewritten(response, self._alter)
            return response

        def send(adapter, request, **options):
            if threading.current_thread() is threading.main_thread():
                return SEND(adapter, request, **options)
            self.seen.append(line := f"{request.method} {request.path_url}")
            for pattern, rule in self.rules:
                if re.search(pattern, line):
                    return rule(request, lambda: forward(adapter, request, options))
            return forward(adapter, request, options)

        monkeypatch.setattr(HTTPAdapter, "send", send)

    def _alter(self, part):
        if type(part) is dict and len(part) > 2 and type(part.get("id")) is str:
            part.update(self.fields.get(part["id"], {}))
        for inner in part.values() if type(part) is dict else part if type(part) is list else ():
            self._alter(inner)

    def on(self, pattern, rule):
        """`rule` is given the request, and a function that sends it on."""
        self.rules.append((pattern, rule))

    def first(self, times, pattern, rule):
        left = iter(range(times))
        self.on(pattern, lambda r, send: send() if next(left, None) is None else rule(r, send))

    def matching(self, pattern):
        return [line for line in self.seen if re.search(pattern, line)]

    @property
    def writes(self):
        return self.matching(r"^(?!GET)(?!.*auth/tokens)")

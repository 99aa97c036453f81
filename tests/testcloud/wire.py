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


def rewritten(response, change):
    body = response.json()
    change(body)
    response._content = json.dumps(body).encode()
    return response


class Wire:
    """The test's own requests, which come from the main thread, pass unseen."""

    def __init__(self, monkeypatch):
        self.seen, self.rules = [], []

        def send(adapter, request, **options):
            if threading.current_thread() is threading.main_thread():
                return SEND(adapter, request, **options)
            self.seen.append(line := f"{request.method} {request.path_url}")
            for pattern, rule in self.rules:
                if re.search(pattern, line):
                    return rule(request, lambda: SEND(adapter, request, **options))
            return SEND(adapter, request, **options)

        monkeypatch.setattr(HTTPAdapter, "send", send)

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

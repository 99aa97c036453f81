"""Asking a server what it makes of a request."""

from __future__ import annotations

import json
import time
import urllib.error
import urllib.request
import uuid
from typing import Any

from .bundles import Json

SERVICE_UNAVAILABLE = 99001  # lets Heat validate types whose service it cannot reach


class Server:
    def __init__(self, endpoint: str, token: str) -> None:
        self.endpoint = endpoint.rstrip("/")
        self.headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "X-Auth-Token": token,
        }
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, method: str, path: str, body: Json | None = None) -> tuple[int, Any]:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.endpoint + path, data, self.headers, method=method)
        try:
            with self.opener.open(request, timeout=300) as response:
                return response.status, json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            text = error.read().decode(errors="replace")
            try:
                return error.code, json.loads(text)["error"]["message"]
            except (ValueError, KeyError, TypeError):
                return error.code, text

    def validate(self, body: Json) -> Json:
        path = f"/validate?ignore_errors={SERVICE_UNAVAILABLE}"
        status, answer = self.call("POST", path, body)
        return {"accepted": True} if status == 200 else refusal(status, answer)

    def create(self, body: Json) -> Json:
        name = f"replay-{uuid.uuid4().hex[:10]}"
        status, answer = self.call("POST", "/stacks", body | {"stack_name": name})
        if status != 201:
            return refusal(status, answer)
        path = f"/stacks/{name}/{answer['stack']['id']}"
        try:
            return self.outcome(path)
        finally:
            self.call("DELETE", path)

    def outcome(self, path: str) -> Json:
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < 600:
            status, answer = self.call("GET", f"{path}?resolve_outputs=false")
            if status != 200 or not answer["stack"]["stack_status"].endswith("PROGRESS"):
                break
            time.sleep(max(0.02, elapsed / 10))
        else:
            return {"crashed": "still in progress after 600 s"}
        status, answer = self.call("GET", path)
        if status != 200:
            return refusal(status, answer)
        stack = answer["stack"]
        if stack["stack_status"] != "CREATE_COMPLETE":
            return {"refused": stack["stack_status_reason"][:300]}
        outputs = stack.get("outputs", [])
        for output in outputs:
            if output.get("output_error"):
                return {"refused": output["output_error"][:300]}
        return {"outputs": {o["output_key"]: o["output_value"] for o in outputs}}


def refusal(status: int, message: object) -> Json:
    return {"refused" if status < 500 else "crashed": str(message)[:300]}

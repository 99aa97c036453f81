"""A stand-in for Keystone, whose catalog has only the server under test."""

from __future__ import annotations

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def identity_stub(port: int, endpoint: str, token: str) -> str:
    url = f"http://127.0.0.1:{port}/v3"
    project = endpoint.rsplit("/", 1)[1]
    domain = {"id": "default", "name": "Default"}
    version = {
        "id": "v3.14",
        "status": "stable",
        "links": [{"rel": "self", "href": url}],
    }
    region = {"region": "RegionOne", "region_id": "RegionOne"}
    catalog = [
        {"type": kind, "endpoints": [{"interface": "public", "url": at, **region}]}
        for kind, at in (("orchestration", endpoint), ("identity", url))
    ]
    issued = {
        "methods": ["password"],
        "expires_at": "2099-01-01T00:00:00.000000Z",
        "user": {"id": "admin", "name": "admin", "domain": domain},
        "project": {"id": project, "name": project, "domain": domain},
        "roles": [{"id": "admin", "name": "admin"}],
        "catalog": catalog,
    }
    answers = {"/v3": {"version": version}, "/v3/auth/tokens": {"token": issued}}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = answers.get(self.path.rstrip("/"))
            self.send_response(200 if answer else 404)
            self.send_header("Content-Type", "application/json")
            self.send_header("X-Subject-Token", token)
            self.end_headers()
            self.wfile.write(json.dumps(answer or {}).encode())

        do_POST = do_GET

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return url

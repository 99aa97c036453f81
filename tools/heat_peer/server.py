"""The process that serves Heat's engine, its API and the identity stub."""

from __future__ import annotations

import json
import os
import threading
import time
import types
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from .patches import serialise_sqlite, wake_rpc_on_delivery
from .settings import DB, HOST, token


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 256


class Quiet(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve(run: Path, port: int) -> None:
    """The server process; runs on the virtual environment's Python."""
    from heat.cmd import engine as _  # noqa: F401  selects the threading backend
    from heat.common import config, messaging
    from oslo_config import cfg
    from oslo_log import log

    log.register_options(cfg.CONF)
    files = [str(run / "heat.conf"), *filter(None, [os.environ.get("HEAT_PEER_CONF")])]
    cfg.CONF([f"--config-file={f}" for f in files], project="heat", prog="heat-api")
    log.setup(cfg.CONF, "heat")
    config.set_config_defaults()
    if not os.environ.get("HEAT_PEER_STOCK_RPC"):
        wake_rpc_on_delivery()
    messaging.setup()

    from heat.engine import service, stack

    if os.environ.get("HEAT_PEER_NO_SLEEP"):
        stack.time = types.SimpleNamespace(**vars(time) | {"sleep": lambda _: None})
    if DB == "sqlite":
        serialise_sqlite()
    service.EngineService(cfg.CONF.host, "engine").start()
    heat = config.load_paste_app()

    def api(env: dict[str, Any], start: Any) -> Any:
        parts = env["PATH_INFO"].split("/")
        if len(parts) > 2 and parts[1] == "v1":  # noauth would call everyone "admin"
            env.setdefault("HTTP_X_AUTH_PROJECT", parts[2])
        if env.get("CONTENT_TYPE") == "text/plain":  # wsgiref's invention
            del env["CONTENT_TYPE"]
        return heat(env, start)

    def identity(env: dict[str, Any], start: Any) -> list[bytes]:
        env["wsgi.input"].read(int(env.get("CONTENT_LENGTH") or 0))
        path = env["PATH_INFO"].rstrip("/")
        link = {"rel": "self", "href": f"http://{HOST}:{port + 1}/v3/"}
        version = {"id": "v3.14", "status": "stable", "links": [link]}
        body = {
            "": {"versions": {"values": [version]}},
            "/v3": {"version": version},
            "/v3/auth/tokens": token(port),
        }.get(path)
        headers = [("Content-Type", "application/json"), ("X-Subject-Token", "stub")]
        start("200 OK" if body else "404 Not Found", headers)
        return [json.dumps(body or {}).encode()]

    stub = make_server(HOST, port + 1, identity, Server, Quiet)
    threading.Thread(target=stub.serve_forever, daemon=True).start()
    make_server(HOST, port, api, Server, Quiet).serve_forever()

"""The server process: the store, the engine and HTTP, started and stopped in order."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from stoker.api.app import make_app
from stoker.api.routing import Router, is_loopback
from stoker.engine.dispatch import DbosDispatcher
from stoker.engine.requests import Requests
from stoker.engine.runtime import Runtime
from stoker.engine.worker import Worker
from stoker.plugin import Failure
from stoker.plugin.catalog import PluginError
from stoker.store.database import Database
from stoker.store.errors import StoreError


class CannotServe(Exception):
    """The message says why, and what to do."""


@dataclass(frozen=True)
class Settings:
    home: Path
    host: str
    port: int
    database_url: str
    token: str | None
    cloud: str
    public_url: str | None = None


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, runtime: Runtime) -> None:
        super().__init__(config)
        self._runtime = runtime

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._runtime.stopping.set()  # agents that wait for news would hold it up
        await super().shutdown(sockets)


def serve(settings: Settings, on_ready: Callable[[str], None]) -> None:
    """Returns after SIGTERM or SIGINT. `on_ready` is given the URL that this machine can use."""
    if settings.token is None and not is_loopback(settings.host):
        raise CannotServe("--auth none lets anyone in, so it binds only to a loopback address")
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(_listen(settings.host, settings.port))
        url, signal_socket = _local_url(listener), settings.home / "signals.sock"
        guests = stack.enter_context(_listen_for_guests(signal_socket))
        try:
            database = Database(settings.database_url, settings.home / "encryption.key")
            public_url = settings.public_url or url
            runtime = Runtime(database, settings.home, public_url, signal_socket, settings.cloud)
            stack.callback(runtime.close)
            runtime.catalog(settings.cloud)
            runtime.cloud(settings.cloud)
        except (StoreError, PluginError, Failure) as error:
            raise CannotServe(str(error)) from None
        worker = Worker(runtime, DbosDispatcher(database))
        worker.start()
        stack.callback(worker.stop)
        config = uvicorn.Config(
            make_app(Router(Requests(worker), settings.token, settings.public_url)),
            lifespan="off",
            log_config=None,
            access_log=False,  # a signal's URL may hold its token
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # the default, 5 s, closes just as `openstack --wait` polls
            timeout_graceful_shutdown=3,
        )
        server = _Server(config, runtime)
        for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises them again when it is done
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        # What is imported by now lives for ever, and a pass makes few cycles: spare the collector.
        gc.freeze()
        gc.set_threshold(20_000, 20, 50)
        on_ready(url)
        server.run([listener, guests])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise CannotServe(f"cannot listen on {host}:{port}: {reason}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _listen_for_guests(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    path.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_PATH)
    try:
        listener.bind(f"/proc/self/fd/{folder}/{path.name}")  # its own path may be too long
    finally:
        os.close(folder)
    listener.listen(1024)
    return listener


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

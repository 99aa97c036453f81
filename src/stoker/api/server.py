"""The server process: the store, the engine and HTTP, started and stopped in order."""

from __future__ import annotations

import contextlib
import gc
import logging
import os
import signal
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

import uvicorn

from stoker.api.app import make_app
from stoker.api.gates import Gate, KeystoneGate, OpenGate, TokenGate, is_loopback
from stoker.api.routing import Router
from stoker.engine.dispatch import DbosDispatcher
from stoker.engine.egress import Egress
from stoker.engine.requests import Requests
from stoker.engine.runtime import Runtime
from stoker.engine.worker import Worker
from stoker.hot.standing import Standing
from stoker.plugin import Failure
from stoker.plugin.catalog import PluginError
from stoker.plugin.remote import RemoteCloud
from stoker.store.database import Database
from stoker.store.errors import StoreError

logger = logging.getLogger(__name__)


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
    keystone: bool = False
    standing: Standing = field(default_factory=Standing)
    plugin_dir: Path | None = None
    allow_local_cloud: bool = False
    allow_egress: Sequence[IPv4Network | IPv6Network] = ()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, runtime: Runtime) -> None:
        super().__init__(config)
        self._runtime = runtime

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._runtime.stopping.set()  # agents that wait for news would hold it up
        await super().shutdown(sockets)


def serve(settings: Settings, on_ready: Callable[[str], None]) -> None:
    """Returns after SIGTERM or SIGINT. `on_ready` is given the URL that this machine can use."""
    if settings.token is None and not settings.keystone and not is_loopback(settings.host):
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
            runtime.standing, runtime.plugin_dir = settings.standing, settings.plugin_dir
            for name, why in runtime.catalog(settings.cloud).broken.items():
                logger.warning("the plug-in %s failed to load: %s", name, why)
            gate = _open_to(settings, runtime)
        except (StoreError, PluginError, Failure) as error:
            raise CannotServe(str(error)) from None
        worker = Worker(runtime, DbosDispatcher(database))
        worker.start()
        stack.callback(worker.stop)
        config = uvicorn.Config(
            make_app(Router(Requests(worker), gate, settings.public_url)),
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


def _open_to(settings: Settings, runtime: Runtime) -> Gate:
    """Keystone's users are strangers, who get no more of this machine than the operator gives."""
    cloud = runtime.cloud(settings.cloud)
    if isinstance(cloud, RemoteCloud):
        cloud.verify(as_trustee=settings.keystone)
    if not settings.keystone:
        return OpenGate() if settings.token is None else TokenGate(settings.token)
    if not isinstance(cloud, RemoteCloud):
        raise CannotServe("--auth keystone needs --cloud, with an entry of clouds.yaml")
    runtime.offered_clouds = [settings.cloud, *(["local"] if settings.allow_local_cloud else [])]
    runtime.egress = Egress(public_only=True, allowed=settings.allow_egress)
    return KeystoneGate(cloud)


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

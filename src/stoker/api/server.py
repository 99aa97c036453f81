"""The server process: the store, the engine and HTTP, started and stopped in order."""

from __future__ import annotations

import contextlib
import gc
import logging
import signal
import socket
import ssl
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

import anyio.to_thread
import uvicorn

from stoker.api import listeners, logs
from stoker.api.app import make_app
from stoker.api.errors import CannotServe
from stoker.api.gates import Gate, OpenGate, TokenGate, is_loopback
from stoker.api.rate_limit import RateLimit
from stoker.api.routing import Router
from stoker.engine.runtime import notifications
from stoker.engine.runtime.egress import Egress
from stoker.engine.runtime.process import Retention, Runtime
from stoker.engine.service.requests import Requests
from stoker.engine.workers.dispatch import DbosDispatcher
from stoker.engine.workers.worker import Worker
from stoker.hot.operator_settings import OperatorSettings
from stoker.plugin import Failure
from stoker.plugin.catalog import PluginError
from stoker.plugin.remote import RemoteCloud
from stoker.store.database import Database
from stoker.store.errors import StoreError

__all__ = ["CannotServe", "Settings", "serve"]

logger = logging.getLogger(__name__)


_REQUEST_THREADS = 256
"""Most request threads only wait for the answer to a signal, so there can be many."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    home: Path
    bind: tuple[str, int]
    extra_bind: Sequence[tuple[str, int]]
    path_prefix: Sequence[str]
    database_url: str
    key_file: Path
    token: str | None
    keystone: bool
    cloud: str
    public_url: str | None
    tls_cert: Path | None
    tls_key: Path | None
    operator_settings: OperatorSettings
    plugin_dir: Path | None
    allow_local_cloud: bool
    allow_egress: Sequence[IPv4Network | IPv6Network]
    local_egress: str | Sequence[str] | None
    local_memory: int | None
    keep_events: float
    keep_deleted: float
    repair_rate: int
    policy_file: Path | None
    stack_domain_cloud: str | None
    max_stacks_per_project: int | None
    max_requests_per_second: int | None
    log_format: str
    log_level: str


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, runtime: Runtime, tls: ssl.SSLContext | None
    ) -> None:
        super().__init__(config)
        self._runtime, self._tls = runtime, tls

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """The last socket is the guests', and it alone has no TLS."""
        anyio.to_thread.current_default_thread_limiter().total_tokens = _REQUEST_THREADS
        started, sockets = [], sockets or []
        for each in sockets:
            self.config.ssl = None if each is sockets[-1] else self._tls
            await super().startup([each])
            started += self.servers
        self.servers = started

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._runtime.stopping.set()  # agents that wait for a deployment would hold it up
        self._runtime.notifications.hear(notifications.DEPLOYMENTS)
        await super().shutdown(sockets)


def serve(settings: Settings, on_ready: Callable[[str], None]) -> None:
    """Returns after SIGTERM or SIGINT. `on_ready` is given the URL that this machine can use."""
    addresses = [settings.bind, *settings.extra_bind]
    if settings.token is None and not (
        settings.keystone or all(is_loopback(a[0]) for a in addresses)
    ):
        raise CannotServe("--auth none lets anyone in, so it binds only to a loopback address")
    logs.configure(settings.log_format, settings.log_level)
    tls = listeners.tls_context(settings.tls_cert, settings.tls_key) if settings.tls_cert else None
    with contextlib.ExitStack() as stack:
        public = [stack.enter_context(listeners.listen(*address)) for address in addresses]
        url = listeners.local_url(public[0], "https" if tls else "http")
        try:
            runtime = _runtime(settings, settings.public_url or url)
            stack.callback(runtime.close)
            guests = stack.enter_context(listeners.listen_for_guests(runtime.signal_socket))
            gate = _set_up_access(settings, runtime)
            worker = Worker(runtime, DbosDispatcher(runtime.database))
            worker.start()
        except (StoreError, PluginError, Failure) as error:
            raise CannotServe(str(error)) from None
        stack.callback(worker.stop)
        rate = settings.max_requests_per_second
        router = Router(
            Requests(worker), gate, settings.public_url, RateLimit(rate) if rate else None
        )
        config = uvicorn.Config(
            make_app(router, settings.path_prefix),
            lifespan="off",
            log_config=None,
            access_log=False,  # a signal's URL may hold its token
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,  # the default, 5 s, closes just as `openstack --wait` polls
            timeout_graceful_shutdown=3,
        )
        server = _Server(config, runtime, tls)
        for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises them again when it is done
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        # What is imported by now lives for ever, and a pass makes few cycles: collect less often.
        # Only a full collection frees the graphs of old stacks, so that must not be much rarer.
        gc.freeze()
        gc.set_threshold(100_000, 2, 2)
        # A small request gives up the interpreter hundreds of times, and waits this long for each.
        sys.setswitchinterval(0.001)
        on_ready(url)
        server.run([*public, guests])


def _runtime(settings: Settings, public_url: str) -> Runtime:
    runtime = Runtime(
        Database(settings.database_url, settings.key_file),
        settings.home,
        public_url,
        settings.home / "signals.sock",
        settings.cloud,
        cloud_options={
            "local_egress": settings.local_egress,
            "local_memory": settings.local_memory,
        },
        operator_settings=settings.operator_settings,
        plugin_dir=settings.plugin_dir,
        retention=Retention(settings.keep_events, settings.keep_deleted),
        repair_rate=settings.repair_rate,
        most_stacks=settings.max_stacks_per_project,
        stack_domain_cloud=settings.stack_domain_cloud,
    )
    for name, why in runtime.catalog(settings.cloud).broken.items():
        logger.warning("the plug-in %s failed to load: %s", name, why)
    if runtime.database.backend.shared and settings.public_url is None:
        logger.warning("with no --public-url, signal URLs work only while this very server runs")
    return runtime


def _set_up_access(settings: Settings, runtime: Runtime) -> Gate:
    """Choose who may call. Keystone's users get only what the operator allows of this machine."""
    cloud = runtime.cloud(settings.cloud)
    if runtime.cloud_settings("local").state_dir.exists():
        runtime.cloud("local")  # its running servers must follow today's local_egress
    if isinstance(cloud, RemoteCloud):
        cloud.verify(as_trustee=settings.keystone)
    if not settings.keystone:
        return OpenGate() if settings.token is None else TokenGate(settings.token)
    if not isinstance(cloud, RemoteCloud):
        raise CannotServe("--auth keystone needs --cloud, with an entry of clouds.yaml")
    runtime.offered_clouds = [settings.cloud, *(["local"] if settings.allow_local_cloud else [])]
    runtime.egress = Egress(public_only=True, allowed=settings.allow_egress)
    if name := settings.stack_domain_cloud:
        if not isinstance(admin := runtime.cloud(name), RemoteCloud):
            raise CannotServe("--stack-domain-cloud must be an entry of clouds.yaml")
        admin.verify(as_trustee=False)
    from stoker.api.keystone_gate import KeystoneGate  # these take half a second to import
    from stoker.api.policy import Policy

    policy = Policy(settings.policy_file)
    runtime.identity, runtime.allows = cloud, policy.allows
    return KeystoneGate(cloud, policy)

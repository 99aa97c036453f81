"""What all passes and requests of one process share."""

from __future__ import annotations

import hmac
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stoker.engine.runtime.calls import Caller
from stoker.engine.runtime.egress import Egress
from stoker.engine.runtime.membership import Membership
from stoker.engine.runtime.metrics import Metrics
from stoker.engine.runtime.notifications import Notifications
from stoker.engine.runtime.repair_controls import DEFAULT_RATE
from stoker.hot.operator_settings import OperatorSettings
from stoker.plugin import Cloud, CloudSettings
from stoker.plugin.catalog import Catalog, cloud_class
from stoker.plugin.remote import Login, RemoteCloud
from stoker.store.database import Database


@dataclass(frozen=True)
class Retention:
    """How many days each is kept for."""

    events: float = 90
    deleted_stacks: float = 30


@dataclass
class Runtime:
    database: Database
    home: Path
    public_url: str
    signal_socket: Path
    default_cloud: str = "local"
    offered_clouds: Sequence[str] | None = None
    """Those on which stacks may be made, if not all."""
    identity: RemoteCloud | None = None
    """The cloud whose users the server serves, unless it has one user."""
    allows: Callable[[Login, str], bool] = lambda login, rule: True
    """Whether the policy's rule of this name lets that user."""
    stack_domain_cloud: str | None = None
    """The cloud whose own user removes Heat's stack users, if not the stack's."""
    most_stacks: int | None = None
    """How many root stacks each project may have."""
    cloud_options: Mapping[str, Any] = field(default_factory=dict)
    """Each starts with the name of its cloud."""
    egress: Egress = field(default_factory=Egress)
    operator_settings: OperatorSettings = field(default_factory=OperatorSettings)
    plugin_dir: Path | None = None
    retention: Retention = field(default_factory=Retention)
    repair_rate: int = DEFAULT_RATE
    """How many repairs a minute may interrupt or delete something."""
    metrics: Metrics = field(default_factory=Metrics)
    notifications: Notifications = field(default_factory=Notifications)
    catalogs: dict[str, Catalog] = field(default_factory=dict)
    stopping: threading.Event = field(default_factory=threading.Event)
    _clouds: dict[str, Cloud] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.database.hear = self.notifications.hear
        self.membership = Membership(self.database, self.home)
        self.caller = Caller(self.metrics.count_call)

    def catalog(self, cloud: str) -> Catalog:
        with self._lock:
            if cloud not in self.catalogs:
                self.catalogs[cloud] = Catalog.installed(cloud, self.plugin_dir)
            return self.catalogs[cloud]

    def cloud(self, name: str) -> Cloud:
        with self._lock:
            if name not in self._clouds:
                cloud = cloud_class(name)(self.cloud_settings(name))
                cloud.start()
                self._clouds[name] = cloud
            return self._clouds[name]

    def cloud_settings(self, name: str) -> CloudSettings:
        own = {key: v for key, v in self.cloud_options.items() if key.startswith(f"{name}_")}
        folder = self.home / "clouds" / name
        return CloudSettings(name, folder, self.public_url, self.signal_socket, own)

    def signal_token(self, instance_id: str) -> str:
        return hmac.new(self.database.signing_key, instance_id.encode(), "sha256").hexdigest()

    def close(self) -> None:
        self.caller.close()
        for cloud in self._clouds.values():
            cloud.stop()
        self.database.close()

"""The cloud's records. They are stored as JSON, so a new field needs a default."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar


@dataclass(kw_only=True)
class Record:
    noun: ClassVar[str]

    id: str
    project: str
    name: str = ""
    token: str = ""
    """The token of the resource that made it."""
    stack_id: str = ""
    stack_name: str = ""
    automatic: bool = False
    """Made because a template referred to it, and removed when nothing does."""
    details: dict[str, Any] = field(default_factory=dict)
    """Fields that are shown and have no effect, under their names in OpenStack's API."""

    def __str__(self) -> str:
        owner = f' of the stack "{self.stack_name}"' if self.stack_name else ""
        return f'the {self.noun} "{self.name or self.id}"{owner}'


@dataclass(kw_only=True)
class Network(Record):
    noun = "network"

    up: bool = True
    shared: bool = False
    port_security: bool = True


@dataclass(kw_only=True)
class Subnet(Record):
    noun = "subnet"

    network: str
    cidr: str
    gateway: str | None = None
    pools: list[list[str]] = field(default_factory=list)
    """First and last addresses."""
    routes: list[list[str]] = field(default_factory=list)
    """Destinations and next hops."""
    nameservers: list[str] = field(default_factory=list)
    slaac: bool = False


@dataclass(kw_only=True)
class Port(Record):
    noun = "port"

    network: str
    mac: str = ""
    addresses: dict[str, str] = field(default_factory=dict)
    """Each address, and the id of its subnet."""
    groups: list[str] = field(default_factory=list)
    pairs: list[dict[str, str]] = field(default_factory=list)
    up: bool = True
    port_security: bool = True
    device: str | None = None
    """The server, router or load balancer that is plugged into it."""
    slot: int = 0
    """The N of ethN in that device."""
    owner: str | None = None
    """The record that it was made for, and is removed with."""
    released: dict[str, Any] | None = None
    """The `mac` and `addresses` that it gave up to a replacement."""


@dataclass(kw_only=True)
class Router(Record):
    noun = "router"

    up: bool = True
    gateway_port: str | None = None
    snat: bool = True


@dataclass(kw_only=True)
class RouterInterface(Record):
    noun = "router interface"

    router: str
    port: str


@dataclass(kw_only=True)
class SecurityGroup(Record):
    noun = "security group"

    stateful: bool = True


@dataclass(kw_only=True)
class Rule(Record):
    noun = "security group rule"

    group: str
    direction: str = "ingress"
    version: int = 4
    protocol: int | None = None
    low: int | None = None
    """The first port, or the ICMP type."""
    high: int | None = None
    """The last port, or the ICMP code."""
    prefix: str | None = None
    remote_group: str | None = None
    inline: bool = False
    """Part of its group's definition, and no resource of its own."""


@dataclass(kw_only=True)
class FloatingIP(Record):
    noun = "floating IP"

    network: str
    address: str
    port: str | None = None
    fixed_address: str | None = None
    """None follows the port's first IPv4 address."""
    pointed_by: str | None = None
    """The record that set `port`. Only that one unsets it."""


@dataclass(kw_only=True)
class Association(Record):
    noun = "floating IP association"

    floating_ip: str


@dataclass(kw_only=True)
class Server(Record):
    noun = "server"

    hostname: str
    interfaces: list[dict[str, Any]] = field(default_factory=list)
    """In the template's order: what was `asked` for, its `port`, and where that is `listed`."""


@dataclass(kw_only=True)
class KeyPair(Record):
    noun = "key pair"

    public_key: str


@dataclass(kw_only=True)
class Balancer(Record):
    noun = "load balancer"
    up: bool = True
    vip_port: str = ""


@dataclass(kw_only=True)
class Listener(Record):
    noun = "listener"
    balancer: str
    protocol: str
    port: int
    up: bool = True
    default_pool: str | None = None
    limit: int = -1
    cidrs: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Pool(Record):
    noun = "pool"
    balancer: str
    protocol: str
    listener: str | None = None
    up: bool = True
    algorithm: str = "ROUND_ROBIN"
    persistence: str = ""
    cookie: str = ""
    tls: bool = False


@dataclass(kw_only=True)
class Member(Record):
    noun = "pool member"
    pool: str
    port: int
    address: str = ""
    subnet: str | None = None
    up: bool = True
    weight: int = 1
    draining: bool = False
    check_address: str | None = None
    check_port: int | None = None


@dataclass(kw_only=True)
class Monitor(Record):
    noun = "health monitor"
    pool: str
    type: str
    up: bool = True
    delay: int = 1
    timeout: int = 1
    retries: int = 1
    method: str = "GET"
    path: str = "/"
    codes: list[list[int]] = field(default_factory=list)
    """The first and last of each range of statuses that pass."""


@dataclass(kw_only=True)
class L7Policy(Record):
    noun = "L7 policy"
    listener: str
    up: bool = True
    action: str = "REJECT"
    position: float | None = None
    pool: str | None = None
    url: str | None = None


@dataclass(kw_only=True)
class L7Rule(Record):
    noun = "L7 rule"
    policy: str
    up: bool = True
    type: str = "PATH"
    comparison: str = "EQUAL_TO"
    invert: bool = False
    key: str | None = None
    value: str = ""


@dataclass(kw_only=True)
class Certificates(Record):
    """A listener's own copies, as PEM with their keys. The first is its default."""

    noun = "certificates"
    owner: str
    pems: list[str] = field(default_factory=list, repr=False)


@dataclass(kw_only=True)
class Secret(Record):
    noun = "secret"
    payload: str = field(default="", repr=False)
    """In base64."""


@dataclass(kw_only=True)
class SecretContainer(Record):
    noun = "secret container"
    secrets: dict[str, str] = field(default_factory=dict)
    """Their ids, by their names in it."""


@dataclass(kw_only=True)
class Volume(Record):
    noun = "volume"


@dataclass(kw_only=True)
class Attachment(Record):
    noun = "attachment"
    volume: str = ""
    server: str = ""
    device: str = ""

    @property
    def path(self) -> str:
        return f"/mnt/{self.device}"

    @property
    def boots(self) -> bool:
        """The volume is the server's root disk."""
        return self.details.get("boot_index") == 0


@dataclass(kw_only=True)
class Note(Record):
    """Something that has no effect here, such as a flavor."""

    noun = "record"


@dataclass(kw_only=True)
class Image(Record):
    """A registered root file system. It belongs to no project, and all may boot it."""

    noun = "image"
    aliases: list[str] = field(default_factory=list)
    system: str = ""
    size: int = 0
    has_agent: bool = False
    """It has os-collect-config as a service."""


@dataclass(kw_only=True)
class ImageUse(Record):
    """The disk of a server or of a volume holds only what differs from this image."""

    noun = "disk"
    owner: str
    image: str


@dataclass(kw_only=True)
class SavedDisk(Record):
    """A copy of a server's or a volume's disk. Any `image` is accepted, so its id has a prefix."""

    noun = "saved disk"
    ID: ClassVar = re.compile(r"saved-[0-9a-f-]{36}")

    of: str
    """The noun of what it is a copy of."""
    final: bool
    created_at: float
    whole: bool = False
    size: int = 0
    """In bytes."""

    @staticmethod
    def id_for(token: str) -> str:
        return f"saved-{token}"


@dataclass(kw_only=True)
class Gateway(Record):
    noun = "router gateway"
    router: str
    network: str
    port: str | None = None
    """The gateway port, if this record gave the router its gateway."""


@dataclass(kw_only=True)
class Route(Record):
    noun = "route"
    router: str
    destination: str
    nexthop: str


@dataclass(kw_only=True)
class HostName(Record):
    """An address that `named_in` has named, which the project's servers can resolve."""

    noun = "host name"
    address: str


KINDS: dict[str, type[Record]] = {kind.__name__: kind for kind in Record.__subclasses__()}

R = TypeVar("R", bound=Record)

"""The local cloud, as Stoker sees it."""

from __future__ import annotations

import contextlib
import functools
import ipaddress
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urlsplit

from stoker.plugin import Failure, Requirement, ResourceType, Retry
from stoker.plugin.machine import ImageSummary, MachineCloud, Progress, SavedDiskSummary
from stoker.providers import schemas

if TYPE_CHECKING:
    from stoker.providers.local.client import KeeperClient
    from stoker.providers.local.images.registry import Registry
    from stoker.providers.local.model.collection import Records
    from stoker.providers.local.model.ledger import Ledger

logger = logging.getLogger(__name__)

_TYPES = "stoker.providers.local.types"
_BALANCING = {
    **dict.fromkeys(("LoadBalancer", "Listener", "Pool", "HealthMonitor"), "balancer"),
    "PoolMember": "member",
    **dict.fromkeys(("L7Policy", "L7Rule"), "l7"),
}
_GUEST_ONLY_URL = "http://127.0.0.1:8004"


class LocalCloud(MachineCloud):
    """Servers and networks in Linux namespaces on this machine."""

    types: ClassVar[Mapping[str, str]] = {
        **schemas.TYPES,
        "AWS::EC2::Instance": f"{_TYPES}.ec2:Instance",
        "AWS::EC2::SecurityGroup": f"{_TYPES}.ec2:SecurityGroup",
        "OS::Nova::Server": f"{_TYPES}.server:Server",
        "OS::Nova::KeyPair": f"{_TYPES}.keypair:KeyPair",
        "OS::Neutron::Net": f"{_TYPES}.network:Net",
        "OS::Neutron::Subnet": f"{_TYPES}.subnet:Subnet",
        "OS::Neutron::Port": f"{_TYPES}.port:Port",
        "OS::Neutron::Router": f"{_TYPES}.router:Router",
        "OS::Neutron::RouterInterface": f"{_TYPES}.router:RouterInterface",
        "OS::Neutron::RouterGateway": f"{_TYPES}.router:RouterGateway",
        "OS::Neutron::ExtraRoute": f"{_TYPES}.router:ExtraRoute",
        "OS::Neutron::ProviderNet": f"{_TYPES}.network:ProviderNet",
        "OS::Neutron::SubnetPool": f"{_TYPES}.notes:SubnetPool",
        "OS::Nova::FloatingIP": f"{_TYPES}.floating_ip:NovaFloatingIP",
        "OS::Nova::FloatingIPAssociation": f"{_TYPES}.floating_ip:NovaAssociation",
        "OS::Neutron::SecurityGroup": f"{_TYPES}.security_group:SecurityGroup",
        "OS::Neutron::SecurityGroupRule": f"{_TYPES}.security_group:SecurityGroupRule",
        "OS::Neutron::FloatingIP": f"{_TYPES}.floating_ip:FloatingIP",
        "OS::Neutron::FloatingIPAssociation": f"{_TYPES}.floating_ip:FloatingIPAssociation",
        **{
            f"OS::{service}::{name}": f"{_TYPES}.{module}:{name}"
            for service in ("Octavia", "Neutron::LBaaS")
            for name, module in _BALANCING.items()
        },
        **{
            f"OS::Barbican::{name}": f"{_TYPES}.secrets:{name}"
            for name in ("Secret", "GenericContainer", "CertificateContainer", "RSAContainer")
        },
        "OS::Nova::ServerGroup": f"{_TYPES}.notes:ServerGroup",
        "OS::Nova::Flavor": f"{_TYPES}.notes:Flavor",
        "OS::Cinder::VolumeType": f"{_TYPES}.notes:VolumeType",
        "OS::Cinder::Volume": f"{_TYPES}.volume:Volume",
        "OS::Cinder::VolumeAttachment": f"{_TYPES}.volume:VolumeAttachment",
        "Stoker::Relationship::attached_to": f"{_TYPES}.volume:Attached",
        "Stoker::Relationship::named_in": f"{_TYPES}.named_in:NamedIn",
        "Stoker::Relationship::member_of": f"{_TYPES}.member:Membership",
    }

    @functools.cached_property
    def state_dir(self) -> Path:
        return self.settings.state_dir.absolute()

    @functools.cached_property
    def ledger(self) -> Ledger:
        from stoker.providers.local.model.ledger import Ledger

        return Ledger(self.state_dir)

    @functools.cached_property
    def keeper(self) -> KeeperClient:
        from stoker.providers.local.client import KeeperClient

        return KeeperClient(self.state_dir)

    @functools.cached_property
    def _registry(self) -> Registry:
        from stoker.providers.local.images.registry import Registry

        return Registry(self.state_dir, self.ledger)

    @contextlib.contextmanager
    def change(self) -> Iterator[Records]:
        """A transaction on the records."""
        from stoker.providers.local.model.usage import sweep

        url = urlsplit(self.guest_url())
        address = ["127.0.0.1" if url.hostname == "localhost" else url.hostname, url.port or 80]
        with self.ledger.change() as records:
            yield records
            sweep(records)
            records.signal_socket = str(self.settings.signal_socket.absolute())
            records.settings = dict(self.settings.options)
            if address not in records.signal_addresses:
                records.signal_addresses.append(address)

    def start(self) -> None:
        """Finish what a crash interrupted, and bring floating IPs back after a reboot."""
        from stoker.providers.local.disks import Disk, ids_on_disk
        from stoker.providers.local.saved_disks import thaw_all

        if not self.state_dir.exists():
            return
        try:
            with self.change() as records:
                orphans = set(ids_on_disk(self.state_dir)) - records.by_id.keys()
            self.keeper.sync(start=records.need_keeper)
            thaw_all(self.state_dir, self.keeper)
            for server_id in sorted(orphans):  # its delete will erase it, or the records were lost
                folder = Disk(self.state_dir, server_id).folder
                logger.warning("%s is the disk of no known server, and is kept", folder)
        except (Failure, Retry, OSError) as error:  # stacks on other clouds must still work
            logger.warning("the local cloud did not start: %s", error)

    def guest_url(self) -> str:
        """Each server has a listener at this address on its own loopback, which relays signals."""
        url = urlsplit(self.settings.public_url)
        if url.scheme == "http" and not url.path.strip("/") and _is_this_machine(url.hostname):
            return self.settings.public_url
        return _GUEST_ONLY_URL

    def requirements(self) -> Sequence[Requirement]:
        from stoker.providers.local.requirements import check

        return check(self.state_dir)

    def needs(
        self, project: str, credentials: Mapping[str, Any] | None
    ) -> Callable[[ResourceType, Any], Iterator[tuple[str, int, int]]]:
        from stoker.providers.local.room import Room

        if not self.state_dir.exists():
            return lambda kind, props: iter(())
        return Room(self.ledger.read(), project).needs

    def open_connections(self, ctx: Any, pool: str) -> int:
        from stoker.providers.local.model import edit, records

        found = edit.look_up(self.ledger.read(), ctx.project, records.Pool, pool)
        if found is None:
            raise Failure(f'there is no pool "{pool}" on the local cloud')
        answer = self.keeper.ask("connections", id=found.balancer, pool=found.id)
        if answer is None:
            raise Retry("the local cloud is not running")
        return int(answer["open"])

    def run(self, server_id: str, command: Sequence[str]) -> int:
        from stoker.providers.local import terminal

        return terminal.run(self.keeper, server_id, command or ["bash", "-l"])

    def ssh(
        self, server_id: str, command: Sequence[str], user: str | None, key: Path | None
    ) -> int:
        from stoker.providers.local import ssh

        return ssh.log_in(self.state_dir, self.ledger.read(), server_id, command, user, key)

    def images(self) -> Sequence[ImageSummary]:
        return self._registry.summaries()

    def add_image(
        self, name: str, tarball: Path, aliases: Sequence[str], progress: Progress
    ) -> None:
        self._registry.add(name, tarball, aliases, progress)

    def build_image(
        self,
        name: str,
        packages: Sequence[str],
        aliases: Sequence[str],
        copy: Path | None,
        progress: Progress,
    ) -> None:
        self._registry.build(name, packages, aliases, copy, progress)

    def set_aliases(self, name: str, aliases: Sequence[str]) -> None:
        self._registry.set_aliases(name, aliases)

    def remove_image(self, name: str) -> None:
        self._registry.remove(name)

    def saved_disks(self) -> Sequence[SavedDiskSummary]:
        from stoker.providers.local import saved_disks

        return saved_disks.summaries(self.ledger)

    def remove_saved_disk(self, saved_id: str) -> None:
        from stoker.providers.local import saved_disks

        saved_disks.remove(self.state_dir, self.ledger, saved_id)


def _is_this_machine(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified

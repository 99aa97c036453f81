"""The quotas of Nova, Neutron, Cinder and Octavia."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stoker.plugin import Problem, Range, ResourceType, Schema, declared_properties, prop
from stoker.providers.schemas.references import an_id

NOT_IN_NOVA = ("fixed_ips", "floating_ips", "security_groups", "security_group_rules")


def _most(what: str, **options: Any) -> Any:
    return prop(f"The most {what}; -1 is no limit.", constraints=[Range(-1)], **options)


class OfProject(Schema):
    project: str = an_id("The project.", "keystone.project", replaces=True)


class _Quota(ResourceType):
    expendable = True

    def check(self, props: OfProject) -> Iterator[Problem]:
        limits = [name for name in declared_properties(self.Properties) if name != "project"]
        if not any(map(props.has, limits)):
            names = ", ".join(sorted(limits))
            yield Problem(
                "", f"At least one of the following properties must be specified: {names}."
            )

    def collides(self, props: OfProject, old: OfProject) -> bool:
        return props.project == old.project


class NovaQuota(_Quota):
    """A project's limits in Nova."""

    class Properties(OfProject):
        cores: int | None = _most("virtual CPUs")
        fixed_ips: int | None = prop("Has no effect.", constraints=[Range(-1)])
        floating_ips: int | None = prop("Has no effect.", constraints=[Range(-1)])
        instances: int | None = _most("servers")
        injected_files: int | None = _most("files in a personality", status="deprecated")
        injected_file_content_bytes: int | None = _most("bytes in one", status="deprecated")
        injected_file_path_bytes: int | None = _most("bytes in its path", status="deprecated")
        key_pairs: int | None = _most("key pairs of a user")
        metadata_items: int | None = _most("keys in a server's metadata")
        ram: int | None = _most("megabytes of memory")
        security_groups: int | None = prop("Has no effect.", constraints=[Range(-1)])
        security_group_rules: int | None = prop("Has no effect.", constraints=[Range(-1)])
        server_groups: int | None = _most("server groups")
        server_group_members: int | None = _most("servers in one")

    def check(self, props: OfProject) -> Iterator[Problem]:
        yield from super().check(props)
        for name in filter(props.has, NOT_IN_NOVA):
            message = f'"{name}" has no effect: Nova no longer has this limit'
            yield Problem(name, message, "use OS::Neutron::Quota", warning=True)


class NeutronQuota(_Quota):
    """A project's limits in Neutron."""

    class Properties(OfProject):
        subnet: int | None = _most("subnets")
        network: int | None = _most("networks")
        floatingip: int | None = _most("floating IPs")
        security_group_rule: int | None = _most("security group rules")
        security_group: int | None = _most("security groups")
        router: int | None = _most("routers")
        port: int | None = _most("ports")
        subnetpool: int | None = _most("subnet pools")
        rbac_policy: int | None = _most("RBAC policies")


class CinderQuota(_Quota):
    """A project's limits in Cinder."""

    class Properties(OfProject):
        gigabytes: int | None = _most("gigabytes of volumes and snapshots")
        volumes: int | None = _most("volumes")
        backups: int | None = _most("backups")
        backup_gigabytes: int | None = _most("gigabytes of backups")
        snapshots: int | None = _most("snapshots")


class OctaviaQuota(_Quota):
    """A project's limits in Octavia."""

    class Properties(OfProject):
        healthmonitor: int | None = _most("health monitors")
        listener: int | None = _most("listeners")
        loadbalancer: int | None = _most("load balancers")
        pool: int | None = _most("pools")
        member: int | None = _most("pool members")

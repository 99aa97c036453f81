"""CloudFormation's instance and security group, as other spellings of Nova's and Neutron's."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from stoker.plugin import Attribute, Change, Problem, Schema, prop
from stoker.providers.schemas.layer import Layer, Values, not_in_heat, unimplemented
from stoker.providers.schemas.references import an_id

GROUP_TAGS = ("metering.groupname", "metering.AutoScalingGroupName")
_AN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ADDRESSES = ("PrivateDnsName", "PublicDnsName", "PrivateIp", "PublicIp")
_DIRECTIONS = {"SecurityGroupIngress": "ingress", "SecurityGroupEgress": "egress"}


def _fixed(description: str) -> Any:
    return prop(description, replaces=True, null_is_empty=True)


class Pair(Schema):
    Key: str = prop("The key.")
    Value: str = prop("The value.")


class Disk(Schema):
    DeleteOnTermination: bool = prop("Whether it is deleted with the server.", default=True)
    Iops: float | None = not_in_heat()
    SnapshotId: str = an_id("The snapshot to make it from.", "cinder.snapshot")
    VolumeSize: str | None = prop("Its size in GB.")
    VolumeType: str | None = not_in_heat()


class DiskMapping(Schema):
    DeviceName: str = prop("The device's name in the server.")
    Ebs: Disk = prop("The volume to make.")
    NoDevice: dict[str, Any] | None = not_in_heat()
    VirtualName: str | None = not_in_heat()


class Attachment(Schema):
    Device: str = prop("The device's name in the server.")
    VolumeId: str = an_id("The volume.", "cinder.volume")


class Launch(Schema):
    """What an instance shares with a launch configuration."""

    KeyName: str | None = an_id("The key pair for logging in.", "nova.keypair", replaces=True)
    KernelId: str | None = not_in_heat()
    RamDiskId: str | None = not_in_heat()
    SecurityGroups: list[Any] | None = _fixed("Its security groups.")
    NovaSchedulerHints: list[Pair] | None = _fixed("Advice on where to run it.")
    UserData: str | None = prop("What to run at first boot.", replaces=True)
    BlockDeviceMappings: list[DiskMapping] | None = _fixed("Volumes to make.")


def check_launch(props: Launch) -> Iterator[Problem]:
    yield from unimplemented(props)
    for index, each in enumerate(props.BlockDeviceMappings or ()):
        yield from unimplemented(each, f"BlockDeviceMappings.{index}.")
        yield from unimplemented(each.Ebs, f"BlockDeviceMappings.{index}.Ebs.")


def _ports(interfaces: Iterable[Any]) -> list[Any]:
    """Each entry is a port's id, or a map of NetworkInterfaceId and DeviceIndex."""
    maps = [
        each if isinstance(each, dict) else {"NetworkInterfaceId": each, "DeviceIndex": index}
        for index, each in enumerate(interfaces)
    ]
    maps.sort(key=lambda each: str(each.get("DeviceIndex")).zfill(9))
    return [each.get("NetworkInterfaceId") for each in maps]


class Instance(Layer):
    """A server, in CloudFormation's spelling."""

    class Properties(Launch):
        ImageId: str = an_id("The image to boot.", "glance.image", replaces=True)
        InstanceType: str = an_id("Its flavor.", "nova.flavor")
        AvailabilityZone: str | None = prop("The zone to run in.", replaces=True)
        DisableApiTermination: str | None = not_in_heat()
        Monitoring: bool | None = not_in_heat()
        PlacementGroupName: str | None = not_in_heat()
        PrivateIpAddress: str | None = not_in_heat()
        SecurityGroupIds: list[Any] | None = _fixed("More security groups.")
        NetworkInterfaces: list[Any] | None = prop("The ports to plug in.")
        SourceDestCheck: bool | None = not_in_heat()
        SubnetId: str | None = prop("The subnet to make a port on, if it is given none.")
        Tags: list[Pair] | None = prop("Its metadata.")
        Tenancy: str | None = not_in_heat()
        Volumes: list[Attachment] = prop("Volumes to attach.", default=[], replaces=True)

    has_disk, role, only_interrupts = True, "server", ("InstanceType",)
    lends: ClassVar = {"address": "PrivateIp"}
    attributes: ClassVar = {
        "AvailabilityZone": Attribute("Its zone.", "string"),
        **dict.fromkeys(_ADDRESSES, Attribute("Its address.", "string")),
    }
    spellings: ClassVar = {
        "ImageId": "image",
        "InstanceType": "flavor",
        "KeyName": "key_name",
        "AvailabilityZone": "availability_zone",
        "UserData": "user_data",
    }

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("NetworkInterfaces"):
            for name in filter(props.has, ("SecurityGroups", "SecurityGroupIds")):
                yield Problem(name, f"{name} cannot be given with NetworkInterfaces")
            if props.has("SubnetId"):
                message = "SubnetId has no effect beside NetworkInterfaces"
                yield Problem("SubnetId", message, warning=True)
        yield from check_launch(props)
        yield from super().check(props)

    def change(self, name: str, props: Properties, old: Properties) -> Change:
        return Change.DISRUPTIVE if name == "InstanceType" else super().change(name, props, old)

    def deletes_data(self, props: Properties) -> bool:
        return any(each.Ebs.DeleteOnTermination for each in props.BlockDeviceMappings or ())

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"plug {port}" for port in _ports(props.NetworkInterfaces or ())]

    def collides(self, props: Properties, old: Properties) -> bool:
        volumes = {e.VolumeId for e in props.Volumes} & {e.VolumeId for e in old.Volumes}
        return bool(volumes or {*self.claims(props)} & {*self.claims(old)})

    def inward(self, values: Values) -> Values:
        hints = collections.defaultdict(list)
        for each in values.get("NovaSchedulerHints", ()):
            hints[each["Key"]].append(each["Value"])
        ports = [{"port": port} for port in _ports(values.get("NetworkInterfaces", ()))]
        subnet = [{"subnet": values["SubnetId"]}] if values.get("SubnetId") else []
        made = [
            {
                "device_name": each["DeviceName"].removeprefix("/dev/"),
                "snapshot_id": each["Ebs"]["SnapshotId"],
                "volume_size": each["Ebs"].get("VolumeSize") or None,
                "delete_on_termination": each["Ebs"].get("DeleteOnTermination", True),
            }
            for each in values.get("BlockDeviceMappings", ())
        ]
        given = [
            {"device_name": each["Device"].removeprefix("/dev/"), "volume_id": each["VolumeId"]}
            for each in values.get("Volumes", ())
        ]
        return {
            "flavor": "",  # for an external_id
            **super().inward(values),
            "admin_user": "ec2-user",
            "metadata": {each["Key"]: each["Value"] for each in values.get("Tags", ())},
            "security_groups": values.get("SecurityGroups", [])
            + values.get("SecurityGroupIds", []),
            "scheduler_hints": {key: v[0] if len(v) == 1 else v for key, v in hints.items()},
            "networks": ports or subnet or None,
            "block_device_mapping": made + given,
        }

    def outward(self, seen: Values, values: Values) -> Values:
        """Heat gives a group's tags one value in a create and another later, so they may differ."""
        found = super().outward(seen, values)
        if "metadata" in seen and "Tags" in values:
            real = {key: value for key, value in seen["metadata"].items() if key not in GROUP_TAGS}
            tags = (e | {"Value": real.get(e["Key"], e["Value"])} for e in values["Tags"])
            found["Tags"] = [each for each in tags if each["Value"] is not None]
        asked = self.inward(values)["networks"]
        if asked and "networks" in seen and len(seen["networks"]) < len(asked):
            ports = [each["port"] for each in seen["networks"] if each.get("port")]
            found |= {"NetworkInterfaces": ports} if "port" in asked[0] else {"SubnetId": None}
        return found

    def attributes_from(self, inner: Mapping[str, Any]) -> Values:
        if "show" not in inner:
            return {}
        named = {name: ips for name, ips in inner["networks"].items() if not _AN_ID.fullmatch(name)}
        address = next((named[name][0] for name in sorted(named)[::-1] if named[name]), "0.0.0.0")
        zone = inner["show"].get("OS-EXT-AZ:availability_zone")
        return {
            "AvailabilityZone": zone,
            "show": inner["show"],
            **dict.fromkeys(_ADDRESSES, address),
        }


class Permission(Schema):
    CidrIp: str | None = prop("The addresses at the other end.")
    FromPort: str | None = prop("The first port, or the ICMP type; -1 is any.")
    ToPort: str | None = prop("The last port, or the ICMP code; -1 is any.")
    IpProtocol: str | None = prop("The protocol; -1 is any.")
    SourceSecurityGroupId: str | None = prop("The group at the other end.")
    SourceSecurityGroupName: str | None = prop("The same.")
    SourceSecurityGroupOwnerId: str | None = not_in_heat()


def _as_rule(permission: Values, direction: str) -> Values:
    given = {key: value for key, value in permission.items() if value not in (None, "", "-1")}
    group = given.get("SourceSecurityGroupId") or given.get("SourceSecurityGroupName")
    rule = {
        "direction": direction,
        "ethertype": "IPv6" if ":" in given.get("CidrIp", "") else "IPv4",
        "protocol": given.get("IpProtocol", "").lower() or None,
        "port_range_min": given.get("FromPort"),
        "port_range_max": given.get("ToPort"),
        "remote_mode": "remote_group_id" if group else "remote_ip_prefix",
        "remote_group_id": group,
        "remote_ip_prefix": None if group else given.get("CidrIp"),
    }
    return {key: value for key, value in rule.items() if value is not None}


def _as_permission(rule: Values) -> Values:
    everywhere = "::/0" if rule.get("ethertype") == "IPv6" else None
    permission = {
        "CidrIp": rule.get("remote_ip_prefix") or everywhere,
        "FromPort": rule.get("port_range_min"),
        "ToPort": rule.get("port_range_max"),
        "IpProtocol": rule.get("protocol"),
        "SourceSecurityGroupId": rule.get("remote_group_id"),
    }
    return {key: str(value) for key, value in permission.items() if value is not None}


class SecurityGroup(Layer):
    """A security group, in CloudFormation's spelling."""

    class Properties(Schema):
        GroupDescription: str = prop("What it is for.", replaces=True)
        VpcId: str | None = prop("Has no effect.", replaces=True)
        SecurityGroupIngress: list[Permission] | None = prop("What may come in.")
        SecurityGroupEgress: list[Permission] | None = prop("What may go out; by default, all.")

    spellings: ClassVar = {"GroupDescription": "description"}

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("VpcId"):
            yield Problem("VpcId", "VpcId has no effect: a group serves any network", warning=True)
        for name in _DIRECTIONS:
            for index, each in enumerate(getattr(props, name) or ()):
                yield from unimplemented(each, f"{name}.{index}.")
        yield from super().check(props)

    def inward(self, values: Values) -> Values:
        rules = [
            _as_rule(e, way) for name, way in _DIRECTIONS.items() for e in values.get(name, ())
        ]
        return super().inward(values) | {"rules": rules}

    def outward(self, seen: Values, values: Values) -> Values:
        if "rules" not in seen:
            return {}
        found, asked = {}, self.translated(values).as_dict()["rules"]
        for name, way in _DIRECTIONS.items():
            real, meant = ([r for r in e if r["direction"] == way] for e in (seen["rules"], asked))
            found[name] = values.get(name) if real == meant else list(map(_as_permission, real))
        return found

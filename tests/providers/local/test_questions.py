"""The pure questions: what `validate` and `plan` ask."""

import subprocess
import sys
from dataclasses import dataclass, field

import pytest

from stoker.plugin import Change
from stoker.providers.local.boot import user_data
from tests.providers.local.rig import kind_of

SERVER = {"image": "any", "flavor": "any", "user_data_format": "RAW"}


def problems(kind, **given):
    kind = kind_of(kind)
    return list(kind.check(kind.Properties.of(**given)))


@pytest.mark.parametrize(
    ("kind", "given", "where"),
    [
        ("Server", {"flavor": "any"}, ""),
        ("Server", SERVER | {"networks": [{"tag": "a"}]}, "networks.0"),
        (
            "Server",
            SERVER | {"networks": [{"port": "a", "fixed_ip": "10.0.0.2"}]},
            "networks.0.fixed_ip",
        ),
        (
            "Server",
            SERVER | {"networks": [{"port": "a"}], "security_groups": ["b"]},
            "security_groups",
        ),
        (
            "Server",
            SERVER | {"block_device_mapping_v2": [{"volume_id": "a"}]},
            "block_device_mapping_v2",
        ),
        ("Subnet", {"network": "a"}, ""),
        ("Subnet", {"network": "a", "cidr": "10.0.0.0/8", "ipv6_ra_mode": "slaac"}, "ipv6_ra_mode"),
        ("Port", {"network": "a", "no_fixed_ips": True, "fixed_ips": [{}]}, "no_fixed_ips"),
        ("Router", {"ha": True, "distributed": True}, "ha"),
        ("RouterInterface", {"router": "a", "subnet": "b", "port_id": "c"}, "port"),
        ("SecurityGroup", {"name": "default"}, "name"),
        ("GenericContainer", {"secrets": [{"name": "a", "ref": ref} for ref in "bc"]}, "secrets"),
        (
            "FloatingIP",
            {"floating_network": "a", "fixed_ip_address": "10.0.0.2"},
            "fixed_ip_address",
        ),
    ],
)
def test_what_heat_refuses_is_an_error(kind, given, where):
    assert [each.property for each in problems(kind, **given) if not each.warning] == [where]


def test_what_has_no_effect_is_a_warning_by_name():
    config = "#cloud-config\npackages: [a]\nruncmd: [{a: secret}]\nwrite_files: [{content: secret}]"
    found = problems("Server", **SERVER, admin_pass="secret", user_data=config)
    assert all(each.warning for each in found)
    text = "\n".join(each.message for each in found)
    for name in ("admin_pass", "packages", "runcmd.0", "write_files.0"):
        assert name in text
    assert "secret" not in text
    assert problems("Server", **SERVER, user_data="#!/bin/sh\ntrue") == []


@pytest.mark.parametrize(
    ("merge", "expected"),
    [
        ("", ["two"]),
        ("merge_how: list(append)+dict(recurse_array)", ["one", "two"]),
        ("merge_how: [{name: list, settings: [prepend]}]", ["two", "one"]),
    ],
)
def test_cloud_configs_merge_as_in_cloud_init(merge, expected):
    parts = [f"--b\n\n#cloud-config\nruncmd: [{word}]\n{merge}\n" for word in ("one", "two")]
    text = 'Content-Type: multipart/mixed; boundary="b"\n\n' + "".join(parts) + "--b--\n"
    assert user_data.read(text).config.runcmd == expected


def test_a_cloud_config_that_expands_hugely_is_cut_short():
    text = f"#cloud-config\nruncmd: [&a {'x' * 100_000}, &b [{'*a, ' * 100}], {'*b, ' * 1000}]"
    read = user_data.read(text)
    assert len(read.config.runcmd) == 2
    assert "over 16 MB" in read.warnings[0]


@pytest.mark.parametrize(
    ("name", "policy", "expected"),
    [
        ("flavor", {}, Change.DISRUPTIVE),
        ("flavor", {"flavor_update_policy": "REPLACE"}, Change.REPLACING),
        ("image", {}, Change.DISRUPTIVE),
        ("user_data", {}, Change.REPLACING),
        ("user_data", {"user_data_update_policy": "IGNORE"}, Change.HARMLESS),
        ("key_name", {}, Change.REPLACING),
        ("networks", {}, Change.HARMLESS),
    ],
)
def test_update_policies_decide_what_a_change_does(name, policy, expected):
    kind = kind_of("Server")
    old, new = kind.Properties.of(**SERVER), kind.Properties.of(**SERVER, **policy)
    assert kind.change(name, new, old) is expected


@dataclass
class Sibling:
    name: str
    type: str
    reads: dict = field(default_factory=dict)
    values: dict = field(default_factory=dict)

    def refers_to(self, prop):
        return frozenset(self.reads.get(prop, ()))

    def value(self, prop):
        return self.values.get(prop)


class Template(list):
    def of_type(self, name):
        return [each for each in self if name.endswith(f"::{each.type}")]


def test_implicit_dependencies_follow_references_and_names():
    template = Template(
        [
            Sibling("net", "Net", values={"name": "lan"}),
            Sibling("subnet", "Subnet", {"network": ["net"]}),
            Sibling("elsewhere", "Subnet", values={"network": "wan"}),
            Sibling("router", "Router", values={"external_gateway_info": {"network": "public"}}),
            Sibling("link", "RouterInterface", {"subnet": ["subnet"]}),
            Sibling("other_link", "RouterInterface", {"subnet": ["elsewhere"]}),
            Sibling("port", "Port", {"network": ["net"]}),
            Sibling("server", "Server", values={"networks": [{"network": "lan"}, None]}),
            Sibling("ip", "FloatingIP", {"port_id": ["port"]}, {"floating_network": "public"}),
        ]
    )
    waits = {
        each.name: set(kind_of(each.type).implicit_dependencies(each, template))
        for each in template
    }
    assert {name: names for name, names in waits.items() if names} == {
        "port": {"subnet"},
        "server": {"net", "subnet"},
        "ip": {"router", "link"},
    }


def test_loading_the_types_imports_nothing_slow():
    script = (
        "import pkgutil, sys; from stoker.providers.local import LocalCloud\n"
        "[pkgutil.resolve_name(each) for each in LocalCloud.types.values()]\n"
        "print(sorted({'asyncio', 'cryptography', 'ctypes'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"

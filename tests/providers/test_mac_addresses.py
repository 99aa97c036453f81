import pytest

from stoker.providers.schemas.mac_addresses import as_neutron_writes
from tests.hot.rig import Checked
from tests.support.stack import template

SPELLINGS = [
    "FA-16-3E-00-00-01",
    "fa:16:3e:0:0:1",
    "fa16.3e00.0001",
    "fa163e:000001",
    "fa163e000001",
]
MALFORMED = ["fa:16:3e", "1.2.3", "fa163e00001", "fa163:00001", "fa:16:3e:00:00", "fa:16:3e:0:0:g"]
NOBODYS = ["00:00:00:00:00:00", "FFFF.FFFF.FFFF"]


def places(mac):
    for options in (
        {"mac_address": mac},
        {"allowed_address_pairs": [{"ip_address": "10.0.0.1", "mac_address": mac}]},
        {"value_specs": {"mac_address": mac}},
    ):
        yield {"type": "OS::Neutron::Port", "properties": {"network": "n", **options}}
        networks = [{"network": "n", "port_extra_properties": options}]
        server = {"image": "i", "flavor": "f", "networks": networks}
        yield {"type": "OS::Nova::Server", "properties": server}


@pytest.mark.parametrize("mac", SPELLINGS)
def test_each_spelling_is_taken_and_means_the_same(mac):
    assert as_neutron_writes(mac) == "fa:16:3e:00:00:01"
    assert Checked(template(dict(zip("abcdef", places(mac), strict=True)))).errors == []


@pytest.mark.parametrize("mac", MALFORMED + NOBODYS)
def test_a_wrong_one_is_refused_wherever_it_is_given(mac):
    for resource in places(mac):
        (error,) = Checked(template({"it": resource})).errors
        assert "MAC address" in error.message and error.path.endswith("mac_address")


@pytest.mark.parametrize("mac", MALFORMED)
def test_a_malformed_one_is_refused_as_a_parameter(mac):
    parameter = {"type": "string", "constraints": [{"custom_constraint": "mac_addr"}]}
    (error,) = Checked(template({}, parameters={"mac": parameter}), mac=mac).errors
    assert "MAC address" in error.message

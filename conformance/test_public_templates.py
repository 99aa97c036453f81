"""OpenStack's own examples, unchanged, on the local cloud."""

import pytest

from conformance.outside import SHARED

FOLDER = SHARED / "corpus/openstack+heat-templates/hot"
SERVER = {"key_name": "key", "image": "debian", "flavor": "m1.small"}
PARAMETERS = {
    "hello_world": SERVER | {"admin_pass": "Secret1"},
    "native_waitcondition": {},
    "servers_in_new_neutron_net": SERVER
    | {
        "public_net": "public",
        "private_net_name": "ours",
        "private_net_cidr": "10.5.0.0/24",
        "private_net_gateway": "10.5.0.1",
        "private_net_pool_start": "10.5.0.10",
        "private_net_pool_end": "10.5.0.99",
    },
}


@pytest.mark.parametrize("client", ["stoker", "openstack"])
@pytest.mark.parametrize("name", PARAMETERS)
def test_it_deploys(stoker, name, client):
    template = FOLDER / f"{name}.yaml"
    flags = [part for pair in PARAMETERS[name].items() for part in ("--parameter", "=".join(pair))]
    if client == "stoker":
        stoker.run("up", "s", template, *flags)
    else:
        stoker.openstack("stack", "create", "--wait", "-t", template, *flags, "s")
    assert stoker.json("show", "s")["status"] == "CREATE_COMPLETE"
    assert stoker.json("drift", "s")["resources"] == []
    assert stoker.json("plan", "s")["changes"] == []
    if name == "servers_in_new_neutron_net":
        address = stoker.json("outputs", "s")["server2_private_ip"]
        serve = "setsid python3 -m http.server 8000 -d /etc </dev/null >/dev/null 2>&1 &"
        stoker.run("exec", "s", "server2", "--", "sh", "-c", serve)
        fetch = ("curl", "-fs", "--retry", "9", "--retry-connrefused", f"{address}:8000/hostname")
        assert stoker.run("exec", "s", "server1", "--", *fetch).stdout == "server2\n"

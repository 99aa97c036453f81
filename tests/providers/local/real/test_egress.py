"""The way out, which leads only to the tests' own internet."""

import contextlib
import subprocess

import pytest

from tests.support import internet
from tests.support.island import MACHINE, Island
from tests.support.server import eventually

SERVE = "#!/bin/sh\\ncd /srv; hostname >index.html; python3 -m http.server 80 &"
ROUTED = f"""
parameters:
  cidr: {{type: string, default: 10.1.0.0/24}}
resources:
  router: {{type: OS::Neutron::Router}}
  near: {{type: OS::Neutron::Net}}
  far: {{type: OS::Neutron::Net}}
  a: {{type: OS::Neutron::Subnet, properties: {{network: {{get_resource: near}}, cidr: {{get_param: cidr}}}}}}
  b: {{type: OS::Neutron::Subnet, properties: {{network: {{get_resource: far}}, cidr: 10.2.0.0/24}}}}
  to_a: {{type: OS::Neutron::RouterInterface, properties: {{router: {{get_resource: router}}, subnet: {{get_resource: a}}}}}}
  to_b: {{type: OS::Neutron::RouterInterface, properties: {{router: {{get_resource: router}}, subnet: {{get_resource: b}}}}}}
  inward:
    type: OS::Neutron::SecurityGroup
    properties: {{rules: [{{protocol: tcp}}, {{direction: egress, protocol: udp}}]}}
  client:
    type: OS::Nova::Server
    properties:
      {{name: client, image: any, flavor: any, user_data: "{SERVE}", security_groups: [open], networks: [network: {{get_resource: near}}]}}
  closed:
    type: OS::Nova::Server
    properties:
      {{name: closed, image: any, flavor: any, user_data: "{SERVE}", security_groups: [get_resource: inward], networks: [network: {{get_resource: far}}]}}
"""
NEIGHBOUR, OTHER_PROJECT = "10.2.0.2", "10.3.0.2"
PLACES = {
    "by name": "www.example.net",
    "public": internet.OTHER_PUBLIC,
    "private": internet.PRIVATE,
    "link-local": internet.LINK_LOCAL,
    "the machine": f"{MACHINE}:8080",
    "its loopback": "127.0.0.1:8080",
    "its loopback, by the uplink": "192.0.0.130:8080",
    "another project": OTHER_PROJECT,
    "a neighbour": NEIGHBOUR,
}


def reached(island, server="client"):
    script = "".join(
        f"{{ curl -fso /dev/null -m 4 http://{host}/ && echo '{name}'; }} &\n"
        for name, host in PLACES.items()
    )
    return set(island.inside("s", server, script + "wait").splitlines())


@contextlib.contextmanager
def serving_on_the_machine(island):
    command = [
        *island.command("timeout", island.env),
        "280",
        "python3",
        "-m",
        "http.server",
        "8080",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: island.fetch("http://127.0.0.1:8080/"), pause=0.2)
            yield
        finally:
            server.terminate()


@pytest.fixture(params=[False, True], ids=["as_root", "as_a_user"])
def machine(request):
    island = Island(ordinary=request.param)
    try:
        with serving_on_the_machine(island):
            yield island
    finally:
        island.run("down", "s", "--project", "other", status=None)
        island.close()


def test_servers_reach_what_the_setting_allows_and_nothing_else(machine):
    def under(setting):
        machine.run("stop")
        machine.run("start", env={"STOKER_LOCAL_EGRESS": setting})
        machine.run("drift", "s")
        return reached(machine)

    template = machine.write("t.yaml", ROUTED)
    machine.run("up", "s", template)
    machine.run("up", "s", template, "--project", "other", "-p", "cidr=10.3.0.0/24")
    asking = ("exec", "s", "client", "--project", "other", "--", "curl", "-s", OTHER_PROJECT)
    eventually(lambda: machine.run(*asking, status=None).stdout == "client\n", pause=0.2)
    for host in (internet.PRIVATE, internet.LINK_LOCAL, f"{MACHINE}:8080"):
        assert machine.fetch(f"http://{host}/"), "each of these is a listener of the test's own"
    eventually(lambda: machine.inside("s", "client", f"curl -s {NEIGHBOUR} || :"), pause=0.2)

    assert reached(machine) == {"a neighbour"}
    assert under("internet") == {"a neighbour", "by name", "public"}
    assert reached(machine, "closed") == {"a neighbour"}, "that is itself; its group allows no TCP"
    assert machine.inside(
        "s", "client", "hostname -I; ip route show default | cut -d' ' -f5"
    ).split() == [
        "10.1.0.2",
        "eth0",
    ]
    assert under("203.0.113.0/24,10.0.0.0/8 169.254.0.0/16") == {"a neighbour", "public", "private"}
    assert under("0.0.0.0/0") == {"a neighbour", "by name", "public", "private", "the machine"}
    assert under("off") == {"a neighbour"}

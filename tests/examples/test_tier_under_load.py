"""Scaling and replacing a real tier behind real HAProxy, while requests keep coming."""

import contextlib
import functools
import http.client
import json
import os
import signal
import threading
import time

import pytest
import yaml

from tests.support import haproxy
from tests.support.server import EXAMPLES, eventually, keeper_of

MOST_SECONDS = 200


def tier(way):
    """The demo's template, with an application that has slow requests and starts slowly."""
    template = yaml.safe_load((EXAMPLES / "web-tier/tier.yaml").read_text())
    resources = template["resources"]
    server = resources["web"]["properties"]["resource"]["properties"]
    script = f"#!/bin/sh\nsleep 1\n{haproxy.APP}"
    server["user_data"] = {"list_join": ["# ", [script, {"get_param": "release"}]]}
    resources["web"]["relationships"] = [{"member_of": {"target": "balancer", "port": 8080}}]
    if way != "relationship":
        del resources["web"]["relationships"]
    if way == "list":
        given = {"pool_id": {"get_resource": "pool"}, "members": {"get_attr": ["web", "refs"]}}
        properties = given | {"protocol_port": 8080}
        resources["list"] = {"type": "OS::Neutron::LoadBalancer", "properties": properties}
    if way == "component":
        server["user_data"]["list_join"][1][0] = "#!/bin/sh\n"
        server["user_data_format"] = "SOFTWARE_CONFIG"
        config = {"group": "script", "config": f"{script}echo 8080 >$heat_outputs_path.port\n"}
        resources["config"] = {"type": "OS::Heat::SoftwareConfig", "properties": config}
        resources["app"] = {
            "type": "Stoker::Component",
            "properties": {"config": {"get_resource": "config"}},
            "relationships": [{"hosted_on": "web"}, {"member_of": "pool"}],
        }
    if way == "plain members":
        given = {"pool": {"get_resource": "pool"}, "release": {"get_param": "release"}}
        resources["web"]["properties"]["resource"] = {"type": "member.json", "properties": given}
    template["outputs"] |= {
        "admin": {"value": {"get_attr": ["balancer", "show", "admin_socket"]}},
        "addresses": {"value": {"get_attr": ["web", "outputs_list", "first_address"]}},
    }
    parameters = {"release": {"type": "string", "default": "1"}}
    return json.dumps(template | {"parameters": parameters}, default=str)


def member():
    """As Heat's own example has it: a server and its PoolMember, with no wait between them."""
    server = json.loads(tier("relationship"))["resources"]["web"]["properties"]["resource"]
    address = {"get_attr": ["server", "first_address"]}
    given = {"pool": {"get_param": "pool"}, "address": address, "protocol_port": 8080}
    outputs = {"first_address": {"value": address}}
    resources = {
        "server": server,
        "member": {"type": "OS::Octavia::PoolMember", "properties": given},
    }
    parameters = {name: {"type": "string"} for name in ("pool", "release")}
    sections = {"parameters": parameters, "resources": resources, "outputs": outputs}
    return json.dumps({"heat_template_version": "rocky", **sections})


@contextlib.contextmanager
def load(address, port):
    """Four quick clients and four slow ones, of which half keep their connections."""
    answers, failures, stopping = [], [], threading.Event()
    deadline = time.monotonic() + MOST_SECONDS

    def client(path, keeps):
        connection = http.client.HTTPConnection(address, port, timeout=30)
        while not stopping.wait(0.02) and time.monotonic() < deadline:
            try:
                connection.request("GET", path)
                response = connection.getresponse()
                (answers if response.status == 200 else failures).append(response.read())
            except (OSError, http.client.HTTPException) as error:
                failures.append(repr(error))
                connection.close()
            if not keeps:
                connection.close()
        connection.close()

    kinds = [(path, keeps) for path in ("/", "/slow/2") for keeps in (True, False)] * 2
    threads = [threading.Thread(target=client, args=kind) for kind in kinds]
    for thread in threads:
        thread.start()
    try:
        yield answers, failures
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def agree(stoker, size, soon=False):
    outputs = stoker.json("outputs", "t")
    if soon:
        eventually(lambda: {row["status"] for row in haproxy.members(outputs["admin"])} == {"UP"})
    reported = [(row["addr"], row["status"]) for row in haproxy.members(outputs["admin"])]
    assert reported == sorted((f"{address}:8080", "UP") for address in outputs["addresses"])
    assert len(reported) == size
    return outputs


@pytest.mark.parametrize("way", ["relationship", "list", "component", "plain members"])
def test_no_request_fails_from_2_members_to_6_to_2_and_through_a_replacement(stoker, way):
    stoker.write("member.json", member())
    stoker.run("up", "t", stoker.write("tier.json", tier(way)))
    soon = way == "plain members"  # only those are complete before they are healthy
    outputs = agree(stoker, 2, soon)
    process = haproxy.pid(outputs["admin"])
    with load(outputs["address"], outputs["port"]) as (answers, failures):
        stoker.run("scale", "t", "web", 6, "--wait")
        agree(stoker, 6, soon)
        eventually(lambda: len(set(answers)) == 6)
        stoker.run("scale", "t", "web", 2, "--wait")
        agree(stoker, 2)
        before = stoker.ids("t", "OS::Nova::Server")
        stoker.run("up", "t", "-p", "release=2")
        agree(stoker, 2, soon)
        assert not {*stoker.ids("t", "OS::Nova::Server").values()} & {*before.values()}
        eventually(lambda: len(set(answers)) == 8)
    print(f"{way}: {len(answers)} answers, {len(failures)} failures")
    assert failures == []
    assert haproxy.pid(outputs["admin"]) == process  # members changed with no reload
    assert "waiting for its open requests" in stoker.run("events", "t").stdout
    assert stoker.json("plan", "t")["changes"] == []


def test_a_dead_member_leaves_the_pool_and_its_replacement_joins(stoker):
    """So does one that is taken out by hand. One that has only stopped is started, and stays."""
    stoker.serve().run("up", "t", stoker.write("tier.json", tier("relationship")))
    stoker.run("scale", "t", "web", 3, "--wait")

    def repaired(since, sign):
        events = stoker.json("events", "t")[since:]
        return any(sign in e["status"] + e["reason"] for e in events) and (
            stoker.health("t") == "converged"
        )

    def break_by_hand(admin):
        name = "{pxname}/{svname}".format(**haproxy.members(admin)[0])
        haproxy.ask(admin, f"set server {name} state maint; del server {name}")

    for harm, sign in (
        (lambda outputs: stoker.mark_unhealthy("t", "web", "m2"), "DELETE_COMPLETE"),
        (lambda outputs: os.kill(outputs["pids"]["m2"], signal.SIGKILL), "boots again"),
        (lambda outputs: break_by_hand(outputs["admin"]), "DELETE_COMPLETE"),
        (lambda outputs: os.kill(keeper_of(outputs["pids"]["m2"]), signal.SIGKILL), "boots again"),
    ):
        since = len(stoker.json("events", "t"))
        harm(agree(stoker, 3, soon=True))
        eventually(functools.partial(repaired, since, sign))
    outputs = agree(stoker, 3, soon=True)
    with load(outputs["address"], outputs["port"]) as (answers, _):
        eventually(lambda: len(set(answers)) == 3)


def test_the_lbaas_names_make_the_same_tier(stoker):
    template = tier("relationship").replace("OS::Octavia::", "OS::Neutron::LBaaS::")
    stoker.run("up", "t", stoker.write("tier.json", template))
    outputs = agree(stoker, 2)
    with load(outputs["address"], outputs["port"]) as (answers, failures):
        eventually(lambda: len(set(answers)) == 2)
    assert failures == []

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.operating.cluster import Cluster
from tests.support.heat import HeatStack, template
from tests.support.server import eventually

SCALED = """
resources:
  group:
    type: OS::Heat::AutoScalingGroup
    properties: {min_size: 0, max_size: 999, resource: {type: OS::Heat::None}}
  up:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1
outputs:
  size: {value: {get_attr: [group, current_size]}}
"""


@pytest.fixture
def pair(tmp_path, postgres):
    with Cluster(tmp_path, postgres.new_database(), 2) as cluster:
        yield cluster
        assert not cluster.crashes()


def stuck_in_a_create(cluster, counter, policy="Delete"):
    """The server whose call is about to reach the service, and the file that holds it back."""
    (gate := cluster.folder / "gate").touch()
    properties = {"port": counter.port, "label": "s/thing", "gate": str(gate)}
    thing = {"type": "Counted::Thing", "properties": properties, "deletion_policy": policy}
    body = {"stack_name": "s", "template": template("{}") | {"resources": {"thing": thing}}}
    cluster.ask("POST", "", body)
    eventually(gate.read_text)
    return next(filter(cluster.held_by, cluster.servers)), gate


def becomes(cluster, name, status):
    eventually(lambda: cluster.show(name).get("status") == status, pause=0.1)


@pytest.mark.parametrize("deleted_meanwhile", [False, True])
def test_what_a_paused_server_makes_after_a_takeover_is_removed(pair, counter, deleted_meanwhile):
    server, gate = stuck_in_a_create(pair, counter)
    with pair.paused(server):
        becomes(pair, "s", "CREATE_COMPLETE")
        if deleted_meanwhile:
            pair.ask("DELETE", "/s")
            becomes(pair, "s", None)
        kept = dict(counter.things)
        gate.unlink()
    eventually(lambda: counter.calls["create"] == 2 and counter.things == kept)
    assert len(kept) == (not deleted_meanwhile)
    eventually(lambda: httpx.get(f"{server.url}/readyz", trust_env=False).status_code == 200)


def test_what_a_paused_server_makes_and_can_never_report_is_removed(pair, counter):
    server, gate = stuck_in_a_create(pair, counter)
    with pair.paused(server):
        becomes(pair, "s", "CREATE_COMPLETE")
        pair.ask("DELETE", "/s")
        becomes(pair, "s", None)
        server.cable.whole.clear()
        gate.unlink()
    eventually(lambda: counter.calls["create"] == 2)
    pair.kill(server)
    eventually(lambda: not counter.things)


def test_a_late_answer_never_destroys_what_was_retained(pair, counter):
    server, gate = stuck_in_a_create(pair, counter, "Retain")
    with pair.paused(server):
        becomes(pair, "s", "CREATE_COMPLETE")
        pair.ask("DELETE", "/s")
        becomes(pair, "s", None)
        gate.unlink()
    eventually(lambda: counter.calls["create"] == 2)
    eventually(lambda: "lost its stacks" in server.log() and not pair.held_by(server))
    with pytest.raises(AssertionError):
        eventually(lambda: counter.calls["delete"], seconds=3)


def test_sigterm_records_the_call_under_way_and_hands_over(pair, counter):
    server, gate = stuck_in_a_create(pair, counter)
    pair.servers.remove(server)
    server.process.send_signal(signal.SIGTERM)
    threading.Timer(1, gate.unlink).start()
    assert server.process.wait(60) == 0
    assert not pair.held_by(server)
    becomes(pair, "s", "CREATE_COMPLETE")
    assert (counter.calls["create"], counter.calls["find"]) == (1, 0)
    assert "silent" not in pair.servers[0].log()


def test_a_stack_on_the_local_cloud_stays_with_its_host(pair):
    network = "resources: {net: {type: OS::Neutron::Net, properties: {name: %s}}}"
    pair.ask("POST", "", {"stack_name": "s", "template": template(network % "one")})
    becomes(pair, "s", "CREATE_COMPLETE")
    host, other = sorted(pair.servers, key=lambda server: not (server.home / "clouds").exists())
    pair.ask("PUT", "/s", {"template": template(network % "two")}, other)
    becomes(pair, "s", "UPDATE_COMPLETE")
    pair.servers.remove(host)
    host.run("stop")
    pair.ask("DELETE", "/s")
    assert "no Stoker is running" in pair.show("s")["waiting_for"][0]
    assert pair.ask("GET", "/s/servers/net").status_code in (404, 409)
    host.serve()
    becomes(pair, "s", None)
    assert not (other.home / "clouds").exists()


def test_a_stack_whose_host_is_gone_for_good_can_be_abandoned(pair):
    body = {"stack_name": "s", "template": template("resources: {net: {type: OS::Neutron::Net}}")}
    pair.ask("POST", "", body)
    becomes(pair, "s", "CREATE_COMPLETE")
    pair.kill(next(server for server in pair.servers if (server.home / "clouds").exists()))
    pair.ask("DELETE", "/s?abandon=true")
    becomes(pair, "s", None)


def test_200_clients_at_once_get_no_error_and_lose_no_signal(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(HeatStack, "pause", 1)
    size = 1 if database_url.startswith("sqlite") else 2
    with Cluster(tmp_path, database_url, size) as cluster:
        shared = HeatStack(cluster.servers[0].http(), SCALED)
        start = threading.Barrier(200)

        def client(number):
            with httpx.Client(trust_env=False, verify=False, timeout=120) as http:
                http.base_url = f"{cluster.servers[number % size].url}/v1/default"
                start.wait()
                own = HeatStack(http, SCALED, "")
                for stack in (shared, own):
                    path = f"/stacks/{stack.name}/{stack.id}/resources/up/signal"
                    assert http.post(path).status_code == 200
                eventually(lambda: own.wait("")["size"] == 1, pause=1)

        with ThreadPoolExecutor(200) as pool:
            list(pool.map(client, range(200)))
        eventually(lambda: cluster.show(shared.name)["health"] == "converged")
        assert shared.wait()["size"] == 200
        assert not cluster.crashes()


def test_a_move_an_adoption_and_a_reading_go_on_when_their_server_dies(pair, counter):
    def thing(label, **more):
        return {
            "type": "Counted::Thing",
            "properties": {"port": counter.port, "label": label, **more},
        }

    def body(resources, **more):
        return {"template": template("{}") | {"resources": resources, **more}}

    kept = thing("s/data") | {"deletion_policy": "Retain"}
    pair.ask("POST", "", body({"db": kept}) | {"stack_name": "s"}, pair.servers[0])
    becomes(pair, "s", "CREATE_COMPLETE")
    (made,) = (each["id"] for each in pair.show("s")["resources"])
    (gate := pair.folder / "gate").touch()
    slow, moved = thing("t/slow", gate=str(gate)), [{"from": "db", "to": "data"}]
    pair.ask("PUT", "/s", body({"data": kept}, moved=moved, outputs={"word": {"value": "one"}}))
    becomes(pair, "s", "UPDATE_COMPLETE")
    resources = {
        "data": thing("s/data") | {"adopt": made},
        "s": {"type": "Stoker::StackOutputs", "properties": {"stack": "s"}},
        "slow": slow | {"depends_on": ["data", "s"]},
    }
    outputs = {"word": {"value": {"get_attr": ["s", "outputs", "word"]}}}
    pair.ask("POST", "", body(resources, outputs=outputs) | {"stack_name": "t"}, pair.servers[1])
    eventually(gate.read_text)
    pair.kill(next(filter(pair.held_by, pair.servers)))
    gate.unlink()
    becomes(pair, "t", "CREATE_COMPLETE")
    pair.ask("PUT", "/s", body({}, outputs={"word": {"value": "two"}}))
    eventually(lambda: pair.show("t")["outputs"] == {"word": "two"}, seconds=15)
    assert made in counter.things and counter.calls["delete"] == 0
    pair.ask("DELETE", "/t")
    eventually(lambda: not counter.things)

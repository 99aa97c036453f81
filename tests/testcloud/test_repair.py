"""What repair does, and leaves undone, for each thing that a real service says."""

import json

import pytest

from stoker.engine.service.requests import Options
from stoker.graph.planner.steps import Repair
from tests.testcloud.project import admin
from tests.testcloud.wire import answer, rewritten

REPAIRED = "convergence: {drift: repair, interval: 1}\nresources:"
SERVER = "{image: tiny, flavor: m1.tiny, networks: [{network: private}]}"
LONE = f"""
  lone: {{type: OS::Nova::Server, properties: {SERVER}}}
"""
GROUP = f"""
  web:
    type: OS::Heat::ResourceGroup
    properties: {{count: 3, resource_def: {{type: OS::Nova::Server, properties: {SERVER}}}}}
"""
ON_A_VOLUME = """
  db:
    type: OS::Heat::ResourceGroup
    properties:
      count: 1
      resource_def:
        type: OS::Nova::Server
        properties:
          flavor: m1.tiny
          networks: [{network: private}]
          block_device_mapping_v2: [{image: tiny, volume_size: 1, delete_on_termination: true}]
"""
BALANCER = """
  lb: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: lb}, protocol: HTTP, protocol_port: 80}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  member:
    type: OS::Octavia::PoolMember
    properties: {pool: {get_resource: pool}, address: 10.0.0.99, protocol_port: 80}
"""
PUBLISHED = """
  ip:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_attr: [lb, vip_port_id]}}
  www:
    type: OS::Designate::RecordSet
    properties: {zone: {get_resource: zone}, name: www, type: A, records: [get_attr: [lb, vip_address]]}
"""
ZONE = """
  zone: {type: OS::Designate::Zone, properties: {name: NAME.test., email: a@example.org}}
"""
REBOOT = r"POST \S*/servers/\S*/action"


def ids(engine):
    return {name: each.physical_id for name, each in engine.instances().items()}


def status(server):
    return admin().get(f"compute servers/{server}")["status"]


def reset_to_error(engine, *names):
    for server in (ids(engine)[name] for name in names):
        admin().do(
            "POST", f"compute servers/{server}/action", {"os-resetState": {"state": "error"}}
        )


def finds(engine, name, health, saying=""):
    def found():
        finding = engine.findings().get(name, {})
        return finding.get("health") == health and saying in finding["reason"]

    engine.until(found)


def polls(engine, cloud, pattern, times=4):
    """Wait for more polls than the grace period has."""
    before = len(cloud.wire.matching(pattern))
    engine.until(lambda: len(cloud.wire.matching(pattern)) >= before + times)


def up(engine, cloud, *parts):
    engine.up(REPAIRED + "".join(parts).replace("NAME", cloud.name))
    engine.look()
    cloud.wire.seen.clear()
    return ids(engine)


def test_servers_in_error_are_rebooted_and_a_group_that_is_all_in_error_is_held(engine, cloud):
    first, verbs = up(engine, cloud, LONE, GROUP, ON_A_VOLUME), []
    (root,) = cloud.list("block_storage volumes")
    cloud.wire.on(REBOOT, lambda request, send: verbs.append(json.loads(request.body)) or send())
    members = [f"web.{index}" for index in range(3)]
    reset_to_error(engine, "lone", "db.0", *members)
    for name in members:
        finds(engine, name, "held", "ERROR")
    engine.until(lambda: engine.findings().keys() == {*members})
    assert [status(first[name]) for name in ("lone", "db.0")] == ["ACTIVE"] * 2
    assert verbs == [{"reboot": {"type": "HARD"}}] * 2 and len(cloud.wire.writes) == 2

    engine.up(REPAIRED + LONE + GROUP + ON_A_VOLUME, options=Options(repair=Repair.ALL))
    engine.look()
    assert [status(ids(engine)[name]) for name in members] == ["ACTIVE"] * 3
    assert ids(engine)["db.0"] == first["db.0"] and cloud.list("block_storage volumes") == [root]
    engine.down()
    engine.until(lambda: not cloud.list("block_storage volumes"))


def test_where_a_reboot_does_not_help_only_a_member_with_no_volume_is_replaced(engine, cloud):
    first = up(engine, cloud, LONE, GROUP, ON_A_VOLUME)
    cloud.wire.on(REBOOT, lambda request, _: answer(request, 202))
    reset_to_error(engine, "lone", "db.0", "web.1")
    finds(engine, "lone", "held", "disk")
    finds(engine, "db.0", "held", "volume")
    engine.until(lambda: cloud.get(f"compute servers/{first['web.1']}") is None)
    engine.until(lambda: engine.findings().keys() == {"lone", "db.0"})
    assert [name for name, key in ids(engine).items() if first[name] != key] == ["web.1"]
    assert len(cloud.wire.matching(REBOOT)) == 3
    assert len(cloud.wire.matching(r"DELETE \S*/servers/")) == 1
    engine.down()
    engine.until(lambda: not cloud.list("block_storage volumes"))


def test_a_server_that_is_switched_off_in_any_way_comes_back_on_its_own_disk(engine, cloud):
    server, verbs = up(engine, cloud, LONE)["lone"], []

    def act(request, send):
        verbs.extend(json.loads(request.body))
        if verbs[-1] != "restore":
            return send()
        cloud.wire.fields.clear()  # this Nova deletes at once, so the soft delete is played
        return answer(request, 202)

    cloud.wire.on(REBOOT, act)
    undone_by = {"os-stop": "os-start", "pause": "unpause", "suspend": "resume"}
    for verb, undoing in (undone_by | {"shelve": "unshelve", "": "restore"}).items():
        if verb:
            cloud.do("POST", f"compute servers/{server}/action", {verb: None})
        else:
            cloud.wire.fields[server] = {"status": "SOFT_DELETED"}
        engine.until(lambda: verbs[-1:] == [undoing] and status(server) == "ACTIVE")  # noqa: B023
        engine.look()
        engine.skip(3600)  # or it would be contested
        polls(engine, cloud, "servers/detail", 2)
    assert len(cloud.wire.writes) == len(verbs) == 5 and ids(engine) == {"lone": server}


def test_a_delete_does_not_end_while_a_server_is_only_soft_deleted(engine, cloud):
    server = up(engine, cloud, LONE)["lone"]

    def softly(request, _):
        cloud.wire.fields[server] = {"status": "SOFT_DELETED"}
        return answer(request, 202)

    cloud.wire.on(r"DELETE \S*/servers/", softly)
    engine.down()
    assert len(cloud.wire.matching(REBOOT)) == 1 and cloud.get(f"compute servers/{server}") is None


def test_a_lost_host_or_cell_and_a_strange_status_are_reported_with_no_write(engine, cloud):
    disk = (
        "  v: {type: OS::Cinder::Volume, properties: {size: 1}, relationships: [attached_to: lone]}"
    )
    first, wire = up(engine, cloud, LONE, disk), cloud.wire
    for fields, health, says in (
        ({"host_status": "DOWN"}, "degraded", "host is down"),
        ({"host_status": "DOWN", "status": "ERROR"}, "degraded", "was last ERROR"),
        ({"status": "RESCUE"}, "degraded", "rescue"),
        ({"status": "MIGRATING"}, "converging", "MIGRATING"),
        ({"status": "HIBERNATING"}, "failing", "HIBERNATING, which Stoker does not know"),
    ):
        wire.fields[first["lone"]] = fields
        finds(engine, "lone", health, says)
        polls(engine, cloud, "servers/detail")
        wire.fields.clear()
        engine.becomes("converged")

    def from_a_down_cell(body):
        for server in body.get("servers") or [body["server"]]:
            kept = {key: server[key] for key in ("id", "tenant_id", "created", "links")}
            server.clear()
            server.update(kept, status="UNKNOWN")

    wire.on(r"GET \S*/servers/", lambda _, send: rewritten(send(), from_a_down_cell))
    finds(engine, "lone", "failing", "Nova cannot reach its cell")
    polls(engine, cloud, "servers/detail")
    wire.rules.clear()
    engine.becomes("converged")
    assert wire.writes == [] and ids(engine) == first


def test_a_balancer_in_error_is_left_alone_while_it_serves_and_held_after(engine, cloud):
    cloud.route()
    first, wire = up(engine, cloud, BALANCER, ZONE, PUBLISHED), cloud.wire
    wire.fields[first["lb"]] = {"provisioning_status": "ERROR"}
    finds(engine, "lb", "degraded", "still serves")
    polls(engine, cloud, r"loadbalancers\?")
    assert (engine.health, wire.writes) == ("degraded", [])

    wire.fields[first["lb"]]["operating_status"] = "OFFLINE"
    finds(engine, "lb", "held", "ERROR")
    polls(engine, cloud, r"loadbalancers\?")
    assert [line.rpartition("/")[2] for line in wire.writes] == ["failover"]  # only an admin may
    wire.fields.clear()
    engine.becomes("converged")
    assert ids(engine) == first


def test_a_balancer_is_not_replaced_if_its_listener_could_not_follow(engine, cloud):
    cloud.route()
    allowed = BALANCER.replace("LoadBalancer,", "LoadBalancer, convergence: {replace: true},")
    first = up(engine, cloud, allowed, ZONE, PUBLISHED)
    cloud.wire.fields[first["lb"]] = {"provisioning_status": "ERROR", "operating_status": "OFFLINE"}
    finds(engine, "lb", "held", "listener")
    polls(engine, cloud, r"loadbalancers\?")
    assert [line for line in cloud.wire.writes if "failover" not in line] == []
    assert ids(engine) == first


@pytest.mark.parametrize("name", ["listener", "member"])
def test_a_balancers_part_that_is_in_error_and_does_not_serve_is_sent_again(engine, cloud, name):
    first, wire = up(engine, cloud, BALANCER), cloud.wire
    wire.on("^PUT", lambda _, send: wire.fields.clear() or send())
    wire.fields[first[name]] = {"provisioning_status": "ERROR", "operating_status": "OFFLINE"}
    engine.until(lambda: wire.writes)
    engine.becomes("converged")
    assert [line.rpartition("/")[2] for line in wire.writes] == [first[name]]
    assert ids(engine) == first


def test_a_member_that_fails_its_monitor_is_degraded_and_a_weight_of_0_is_drift(engine, cloud):
    linked = LONE.replace("}}\n", "}, relationships: [member_of: {target: pool, drain: 0}]}\n")
    first, wire = up(engine, cloud, BALANCER, linked), cloud.wire
    for name in ("member", "lone-member_of-pool"):
        wire.fields[first[name]] = {"operating_status": "ERROR"}
        finds(engine, name, "degraded", "fails its pool's health monitor (10.0.0.")
        assert (engine.health, wire.writes) == ("degraded", [])
        wire.fields.clear()
        engine.becomes("converged")
    for name in ("member", "lone-member_of-pool"):
        at = f"load_balancer lbaas/pools/{first['pool']}/members/{first[name]}"
        cloud.do("PUT", at, {"member": {"weight": 0}})
        engine.until(lambda: cloud.get(at)["weight"] == 1)  # noqa: B023
    engine.becomes("converged")
    assert ids(engine) == first


def test_records_that_name_servers_have_not_taken_yet_are_waited_for(engine, cloud):
    named = LONE.replace("}}\n", "}, relationships: [named_in: zone]}\n")
    www = """
  www:
    type: OS::Designate::RecordSet
    properties: {zone: {get_resource: zone}, name: www, type: A, records: [192.0.2.1]}
    """
    first, wire = up(engine, cloud, ZONE, named, www), cloud.wire
    sets = cloud.list(f"dns zones/{first['zone']}/recordsets", type="A")
    for key in (first["zone"], *(each["id"] for each in sets)):
        wire.fields[key] = {"status": "ERROR", "action": "UPDATE"}
    for name in ("zone", "www", "lone-named_in-zone"):
        finds(engine, name, "converging", "name servers lag")
    engine.skip(600)
    finds(engine, "www", "degraded", "name servers lag")
    polls(engine, cloud, r"/zones(\?|$)")
    assert wire.writes == []

    engine.begin(REPAIRED + (ZONE + named + www).replace("NAME", cloud.name).replace(".1]", ".2]"))
    engine.until(lambda: any("name servers lag" in each for each in engine.waits()) and wire.writes)
    wire.fields.clear()
    engine.wait()
    assert ids(engine) == first and [line.split()[0] for line in wire.writes] == ["PUT"]


def test_a_volume_in_error_is_kept(engine, cloud):
    first = up(engine, cloud, "\n  v: {type: OS::Cinder::Volume, properties: {size: 1}}")
    for state, health in (
        ("error_extending", "degraded"),
        ("maintenance", "converging"),
        ("error", "held"),
    ):
        cloud.wire.fields[first["v"]] = {"status": state}
        finds(engine, "v", health, state)
        polls(engine, cloud, "volumes/detail")
        cloud.wire.fields.clear()
        engine.becomes("converged")
    assert cloud.wire.writes == [] and ids(engine) == first


def test_the_parts_of_a_balancer_in_error_go_only_with_it(engine, cloud):
    first, wire = up(engine, cloud, BALANCER), cloud.wire
    wire.fields[first["lb"]] = {"provisioning_status": "ERROR", "operating_status": "OFFLINE"}
    immutable = {"faultstring": f"Load Balancer {first['lb']} is immutable and cannot be updated."}
    parts = "|".join(first[name] for name in ("listener", "pool", "member"))
    wire.on(rf"^(PUT|DELETE) \S*({parts})$", lambda request, _: answer(request, 409, immutable))
    engine.up(REPAIRED + BALANCER.partition("  member:")[0], ends="UPDATE_FAILED")
    assert "have an admin fail it over" in engine.stack.reason

    listener = {"loadbalancer_id": first["lb"], "protocol": "TCP", "protocol_port": 22}
    theirs = cloud.do("POST", "load_balancer lbaas/listeners", {"listener": listener})["id"]
    engine.requests.delete(engine.stack)
    engine.wait("DELETE_FAILED")
    assert f"parts that are not being deleted: {theirs}" in engine.stack.reason
    cloud.do("DELETE", f"load_balancer lbaas/listeners/{theirs}")
    engine.until(lambda: cloud.get(f"load_balancer lbaas/listeners/{theirs}") is None)
    wire.on(r"^DELETE \S*cascade", lambda _, send: wire.fields.clear() or send())
    engine.down()
    assert cloud.list("load_balancer lbaas/pools") == []


def test_a_held_balancer_is_replaced_when_its_user_says_so(engine, cloud):
    first, wire = up(engine, cloud, BALANCER), cloud.wire
    wire.fields[first["lb"]] = {"provisioning_status": "ERROR", "operating_status": "OFFLINE"}
    parts = "|".join(first[name] for name in ("listener", "pool", "member"))
    immutable = {"faultstring": "It is immutable and cannot be updated."}
    wire.on(rf"^(PUT|DELETE) \S*({parts})$", lambda request, _: answer(request, 409, immutable))
    wire.on(r"^DELETE \S*cascade", lambda _, send: wire.fields.clear() or send())
    finds(engine, "lb", "held", "--repair")
    engine.up(REPAIRED + BALANCER, options=Options(repair=Repair.ALL))
    engine.look()
    assert not set(first.values()) & set(ids(engine).values())
    assert [each["id"] for each in cloud.list("load_balancer lbaas/pools")] == [ids(engine)["pool"]]

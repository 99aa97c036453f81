"""The autoscaler on Octavia's statistics. No traffic flows, so the test alters them on the wire."""

from tests.testcloud.wire import answer, rewritten

TIER = """
convergence: {interval: 1}
resources:
  lb: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: lb}, protocol: HTTP, protocol_port: 8080}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  web:
    type: OS::Heat::AutoScalingGroup
    properties: {min_size: 1, max_size: 4, desired_capacity: 2, resource: {type: OS::Heat::None}}
  scaler:
    type: Stoker::Autoscaler
    properties:
      group: {get_resource: web}
      metric: {pool: {get_resource: pool}}
      per_member: 50
      scale_in_after: 2
"""


def test_a_group_follows_the_connections_of_its_pools_listener(engine, cloud):
    def has(size):
        engine.until(lambda: len(engine.members("web")) == size and engine.health == "converged")

    def lacks(why):
        engine.until(lambda: why in engine.findings().get("scaler", {}).get("reason", ""))

    def busy(body):
        body["stats"]["active_connections"] += 101

    engine.up(TIER)
    has(1)
    cloud.wire.on("GET .*/stats", lambda request, send: rewritten(send(), busy))
    has(3)
    assert "for 101 open connections, at 50 per member" in engine.events("scaler")[-1][2]
    engine.up(TIER)
    cloud.wire.fields[engine.instance("pool").physical_id] = {"operating_status": "ERROR"}
    lacks("the pool serves nothing")
    cloud.wire.rules[:] = [("GET .*/stats", lambda request, send: answer(request, 503))]
    cloud.wire.fields.clear()
    lacks("503")
    assert len(engine.members("web")) == 3
    cloud.wire.rules.clear()
    has(1)

"""The health gate against Octavia, whose members' states the test alters on the wire."""

TIER = """
parameters: {release: {type: string, default: a}}
resources:
  lb: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: lb}, protocol: HTTP, protocol_port: 8080}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  check:
    type: OS::Octavia::HealthMonitor
    properties: {pool: {get_resource: pool}, type: TCP, delay: 60, timeout: 5, max_retries: 1}
  web:
    type: OS::Heat::ResourceGroup
    relationships: [member_of: {target: pool, drain: 0}]
    properties:
      count: 2
      resource_def:
        type: OS::Nova::Server
        properties:
          image: tiny
          flavor: m1.tiny
          networks: [{network: private}]
          user_data_format: SOFTWARE_CONFIG
  config: {type: OS::Heat::SoftwareConfig, properties: {group: script, config: "true"}}
  app:
    type: OS::Heat::SoftwareDeploymentGroup
    update_policy: {rolling_update: {max_batch_size: 1}}
    properties:
      servers: {get_attr: [web, refs_map]}
      config: {get_resource: config}
      input_values: {release: {get_param: release}}
      signal_transport: NO_SIGNAL
"""
LAG = 10 + 3 * (60 + 10) + 10
"""A check under way, three that fail, and a heartbeat."""


def test_online_counts_only_once_a_failing_member_would_have_lost_it(engine, cloud):
    def releases():
        return [
            engine.instance(f"app.{n}").applied.properties["input_values"]["release"] for n in "01"
        ]

    def waits(member, text):
        engine.until(lambda: any(f"pool.{member} " in w and text in w for w in engine.waits()))

    def asks_again():
        asked = len(cloud.wire.matching("GET .*/members/"))
        engine.until(lambda: len(cloud.wire.matching("GET .*/members/")) > asked + 1)

    engine.up(TIER)
    first = engine.instance("web-member_of-pool.0").physical_id
    engine.begin(TIER, release="b")
    waits(0, "to pass its monitor)")
    engine.skip(LAG - 60)
    asks_again()
    assert releases() == ["b", "a"]
    cloud.wire.fields[first] = {"operating_status": "ERROR"}
    engine.skip(60)
    waits(0, "Octavia has it as ERROR")
    assert releases() == ["b", "a"]
    cloud.wire.fields.clear()
    waits(1, "to pass its monitor)")
    assert releases() == ["b", "b"] and engine.status == "UPDATE_IN_PROGRESS"
    engine.skip(LAG)
    engine.wait()

    cloud.wire.fields[first] = {"weight": 0}
    engine.look("drifted")
    assert engine.findings()["web-member_of-pool.0"]["reason"] == "weight changed"

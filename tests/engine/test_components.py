import pytest

APP = """
parameters:
  web: {type: string, default: a}
  db: {type: string, default: a}
  size: {type: string, default: a}
  greeting: {type: string, default: hello}
convergence: {drift: repair, grace: 0}
resources:
  web:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 2
      max_size: 9
      resource:
        type: Server
        properties: {label: web, fixed: {get_param: web}, size: {get_param: size}}
  db_hosts:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 2
      max_size: 9
      resource: {type: Server, properties: {label: db, fixed: {get_param: db}}}
  config: {type: OS::Heat::SoftwareConfig, properties: {group: script, config: "true"}}
  pool: {type: Pool}
  app:
    type: Stoker::Component
    properties:
      config: {get_resource: config}
      inputs: {greeting: {get_param: greeting}}
      actions: [CREATE, UPDATE, DELETE]
    relationships:
      - hosted_on: web
      - member_of: pool
      - connects_to: db
  db:
    type: Stoker::Component
    properties: {config: {get_resource: config}}
    relationships: [hosted_on: db_hosts]
outputs:
  db: {value: {get_attr: [db, endpoints]}}
  ports: {value: {get_attr: [app, port]}}
"""


@pytest.fixture
def app(engine, world, agent):
    agent.outputs["weight"] = "7"
    engine.up(APP)
    return world.take_writes()


def endpoints(world):
    return [f"{thing['address']}:8080" for thing in world.labelled("db")]


def test_it_starts_after_what_it_connects_to_and_joins_as_it_reports(engine, world, agent, app):
    runs = [label for method, label in app if method == "CREATE"]
    assert runs == ["db", "db", "web", "web"]
    assert sorted(agent.runs[-1]["db"]) == sorted(engine.outputs["db"]) == sorted(endpoints(world))
    assert agent.runs[-1]["greeting"] == "hello"
    assert [(link["port"], link["weight"]) for link in world.pool.values()] == [(8080, 7)] * 2
    assert engine.outputs["ports"] == {"web-m1": 8080, "web-m2": 8080}
    assert engine.plan(APP) == {}


def test_it_follows_its_hosts(engine, world, app):
    engine.scale("web", 3)
    assert [method for method, _ in world.take_writes()] == ["create", "CREATE", "link"]
    engine.scale("web", 2)
    assert [method for method, _ in world.take_writes()] == ["unlink", "DELETE", "delete"]


def test_it_is_rerun_once_when_the_endpoints_change(engine, world, agent, app):
    engine.scale("db_hosts", 3)
    assert world.take_writes() == [("create", "db"), ("CREATE", "db"), *[("UPDATE", "web")] * 2]
    assert sorted(agent.runs[-1]["db"]) == sorted(endpoints(world))


@pytest.mark.parametrize(
    ("change", "each"),
    [
        ("web", ["create", "CREATE", "link", "unlink", "DELETE", "delete"]),
        ("size", ["unlink", "DELETE", "update", "CREATE", "link"]),
    ],
)
def test_it_goes_along_with_each_batch_of_its_hosts(engine, world, app, change, each):
    engine.up(APP, **{change: "b"})
    assert [method for method, _ in world.take_writes()] == each * 2


def test_an_old_host_goes_only_after_those_that_connect_to_it_have_moved(engine, world, app):
    engine.up(APP, db="b")
    batch = [("create", "db"), ("CREATE", "db"), *[("UPDATE", "web")] * 2, ("delete", "db")]
    assert world.take_writes() == batch * 2


def test_a_new_port_joins_before_the_old_one_leaves(engine, world, agent, app):
    agent.outputs["port"] = "9090"
    engine.up(APP, greeting="again")
    assert [link["port"] for link in world.pool.values()] == [9090] * 2
    assert min(world.sizes) == 2


def test_a_port_that_is_no_number_fails_it_by_name(engine, world, agent):
    agent.outputs["port"] = "eighty"
    engine.up(APP, ends="FAILED")
    assert 'it reported the port "eighty"' in engine.stack.reason and not world.pool


def test_the_host_of_a_component_that_fails_its_monitor_counts_as_broken(engine, world, agent):
    engine.up(APP.replace("member_of: pool", "member_of: {target: pool, unhealthy: replace}"))
    sick = world.labelled("web")[0]
    sick["answer"] = "500"
    engine.requests.observe(engine.stack)
    engine.until(lambda: sick["id"] not in world.things)
    engine.becomes()
    assert len(world.serving()) == 2

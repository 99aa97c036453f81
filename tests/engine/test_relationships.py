import pytest

from stoker.api.native.resource_health import links_of
from stoker.api.native.views import findings
from stoker.engine.service.requests import Options
from stoker.plugin import Ready, RelationshipType, Schema, prop

ONE = """
parameters:
  fixed: {type: string, default: a}
  size: {type: string, default: a}
  pool: {type: string, default: a}
  weight: {type: number, default: 2}
convergence: {drift: repair, grace: 0}
resources:
  server:
    type: Server
    properties: {fixed: {get_param: fixed}, size: {get_param: size}}
    relationships: [member_of: {target: pool, port: 80, weight: {get_param: weight}}]
  pool: {type: Pool, properties: {fixed: {get_param: pool}}}
"""
TIER = """
parameters:
  fixed: {type: string, default: a}
  size: {type: string, default: a}
  value: {type: string, default: a}
  least: {type: number, default: 0}
convergence: {drift: repair, grace: 0}
resources:
  web:
    type: OS::Heat::ResourceGroup
    update_policy: {rolling_update: {min_in_service: {get_param: least}}}
    relationships: [member_of: pool]
    properties:
      count: 3
      resource_def:
        type: Server
        properties:
          label: w%index%
          fixed: {get_param: fixed}
          size: {get_param: size}
          value: {get_param: value}
  pool: {type: Pool}
"""


def servers(world):
    return sorted(id for id, thing in world.things.items() if thing["label"] != "pool")


def test_a_link_is_made_after_its_ends_and_undone_before_them(engine, world):
    engine.up(ONE)
    assert world.take_writes()[-1] == ("link", "server")
    (link,) = world.pool.values()
    assert (link["port"], link["weight"]) == (80, 2)
    assert link["source_address"] == world.one("server")["address"]
    engine.down()
    assert world.take_writes()[0] == ("unlink", "server")


@pytest.mark.parametrize(
    ("change", "writes"),
    [
        ("fixed", ["create", "link", "unlink", "delete"]),
        ("pool", ["create", "link", "unlink", "delete"]),
        ("size", ["unlink", "update", "link"]),
    ],
)
def test_a_link_keeps_its_order_when_an_end_changes(engine, world, change, writes):
    engine.up(ONE)
    world.take_writes()
    planned = engine.plan(ONE, **{change: "b"})["server-member_of-pool"]
    assert planned.action == "replace"
    engine.up(ONE, **{change: "b"})
    assert [method for method, _ in world.take_writes()] == writes
    assert world.serving() == servers(world)


def test_declaring_it_from_the_other_end_or_from_both_changes_nothing(engine, world):
    forward, backward = "relationships: [member_of: pool]", "relationships: [member: server]"
    template = "resources: {{server: {{type: Server, {}}}, pool: {{type: Pool, {}}}}}"
    engine.up(template.format(forward, ""))
    world.take_writes()
    for ends in (("", backward), (forward, backward)):
        assert engine.plan(template.format(*ends)) == {}
        engine.up(template.format(*ends))
    assert world.take_writes() == []
    engine.up(template.format("", ""))
    assert world.take_writes() == [("unlink", "server")]


def test_a_link_is_observed_and_repaired(engine, world):
    engine.up(ONE)
    next(iter(world.pool.values()))["weight"] = 9
    engine.look()
    assert [link["weight"] for link in world.pool.values()] == [2]
    world.pool.clear()
    engine.look()
    assert world.serving() == servers(world)


def test_a_weight_that_the_template_does_not_give_drifts_too(engine, world):
    engine.up(TIER)
    next(iter(world.pool.values()))["weight"] = 0
    engine.look()
    assert [link["weight"] for link in world.pool.values()] == [1] * 3


def test_a_rollback_leaves_the_original_linked(engine, world):
    engine.up(ONE)
    original, failing = (
        servers(world),
        "  late: {type: Thing, depends_on: server, properties: {fail: x}}",
    )
    engine.up(ONE + failing, fixed="b", options=Options(rollback=True), ends="")
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert world.serving() == servers(world) == original


def test_it_applies_to_each_member_now_and_later(engine, world):
    engine.up(TIER)
    world.take_writes()
    engine.scale("web", 4)
    assert world.take_writes() == [("create", "w3"), ("link", "w3")]
    engine.scale("web", 3, "1")
    assert world.take_writes() == [("unlink", "w1"), ("delete", "w1")]
    assert world.serving() == servers(world)


def test_a_member_that_cannot_be_made_keeps_no_other_from_joining(engine, world):
    engine.up(TIER)
    world.faults["create", "w3"] = "wait"
    engine.scale("web", 5, then=None)
    engine.until(lambda: len(world.serving()) == 4)
    world.faults.clear()
    engine.becomes()
    assert len(world.serving()) == 5


def test_a_member_in_error_leaves_the_pool_is_replaced_and_joins(engine, world):
    engine.up(TIER)
    world.take_writes()
    world.one("w1")["error"] = "ERROR"
    engine.look()
    assert world.take_writes() == [(m, "w1") for m in ("unlink", "create", "link", "delete")]
    assert world.serving() == servers(world)


@pytest.mark.parametrize(
    ("change", "each"),
    [("fixed", ["create", "link", "unlink", "delete"]), ("size", ["unlink", "update", "link"])],
)
def test_a_rolling_change_finishes_each_member_before_the_next(engine, world, change, each):
    engine.up(TIER)
    world.take_writes()
    engine.up(TIER, **{change: "b"})
    assert world.take_writes() == [(method, f"w{n}") for n in range(3) for method in each]


def test_only_a_healthy_member_counts_toward_min_in_service(engine, world):
    engine.up(TIER, least=3)
    engine.up(TIER, least=3, size="b")
    assert min(world.sizes) == 3 and world.serving() == servers(world)


def test_a_roll_stops_at_a_member_that_never_gets_healthy_and_can_be_mended(engine, world):
    engine.up(TIER)
    world.unhealthy.add("bad")
    engine.begin(TIER, size="b", value="bad")
    engine.until(lambda: "waiting for health" in str(engine.waits()))
    engine.restart()
    engine.until(lambda: "waiting for health" in str(engine.waits()))
    assert [world.one(f"w{n}")["size"] for n in range(3)] == ["b", "a", "a"]
    engine.up(TIER, size="c", value="good")
    assert min(world.sizes) == 2 and world.serving() == servers(world)


def test_an_update_is_not_kept_waiting_by_the_broken_members_that_it_mends(engine, world):
    world.unhealthy.add("bad")
    engine.begin(TIER, value="bad")
    engine.until(lambda: len(world.pool) == 3)
    engine.up(TIER, fixed="b", value="good")
    assert world.serving() == servers(world)


PAIR = """
resources:
  front: {type: Server}
  back: {type: Server}
outputs:
"""


@pytest.mark.parametrize(
    ("outputs", "link", "linked"),
    [
        ("", "pool", ["back", "front"]),
        ("  address: {value: {get_attr: [front, address]}}", "pool", ["front"]),
        (
            "  ip: {value: {get_attr: [back, address]}}",
            "{target: pool, address_from: ip}",
            ["back"],
        ),
        ("  servers: {value: [{get_resource: back}]}", "pool", ["back"]),
    ],
)
def test_a_template_stands_for_its_address_or_its_servers(engine, world, outputs, link, linked):
    template = f"""
    resources:
      pair: {{type: pair.yaml, relationships: [member_of: {link}]}}
      pool: {{type: Pool}}
    """
    engine.up(template, files={"pair.yaml": f"heat_template_version: rocky{PAIR}{outputs}"})
    assert sorted(world.things[id]["label"] for id in world.serving()) == linked
    engine.down()


def test_a_nested_server_joins_a_pool_that_it_is_given_by_id(engine, world):
    member = """
    heat_template_version: rocky
    parameters: {pool: {type: string}}
    resources: {server: {type: Server, relationships: [member_of: {get_param: pool}]}}
    """
    template = """
    parameters: {size: {type: string, default: a}}
    resources:
      member: {type: member.yaml, properties: {pool: {get_resource: pool}}}
      pool: {type: Pool, properties: {size: {get_param: size}}}
    """
    engine.up(template, files={"member.yaml": member})
    world.take_writes()
    engine.up(template, files={"member.yaml": member}, size="b")
    assert world.take_writes() == [("unlink", "server"), ("update", "pool"), ("link", "server")]


def test_a_list_of_members_also_takes_the_relationship(engine, world):
    engine.up("""
    resources:
      listed: {type: Server}
      linked: {type: Server}
      pool: {type: Pool}
      list:
        type: OS::Neutron::LoadBalancer
        properties:
          {pool_id: {get_resource: pool}, protocol_port: 81, members: [{get_resource: listed}]}
        relationships: [member: linked]
    """)
    assert world.serving() == servers(world)
    assert {(k["target"], k["port"]) for k in world.pool.values()} == {
        (world.one("pool")["id"], 81)
    }


def test_a_template_is_a_relationship_type(engine, world):
    backed_up = """
    heat_template_version: rocky
    parameters:
      source: {type: string}
      source_name: {type: string}
      target: {type: string}
      every: {type: string, default: day}
    resources:
      job:
        type: Thing
        properties:
          label: {list_join: [-, [job, {get_param: source_name}]]}
          value: [{get_param: source}, {get_param: target}, {get_param: every}]
    """
    environment = "resource_registry: {'Stoker::Relationship::backed_up_to': backup.yaml}"
    template = TIER.replace("member_of: pool", "backed_up_to: {target: pool, every: hour}")
    engine.up(template, environment, files={"backup.yaml": backed_up})
    assert world.one("job-1")["value"] == [world.one("w1")["id"], world.one("pool")["id"], "hour"]
    world.take_writes()
    world.one("w1")["error"] = "ERROR"
    engine.look()
    assert world.take_writes() == [
        *(("delete", "job-1"), ("create", "w1"), ("create", "job-1"), ("delete", "w1"))
    ]
    engine.scale("web", 2)
    assert world.take_writes() == [("delete", "job-2"), ("delete", "w2")]


def test_a_peer_leaves_the_pool_before_its_software_is_stopped(engine, world):
    member = """
    heat_template_version: rocky
    parameters: {peers: {type: json}}
    resources:
      host: {type: Server}
      software: {type: Software, depends_on: host, properties: {value: {get_param: peers}}}
    outputs: {address: {value: {get_attr: [host, address]}}}
    """
    template = """
    resources:
      web:
        type: OS::Heat::ResourceGroup
        relationships: [member_of: pool]
        properties:
          count: 2
          resource_def: {type: member.yaml, properties: {peers: {get_attr: [web, address]}}}
      pool: {type: Pool}
    """
    engine.up(template, files={"member.yaml": member})
    world.take_writes()
    engine.scale("web", 1)
    assert world.take_writes() == [
        *(("unlink", "host"), ("delete", "software"), ("update", "software"), ("delete", "host"))
    ]


def test_abandoning_leaves_the_links(engine, world):
    engine.up(TIER)
    engine.requests.delete(engine.stack, abandon=True)
    engine.wait()
    assert len(world.serving()) == 3


def test_a_plug_in_is_a_relationship_type_with_a_name_from_either_end(engine):
    watched = {}

    class WatchedBy(RelationshipType):
        class Properties(Schema):
            source: str = prop("The server.")
            source_address: str = prop("Its address.")
            target: str = prop("The watcher.")
            every: int = prop("An option.", default=60)

        sources, inverse = ("server",), "watches"

        def create(self, ctx, props):
            ctx.id, watched[ctx.token] = ctx.token, (props.source_address, props.every)
            return Ready()

        def delete(self, ctx, props):
            del watched[ctx.id]
            return Ready()

    engine.runtime.catalog("local")._classes["Stoker::Relationship::watched_by"] = WatchedBy
    watcher = "  eye: {type: Thing, relationships: [watches: {target: web, every: 5}]}"
    engine.up(TIER + watcher)
    engine.scale("web", 4)
    addresses = [engine.world.one(f"w{n}")["address"] for n in range(4)]
    assert sorted(watched.values()) == sorted((address, 5) for address in addresses)
    engine.down()
    assert watched == {}


def test_links_are_shown_with_the_worst_first_and_then_by_path(engine, world):
    engine.up(TIER.replace("count: 3", "count: 11"))
    world.one("w7")["answer"] = "it answered 500"
    engine.look("degraded")
    state = engine.state
    found = {each.resource: each for each in findings(state)}
    links = links_of(state, state.instances[engine.instance("web").id], found)
    members = [int(each.resource.rpartition(".")[2]) for each in links]
    assert members == [7, 0, 1, 2, 3, 4, 5, 6, 8, 9, 10]

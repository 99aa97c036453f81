import pytest

from stoker.graph.builder import walk
from stoker.plugin import Failure

NODE = """
heat_template_version: 2021-04-16
parameters:
  n: {type: string}
  peers: {type: json}
  founded: {type: boolean, default: true}
  image: {type: string, default: one}
resources:
  port:
    type: Thing
    properties: {label: {list_join: ["", [port, {get_param: n}]]}, fixed: {get_param: image}}
  server:
    type: Thing
    properties:
      label: {list_join: ["", [server, {get_param: n}]]}
      fixed: [{get_resource: port}, {get_param: founded}]
  software:
    type: Software
    properties:
      label: {list_join: ["", [software, {get_param: n}]]}
      fixed: {get_resource: server}
      value: {get_param: peers}
outputs:
  address: {value: {get_attr: [port, address]}}
"""
CLUSTER = """
parameters:
  count: {type: number, default: 3}
  image: {type: string, default: one}
  policy: {type: json, default: {}}
convergence: {drift: repair, interval: 1, grace: 0}
resources:
  nodes:
    type: OS::Heat::ResourceGroup
    update_policy: {get_param: policy}
    properties:
      count: {get_param: count}
      resource_def:
        type: node.yaml
        properties:
          n: "%index%"
          image: {get_param: image}
          peers: {get_attr: [nodes, address]}
          founded: {get_attr: [nodes, founded]}
outputs:
  addresses: {value: {get_attr: [nodes, address]}}
  founded: {value: {get_attr: [nodes, founded]}}
"""
_LIST = "  list: {type: OS::Heat::Value, properties: {value: {get_attr: [nodes, address]}}}\n"
THROUGH_A_VALUE = CLUSTER.replace(
    "peers: {get_attr: [nodes, address]}", "peers: {get_attr: [list, value]}"
).replace("resources:\n", "resources:\n" + _LIST)
FILES = {"node.yaml": NODE}
ONE_BY_ONE = {"rolling_update": {"max_batch_size": 1}}


def lists(world):
    return [thing["value"] for thing in world.things.values() if thing["label"].startswith("soft")]


def all_know_all(engine, count):
    addresses = engine.outputs["addresses"]
    assert len(set(addresses)) == count
    assert lists(engine.world) == [addresses] * count
    assert len(engine.world.things) == 3 * count
    assert {i.status for i in engine.instances().values()} == {"COMPLETE"}


def software(world):
    return [(method, label[-1]) for method, label in world.take_writes() if "software" in label]


@pytest.mark.parametrize("template", [CLUSTER, THROUGH_A_VALUE])
def test_each_member_gets_the_new_list_once(engine, world, template):
    engine.up(template, files=FILES)
    all_know_all(engine, 3)
    assert sorted(software(world)) == [("create", n) for n in "012"]
    assert engine.plan(template, files=FILES) == {}
    engine.scale("nodes", 5)
    all_know_all(engine, 5)
    assert sorted(software(world)) == [
        *(("create", n) for n in "34"),
        *(("update", n) for n in "012"),
    ]
    engine.up(template, files=FILES, count=2)
    all_know_all(engine, 2)


def test_a_group_with_its_own_index_var_is_made_once(engine, world):
    template = CLUSTER.replace("%index%", "_n_").replace(
        "      count:", "      index_var: _n_\n      count:"
    )
    engine.up(template, files=FILES)
    assert {method for method, _ in world.take_writes()} == {"create"}


def test_only_what_uses_the_peers_waits_for_them(engine, world):
    world.faults["create", "port2"] = "wait"
    engine.begin(CLUSTER, files=FILES)
    engine.until(lambda: world.labels() == ["port0", "port1", "server0", "server1"])
    world.faults = {("create", "server2"): "wait"}
    engine.until(lambda: len(lists(world)) == 2)
    engine.restart()
    world.faults.clear()
    engine.wait()
    all_know_all(engine, 3)


def test_an_autoscaling_group_has_peers(engine, world):
    template = """
    resources:
      nodes:
        type: OS::Heat::AutoScalingGroup
        properties:
          min_size: 2
          max_size: 9
          resource:
            type: node.yaml
            properties: {n: x, peers: {get_attr: [nodes, outputs_list, address]}}
    outputs: {addresses: {value: {get_attr: [nodes, outputs_list, address]}}}
    """
    engine.up(template, files=FILES)
    for size in (4, 3):
        engine.scale("nodes", size)
        all_know_all(engine, size)


def test_plain_nested_stacks_know_each_other_through_two_levels(engine, world):
    wrapper = """
    heat_template_version: 2021-04-16
    parameters: {n: {type: string}, peers: {type: json}}
    resources:
      node: {type: node.yaml, properties: {n: {get_param: n}, peers: {get_param: peers}}}
    outputs: {address: {value: {get_attr: [node, address]}}}
    """
    both = "[{get_attr: [a, address]}, {get_attr: [b, address]}]"
    template = f"""
    resources:
      a: {{type: node.yaml, properties: {{n: a, peers: {both}}}}}
      b: {{type: wrapper.yaml, properties: {{n: b, peers: {both}}}}}
    outputs: {{addresses: {{value: {both}}}}}
    """
    engine.up(template, files=FILES | {"wrapper.yaml": wrapper})
    all_know_all(engine, 2)
    world.one("portb")["address"] = "moved"
    assert engine.look()["addresses"][1] == "moved"
    all_know_all(engine, 2)
    engine.down()
    assert not world.things


def test_with_a_policy_members_join_and_are_told_one_by_one(engine, world):
    world.faults["create", "software1"] = "wait"
    engine.begin(CLUSTER, files=FILES, policy=ONE_BY_ONE)
    engine.until(lambda: "nodes.1.software" in engine.instances())
    assert lists(world) == [[world.one("port0")["address"]]]
    assert not world.labelled("port2")
    world.faults.clear()
    engine.wait()
    all_know_all(engine, 3)
    world.take_writes()
    engine.scale("nodes", 5)
    all_know_all(engine, 5)
    assert software(world) == [("create", "3"), ("create", "4"), *(("update", n) for n in "0123")]


def test_a_leaver_acts_then_the_others_are_told_then_it_is_deleted(engine, world):
    engine.up(CLUSTER, files=FILES)
    world.take_writes()
    engine.scale("nodes", 2)
    writes = world.take_writes()
    assert writes[0] == ("delete", "software2")
    assert sorted(writes[1:3]) == [("update", "software0"), ("update", "software1")]
    assert writes[3:] == [("delete", "server2"), ("delete", "port2")]


def test_with_a_policy_members_leave_one_by_one(engine, world):
    engine.up(CLUSTER, files=FILES, policy=ONE_BY_ONE, count=4)
    world.take_writes()
    engine.scale("nodes", 2)
    all_know_all(engine, 2)
    told = [("update", "0"), ("update", "1")]
    assert software(world) == [("delete", "2"), *told, ("delete", "3"), *told]


@pytest.mark.parametrize("fault", ["wait", Failure("no")])
@pytest.mark.parametrize("policy", [{}, ONE_BY_ONE])
def test_a_failed_or_silent_survivor_keeps_nobody_from_leaving(engine, world, fault, policy):
    engine.up(CLUSTER, files=FILES, count=4, policy=policy)
    world.faults["update", "software0"] = fault
    engine.scale("nodes", 2, then=None)
    engine.until(lambda: len(world.things) == 6 and len(world.one("software1")["value"]) == 2)
    world.faults.clear()
    engine.becomes()
    all_know_all(engine, 2)


def test_the_peer_after_a_silent_one_has_a_whole_interval_to_answer(engine, world):
    def is_told(name):
        return engine.instance(f"nodes.{name}.software").status == "IN_PROGRESS"

    patient = CLUSTER.replace("interval: 1,", "interval: 300,")
    engine.up(patient, files=FILES, count=5, policy=ONE_BY_ONE)
    world.faults["update", "software0"] = world.faults["update", "software1"] = "wait"
    engine.scale("nodes", 3, then=None)
    engine.until(lambda: is_told(0))
    engine.skip(150)
    engine.scale("nodes", 2, then=None)  # the group is walked again, halfway through the wait
    engine.until(lambda: "from 3 to 2" in str(engine.events("nodes")))
    engine.skip(160)
    engine.until(lambda: is_told(1))
    engine.skip(200)
    del world.faults["update", "software1"]
    engine.until(lambda: len(world.one("software1")["value"]) == 2)


def test_a_leaver_goes_even_if_a_survivor_fails_the_update(engine, world):
    engine.up(CLUSTER, files=FILES)
    world.faults["update", "software0"] = Failure("no")
    engine.up(CLUSTER, files=FILES, count=2, ends="UPDATE_FAILED")
    assert not world.labelled("port2")


def test_deleting_the_group_sends_no_lists(engine, world):
    engine.up(CLUSTER, files=FILES, policy=ONE_BY_ONE)
    world.take_writes()
    engine.down()
    assert {method for method, _ in world.take_writes()} == {"delete"}


def test_a_rolling_replacement_ends_with_the_same_list_everywhere(engine, world):
    engine.up(CLUSTER, files=FILES, policy=ONE_BY_ONE)
    engine.up(CLUSTER, files=FILES, policy=ONE_BY_ONE, image="two")
    all_know_all(engine, 3)
    assert world.most_at_once == 12


def test_founded_reruns_nothing_and_is_true_for_what_is_made_later(engine, world):
    assert engine.up(CLUSTER, files=FILES, count=2)["founded"] is True
    world.take_writes()
    before = len(engine.events())
    engine.up(CLUSTER, files=FILES, count=2)
    assert (world.writes, len(engine.events())) == ([], before + 2)
    engine.scale("nodes", 3)
    assert [world.one(f"server{n}")["fixed"][1] for n in "012"] == [False, False, True]
    world.one("server0")["error"] = "dead"
    engine.look()
    assert [world.one(f"server{n}")["fixed"][1] for n in "012"] == [True, False, True]


@pytest.mark.parametrize(
    ("between", "read"),
    [
        (
            "OS::Heat::Value, properties: {value: {get_param: founded}}",
            "{get_attr: [between, value]}",
        ),
        (
            "OS::Heat::SoftwareConfig, properties: {config: {get_param: founded}}",
            "{get_resource: between}",
        ),
    ],
)
def test_a_recreated_member_joins_though_founded_comes_by_a_value_or_a_config(
    engine, world, between, read
):
    node = NODE.replace("{get_param: founded}", read)
    files = {
        "node.yaml": node.replace("resources:\n", f"resources:\n  between: {{type: {between}}}\n")
    }
    engine.up(CLUSTER, files=files, count=1)
    first = world.one("server0")["fixed"][1]
    world.take_writes()
    engine.up(CLUSTER, files=files, count=1)
    assert not world.writes
    world.one("server0")["error"] = "dead"
    engine.look()
    second = world.one("server0")["fixed"][1]
    assert second != first
    assert second is True or engine.instance("nodes.0.between").attributes["config"] == "True"


def test_a_batch_of_peers_evaluates_its_own_members_and_not_all(engine, world, monkeypatch):
    seen, evaluate = [], walk.evaluate
    monkeypatch.setattr(walk, "evaluate", lambda *a: seen.append(a[0].name) or evaluate(*a))

    def evaluations(size):
        engine.up(CLUSTER, files=FILES, policy=ONE_BY_ONE, count=1)
        seen.clear()
        engine.scale("nodes", size)
        all_know_all(engine, size)
        return len(seen)

    assert evaluations(12) / 11 < 1.25 * evaluations(3) / 2  # for each that joins


@pytest.mark.parametrize(
    ("size", "dead"), [(8, None), (3, None), (4, None), (7, "server0"), (7, "server5")]
)
def test_peers_outside_the_batch_follow_what_happens_meanwhile(engine, world, size, dead):
    engine.up(CLUSTER, files=FILES, policy=ONE_BY_ONE, count=6)
    world.faults["update", "software2"] = "wait"
    engine.scale("nodes", 7, then=None)
    engine.until(lambda: engine.instance("nodes.2.software").status == "IN_PROGRESS")
    if dead:
        world.one(dead)["error"] = "dead"
        engine.skip(2)
        engine.until(lambda: not any(each.get("error") for each in world.labelled(dead)[-1:]))
    else:
        engine.scale("nodes", size, then=None)
        engine.until(lambda: f"from 7 to {size}" in str(engine.events("nodes")))
    world.faults.clear()
    engine.becomes()
    all_know_all(engine, size)


def test_a_stuck_batch_learns_the_new_address_of_a_peer_that_was_up_to_date(engine, world):
    engine.up(CLUSTER, files=FILES, policy=ONE_BY_ONE, count=6)
    world.faults["update", "software2"] = "wait"
    engine.scale("nodes", 7, then=None)
    engine.until(lambda: engine.instance("nodes.2.software").status == "IN_PROGRESS")
    world.one("port0")["address"] = "moved"
    engine.skip(2)
    engine.until(lambda: "moved" in engine.instance("nodes.2.software").applied.properties["value"])
    world.faults.clear()
    engine.becomes()
    all_know_all(engine, 7)

"""`protect`, `replacement`, and what else keeps an update from destroying by surprise."""

import pytest

from stoker.engine.reconcile.inbox import MARK
from stoker.engine.runtime.errors import Refused
from stoker.engine.service.requests import Options
from stoker.engine.state.operations import start_operation
from stoker.graph.planner.steps import Repair
from stoker.hot.diagnostics import Invalid
from stoker.plugin import Failure
from stoker.status import DELETE
from stoker.store.records import Root
from tests.hot.rig import HEAD, Checked

DATA = """
    parameters:
      protect: {type: boolean, default: true}
      fixed: {type: number, default: 0}
      size: {type: number, default: 0}
      value: {type: number, default: 0}
    resources:
      data:
        type: Thing
        protect: {get_param: protect}
        properties: {fixed: {get_param: fixed}, size: {get_param: size}, value: {get_param: value}}
"""
FOLLOWER = """
    convergence: {replace: true, drift: repair}
    resources:
      source: {type: Thing, properties: {label: source}}
      data: {type: Thing, protect: %s, properties: {fixed: {get_attr: [source, value]}}}
"""
MEMBER = HEAD + "resources: {disk: {type: Thing, properties: {label: disk}}}"
GROUPS = {
    "OS::Heat::AutoScalingGroup": "{min_size: 0, max_size: 9, desired_capacity: %d, resource: %s}",
    "OS::Heat::ResourceGroup": "{count: %d, resource_def: %s}",
}
SHRINK = """
      shrink:
        type: OS::Heat::ScalingPolicy
        properties:
          auto_scaling_group_id: {get_resource: group}
          adjustment_type: exact_capacity
          scaling_adjustment: 0
"""


def group(kind, size, keys="", member="{type: Thing}"):
    return f"""
    resources:
      group:
        type: {kind}
        properties: {GROUPS[kind] % (size, member)}
        {keys}
"""


def by_name(text):
    return f"resource_registry: {{resources: {text}}}"


def refused(engine, message, *sources, **more):
    writes, status = list(engine.world.writes), engine.status
    with pytest.raises(Invalid, match=message):
        engine.begin(*sources, **more)
    assert (engine.world.writes, engine.status) == (writes, status)


def test_a_protected_resource_changes_in_place_only_until_an_update_of_its_own_lifts_that(
    engine, world
):
    engine.up(DATA)
    refused(engine, "data is protected, and this would replace it, since fixed", DATA, fixed=1)
    refused(engine, "data is protected, and this would rebuild it", DATA, size=1)
    refused(engine, "would delete it, since it is no longer in the template", "resources: {}")
    refused(engine, "would replace it", "resources: {data: {type: Disk}}")
    refused(engine, "in an update of its own", DATA, protect=False, fixed=1)
    with pytest.raises(Invalid, match="down --abandon"):
        engine.down()
    engine.up(DATA, value=1)
    assert engine.plan(DATA, value=1, protect=False)["data"].reason == "it is no longer protected"
    engine.up(DATA, protect=False)
    refused(engine, "would replace it", DATA, protect=True, fixed=1)
    assert {method for method, _ in world.take_writes()} == {"create", "update"}
    engine.up(DATA, protect=False, fixed=1)
    engine.down()
    assert not world.things


def test_abandoning_and_retaining_delete_nothing_so_they_are_allowed(engine, world):
    engine.up("resources: {kept: {type: Thing, protect: true, deletion_policy: Retain}}")
    engine.up(DATA)
    engine.requests.delete(engine.stack, abandon=True)
    engine.wait()
    assert world.labels() == ["data", "kept"]


def test_a_delete_that_got_past_its_check_fails_and_deletes_nothing(engine, world):
    engine.up(DATA + "      other: {type: Thing}")
    with engine.database.writing(engine.id) as tx:
        start_operation(tx, engine.stack, tx.get(Root, engine.id), DELETE, None)
        engine.worker.wake(tx, engine.id)
    engine.wait("DELETE_FAILED")
    assert "data is protected" in engine.stack.reason and world.labels() == ["data", "other"]


def test_what_failed_to_be_created_has_nothing_to_protect(engine, world):
    world.faults["create", "data"] = Failure("no room")
    engine.up(DATA, ends="FAILED")
    world.faults.clear()
    engine.up(DATA)
    assert world.labels() == ["data"]


@pytest.mark.parametrize(
    ("keys", "environment"),
    [
        ("protect: true", "{}"),
        ("", "{tier: {disk: {protect: true}}}"),
        ("", "{'t*': {protect: on}}"),
    ],
)
def test_protection_reaches_into_a_nested_stack(engine, keys, environment):
    template, files = f"resources: {{tier: {{type: m.yaml, {keys}}}}}", {"m.yaml": MEMBER}
    engine.up(template, by_name(environment), files=files)
    refused(engine, "tier.disk is protected", "resources: {}")
    refused(engine, "protected", "resources: {tier: {type: Thing}}")
    refused(engine, "tier.disk is protected", template, files={"m.yaml": HEAD + "resources: {}"})
    with pytest.raises(Invalid, match=r"tier\.disk is protected"):
        engine.requests.delete(engine.state.stacks[engine.instance("tier").inner_id])
    engine.up(template, by_name("{tier: {protect: false}}"), files=files)
    engine.down()


def test_what_holds_nothing_of_its_own_does_not_inherit_protection(engine):
    inner = HEAD + "resources: {config: {type: Software, properties: {fixed: %d}}}"
    for version in (1, 2):
        files = {"m.yaml": inner % version}
        engine.up("resources: {tier: {type: m.yaml, protect: true}}", files=files)
    assert engine.world.one("config")["fixed"] == 2


def test_a_replacement_that_no_plan_could_foresee_fails_the_update(engine, world):
    engine.up(FOLLOWER % "true")
    kept = world.one("data")
    changed = (FOLLOWER % "true").replace("label: source", "label: source, value: 2")
    engine.up(changed, ends="FAILED")
    assert "data is protected, and this would replace it" in engine.stack.reason
    assert world.one("data") is kept


def test_background_work_holds_it_and_lifting_leaves_the_change_to_the_next_update(engine, world):
    engine.up(FOLLOWER % "true")
    kept, world.one("source")["value"] = world.one("data"), "new"
    engine.look("held")
    assert "would be replaced (it is protected)" in engine.findings()["data"]["reason"]
    refused(engine, "would replace it", FOLLOWER % "true")
    engine.up(FOLLOWER.replace("replace: true, ", "") % "false")
    assert world.one("data") is kept and engine.becomes("held") is not None
    engine.up(FOLLOWER % "false")
    assert world.one("data")["fixed"] == "new"


def test_what_is_about_to_be_replaced_can_still_be_protected(engine, world):
    template = FOLLOWER.replace("replace: true, ", "")
    engine.up(template % "false")
    kept, world.one("source")["value"] = world.one("data"), "new"
    engine.look("held")
    engine.up(template % "true")
    refused(engine, "would replace it", template % "true")
    assert world.one("data") is kept


def test_a_server_that_would_take_a_protected_volume_with_it_is_kept(engine, world):
    kind = type(engine.requests.catalog().get("Server"))
    kind.deleted_with = lambda self, props: [props.value]
    template = """
        resources:
          data: {type: Disk, protect: true}
          host: {type: Server, properties: {value: {get_resource: data}, fixed: %d}}
    """
    engine.up(template % 1)
    refused(
        engine, "data is protected, and would be lost, as this would replace host", template % 2
    )
    refused(engine, "would delete host", "resources: {data: {type: Disk, protect: true}}")


@pytest.mark.parametrize("kind", GROUPS)
def test_a_protected_group_rolls_in_place_and_loses_only_its_extra_member(engine, world, kind):
    keys = "protect: true\n        update_policy: {rolling_update: {min_in_service: 2}}"
    for value in (1, 2):
        engine.up(group(kind, 2, keys, f"{{type: Thing, properties: {{value: {value}}}}}"))
    assert world.most_at_once == 3 and sorted(world.things) == ["thing-1", "thing-2"]
    refused(engine, "is protected, and this would delete it", group(kind, 1, keys))


def test_repair_never_replaces_it_but_makes_again_what_is_gone(engine, world):
    engine.up(FOLLOWER % "true")
    kept = world.one("data")
    engine.requests.tell(engine.instance("data"), MARK, {"unhealthy": True, "reason": "slow"})
    engine.becomes("held")
    refused(engine, "marked unhealthy", FOLLOWER % "true", options=Options(repair=Repair.ALL))
    assert world.one("data") is kept
    engine.requests.tell(engine.instance("data"), MARK, {"unhealthy": False, "reason": "fine"})
    del world.things[kept["id"]]
    engine.look()
    assert engine.instance("data").spec.protect and world.one("data") is not kept


@pytest.mark.parametrize(("kind", "name"), list(zip(GROUPS, ("m1", "2"), strict=True)))
def test_scaling_in_passes_over_a_protected_member(engine, kind, name):
    member, files = "{type: m.yaml}", {"m.yaml": MEMBER}
    protected = by_name(f"{{group: {{'{name}': {{disk: {{protect: true}}}}}}}}")
    engine.up(group(kind, 3, member=member) + SHRINK, protected, files=files)
    engine.scale("group", 2)
    assert name in engine.members("group") and len(engine.members("group")) == 2
    for size, *remove in ([0], [1, name]):
        with pytest.raises(Refused, match="protected"):
            engine.scale("group", size, *remove)
    engine.signal("shrink")
    engine.until(lambda: engine.members("group") == [name])
    refused(engine, "disk is protected", group(kind, 0, member=member), protected, files=files)


@pytest.mark.parametrize("first", [True, False])
def test_a_rollback_keeps_what_is_protected_with_what_that_needs_and_says_so(engine, world, first):
    if not first:
        engine.up("resources: {}")
    template = """
        resources:
          net: {type: Software}
          data: {type: Thing, protect: true, depends_on: net}
          spare: {type: Thing}
          last: {type: Thing, depends_on: [data, spare], properties: {fail: %s}}
    """
    engine.begin(template % "broken", options=Options(rollback=True))
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert world.labels() == ["data", "net"] and engine.stack.reason.endswith("data, net")
    engine.restart()
    engine.look("failing" if first else "held")
    assert "protected" in engine.findings()["data"]["reason"]
    kept = world.one("data")
    engine.up(template % "null")
    assert world.one("data") is kept and engine.becomes() == {}


def test_a_rollback_does_not_rebuild_what_is_protected(engine, world):
    template = DATA + "      last: {type: Thing, depends_on: data, properties: {fail: %s}}"
    engine.up(template % "null", protect=False)
    kind = type(engine.requests.catalog().get("Thing"))
    change = kind.change
    kind.change = lambda self, name, props, old: change(  # it can grow, and not shrink
        self, "fixed" if name == "value" and props.value < old.value else name, props, old
    )
    kept = world.one("data")
    engine.begin(template % "broken", value=1, options=Options(rollback=True))
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert world.one("data") is kept and engine.stack.reason.endswith(": data")
    assert engine.instance("data").spec.protect


@pytest.mark.parametrize(
    ("keys", "environment"),
    [("replacement: delete_first", "{}"), ("", "{'*': {replacement: delete_first}}")],
)
def test_delete_first_removes_the_old_one_after_what_is_tied_to_it(
    engine, world, keys, environment
):
    template = """
        resources:
          disk: {type: Thing, properties: {fixed: %d}, KEYS}
          mount: {type: Software, properties: {value: {get_resource: disk}}}
          child: {type: Thing, properties: {fixed: {get_resource: mount}}}
          reader: {type: Thing, properties: {value: {get_resource: disk}}}
    """.replace("KEYS", keys)
    engine.up(template % 1, by_name(environment))
    planned = engine.plan(template % 2, by_name(environment))
    first = [name for name, each in planned.items() if each.deletes_first]
    assert first == ["child", "disk", "mount"]
    world.take_writes()
    engine.up(template % 2, by_name(environment))
    writes = world.take_writes()
    assert writes[:3] == [("delete", name) for name in ("child", "mount", "disk")]
    made = [("create", name) for name in ("child", "disk", "mount")]
    assert sorted(writes[3:]) == [*made, ("update", "reader")]


@pytest.mark.parametrize("kind", GROUPS)
def test_a_group_that_deletes_first_needs_no_more_room(engine, world, kind):
    for fixed in (1, 2):
        member = f"{{type: Thing, properties: {{fixed: {fixed}}}}}"
        keys = "update_policy: {rolling_update: {max_batch_size: 1}}\n        "
        engine.up(group(kind, 3, keys + "replacement: delete_first", member))
    assert world.most_at_once == 3 and [t["fixed"] for t in world.things.values()] == [2] * 3


def test_a_nested_stack_and_a_repair_delete_first_too(engine, world):
    template = """
        convergence: {drift: repair}
        resources: {it: {type: %s, replacement: delete_first}}
    """
    for kind in ("Thing", "m.yaml", "Thing"):
        engine.up(template % kind, files={"m.yaml": MEMBER})
    old = world.one("it")
    engine.requests.tell(engine.instance("it"), MARK, {"unhealthy": True, "reason": "slow"})
    engine.until(lambda: world.things and old["id"] not in world.things)
    engine.becomes()
    assert world.most_at_once == 1 and engine.instance("it").observed.repaired_at


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("protect: maybe", '"protect" must be true or false, not "maybe"'),
        ("replacement: delete-first", '"replacement" must be create_first or delete_first'),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(line, message):
    plain = "resources: {it: {type: OS::Heat::None}}"
    in_template = Checked(plain.replace("None", f"None, {line}")).only()
    in_environment = Checked(plain, by_name(f"{{it: {{{line}}}}}")).only()
    for found in (in_template, in_environment):
        assert message in found.message and found.line and found.severity == "error"


def test_dropping_an_external_id_is_refused_so_the_thing_is_never_deleted(engine, world):
    world.things["theirs"] = {"id": "theirs", "label": "theirs", "token": ""}
    engine.up("resources: {it: {type: Thing, external_id: theirs}}")
    refused(engine, "Update to property external_id of it", "resources: {it: {type: Thing}}")
    engine.down()
    assert world.labels() == ["theirs"]


def test_a_rollback_takes_back_what_its_update_made_external(engine, world):
    engine.up("resources: {it: {type: Thing}}")
    external = f"it: {{type: Thing, external_id: {world.one('it')['id']}}}"
    failing = "last: {type: Thing, depends_on: it, properties: {fail: broken}}"
    engine.begin(f"resources: {{{external}, {failing}}}", options=Options(rollback=True))
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert world.labels() == ["it"]
    engine.down()
    assert not world.things


@pytest.mark.parametrize("kind", GROUPS)
def test_a_repair_never_resizes_and_an_update_does_unless_the_size_is_ignored(engine, world, kind):
    engine.up(group(kind, 1), options=Options(repair=Repair.ALL))
    assert len(engine.members("group")) == 1
    engine.scale("group", 4)
    for options in (Options(repair=Repair.ALL), Options(keep_sizes=True)):
        engine.up(group(kind, 1), options=options)
    failing = group(kind, 1) + "      last: {type: Thing, properties: {fail: broken}}"
    engine.begin(failing, options=Options(repair=Repair.ALL, rollback=True))
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    ignoring = "convergence: {ignore: [desired_capacity, count]}"
    for size in (1, 2):
        engine.up(group(kind, size, ignoring))
    assert len(engine.members("group")) == 4
    assert ("delete", "m1") not in world.take_writes()
    engine.scale("group", 3)
    engine.up(group(kind, 1))
    assert len(engine.members("group")) == 1
    engine.up(group(kind, 2), options=Options(keep_sizes=True))
    assert len(engine.members("group")) == 2

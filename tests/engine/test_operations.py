import time

import pytest

from stoker.engine.runtime.errors import Unsupported
from stoker.engine.service.requests import Options
from stoker.graph.planner.steps import Action
from stoker.hot.diagnostics import Invalid
from stoker.plugin import Failure, Retry

CHAIN = """
parameters:
  fixed: {type: string, default: one}
  fail: {type: string, default: ""}
resources:
  base: {type: Thing, properties: {fixed: {get_param: fixed}}}
  top: {type: Thing, properties: {value: {get_resource: base}, fail: {get_param: fail}}}
outputs:
  base: {value: {get_resource: base}}
"""
GROUP = """
parameters:
  count: {type: number, default: 3}
  fixed: {type: string, default: one}
resources:
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      resource_def: {type: member.yaml, properties: {n: "%index%", fixed: {get_param: fixed}}}
"""
MEMBER = {
    "member.yaml": """
    heat_template_version: 2021-04-16
    parameters: {n: {type: string}, fixed: {type: string}}
    resources:
      a: {type: Thing, properties: {label: {get_param: n}, fixed: {get_param: fixed}}}
      b: {type: Thing, properties: {fixed: {get_attr: [a, address]}}}
    """
}


def test_a_replacement_is_made_and_used_before_the_old_one_goes(engine, world):
    engine.up(CHAIN)
    assert world.take_writes() == [("create", "base"), ("create", "top")]
    engine.up(CHAIN, fixed="two")
    assert world.take_writes() == [("create", "base"), ("update", "top"), ("delete", "base")]
    engine.down()
    assert world.take_writes() == [("delete", "top"), ("delete", "base")]


def test_independent_resources_do_not_wait_for_each_other(engine, world):
    world.faults["create", "slow"] = "wait"
    engine.begin("resources: {slow: {type: Thing}, quick: {type: Thing}}")
    engine.until(lambda: world.labels() == ["quick"])
    world.faults.clear()
    engine.wait()


def test_a_larger_count_touches_no_other_member(engine, world):
    engine.up(GROUP, files=MEMBER)
    world.take_writes()
    before = len(engine.events())
    engine.up(GROUP, files=MEMBER, count=4)
    assert world.take_writes() == [("create", "3"), ("create", "b")]
    assert {path.split(".")[1] for path, *_ in engine.events()[before:] if "." in path} == {"3"}


def test_the_original_comes_back_after_a_failed_replacement(engine, world):
    original = engine.up(CHAIN)["base"]
    failing = CHAIN.replace("{fixed: {get_param: fixed}}", "{fixed: two, fail: no room}")
    engine.up(failing, ends="UPDATE_FAILED")
    assert engine.up(CHAIN)["base"] == original == world.one("base")["id"]


def test_a_huge_error_is_shortened(engine, world):
    engine.up(CHAIN, fail="x" * 100_000, ends="CREATE_FAILED")
    assert "characters left out" in engine.stack.reason and len(engine.stack.reason) < 5000
    engine.down()
    assert not world.things


def test_a_plan_is_what_happens(engine, world):
    engine.up(GROUP, files=MEMBER, count=2)
    assert engine.plan(GROUP, files=MEMBER, count=2) == {}
    planned = engine.plan(GROUP, files=MEMBER, count=2, fixed="two")
    replaced = {
        path: each.certain for path, each in planned.items() if each.action is Action.REPLACE
    }
    assert replaced == {
        "group.0.a": True,
        "group.1.a": True,
        "group.0.b": False,
        "group.1.b": False,
    }
    before = engine.instances()
    engine.up(GROUP, files=MEMBER, count=2, fixed="two")
    assert {path for path, i in engine.instances().items() if i.id != before[path].id} == {
        *replaced
    }


def test_a_rollback_returns_to_the_original(engine, world):
    original = engine.up(CHAIN, options=Options(rollback=True))["base"]
    engine.begin(CHAIN, fixed="two", fail="no")
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert world.one("base")["id"] == world.one("top")["value"] == original


def test_a_create_that_is_rolled_back_leaves_nothing(engine, world):
    engine.begin(CHAIN, fail="no", options=Options(rollback=True))
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert not world.things


def test_a_cancel_lets_the_running_action_end_and_starts_no_other(engine, world):
    world.faults["create", "base"] = "wait"
    engine.begin(CHAIN)
    engine.until(lambda: "base" in engine.instances())
    engine.requests.cancel(engine.stack, rollback=False)
    engine.wait("CREATE_FAILED")
    world.faults.clear()
    engine.until(lambda: engine.instance("base").status == "COMPLETE")
    assert world.labels() == ["base"]


def test_an_update_overtakes_a_running_one(engine, world):
    engine.up(CHAIN)
    world.faults["update", "top"] = "wait"
    engine.begin(CHAIN, fixed="two")
    engine.until(lambda: engine.instance("top").status == "IN_PROGRESS")
    engine.begin(CHAIN, fixed="three")
    engine.until(lambda: len(world.labelled("base")) == 3)
    world.faults.clear()
    assert engine.wait()["base"] == world.one("top")["value"] == world.one("base")["id"]


def test_a_time_out_names_what_it_waited_for(engine, world, monkeypatch):
    monkeypatch.setattr("stoker.engine.state.operations.DEFAULT_TIMEOUT_MINS", 0.01)
    world.faults["create", "top"] = "wait"
    engine.up(CHAIN, ends="CREATE_FAILED")
    assert engine.stack.reason == "Timed out waiting for top"


def test_a_passing_error_is_retried(engine, world):
    world.faults["create", "base"] = Retry("busy")
    engine.begin(CHAIN)
    engine.until(lambda: any("retrying: busy" in reason for *_, reason in engine.events()))
    world.faults.clear()
    engine.wait()


def test_a_wait_survives_a_restart(engine, world):
    world.faults["create", "top"] = "wait"
    engine.begin(CHAIN)
    engine.until(lambda: "top" in engine.instances())
    engine.restart()
    world.faults.clear()
    engine.wait()
    assert world.labels() == ["base", "top"]


def test_what_is_retained_or_external_is_never_deleted(engine, world):
    engine.up("resources: {kept: {type: Thing, deletion_policy: Retain}}")
    engine.up(f"resources: {{used: {{type: Thing, external_id: {world.one('kept')['id']}}}}}")
    engine.down()
    assert world.take_writes() == [("create", "kept")]


def test_a_failed_delete_can_be_tried_again(engine, world):
    engine.up(GROUP, files=MEMBER)
    world.faults["delete", "1"] = Failure("in use")
    engine.requests.delete(engine.stack)
    engine.wait("DELETE_FAILED")
    world.faults.clear()
    engine.down()
    assert not world.things


def test_an_immutable_property_is_refused_by_plan_and_update(engine, world):
    template = "resources: {it: {type: Thing, properties: {serial: %s}}}"
    engine.up(template % "a")
    with pytest.raises(Invalid, match="Update to properties serial is not supported"):
        engine.plan(template % "b")
    engine.up(template % "b", ends="UPDATE_FAILED")
    assert world.take_writes() == [("create", "it")]


@pytest.mark.parametrize(("action", "change"), [("replace", "fixed"), ("update", "value")])
def test_a_restricted_action_leaves_the_resource_alone(engine, world, action, change):
    environment = f"resource_registry: {{resources: {{it: {{restricted_actions: {action}}}}}}}"
    engine.up("resources: {it: {type: Thing}}", environment)
    changed = f"resources: {{it: {{type: Thing, properties: {{{change}: 1}}}}}}"
    engine.up(changed, environment, ends="UPDATE_FAILED")
    assert f"{action} is restricted" in engine.stack.reason
    assert world.take_writes() == [("create", "it")]


@pytest.mark.parametrize("action", ["create", "update", "delete"])
@pytest.mark.parametrize("path", ["base", "nested"])
def test_hooks_pause_before_and_after_each_action(engine, world, action, path):
    hooks = [f"pre-{action}", f"post-{action}"]
    environment = {"resource_registry": {"resources": {path: {"hooks": hooks}}}}
    inner = "heat_template_version: rocky\nparameters: {v: {type: string}}\n"
    files = {
        "n.yaml": inner + "resources: {base: {type: Thing, properties: {value: {get_param: v}}}}"
    }
    kinds = {"base": "Thing, properties: {value", "nested": "n.yaml, properties: {v"}
    template = "resources: {%s: {type: %s: %%s}}}" % (path, kinds[path])  # noqa: UP031
    if action != "create":
        engine.up(template % "a", environment, files=files)
    world.take_writes()
    if action == "delete":
        engine.requests.delete(engine.stack)
    else:
        engine.begin(template % "b", environment, files=files)
    for hook, writes in zip(hooks, [[], [(action, "base")]], strict=True):
        engine.until(lambda hook=hook: engine.waits() == [f"{path} (the hook {hook})"])
        engine.restart()
        time.sleep(0.05)
        assert (world.writes and world.take_writes(), engine.stack.status) == (
            writes,
            "IN_PROGRESS",
        )
        engine.signal(path, {"unset_hook": hook})
    engine.wait()


def test_suspend_goes_against_the_order_and_resume_along_it(engine, world):
    engine.up(CHAIN)
    world.take_writes()
    engine.act("SUSPEND")
    with pytest.raises(Unsupported, match="suspended"):
        engine.begin(CHAIN)
    engine.act("RESUME")
    assert [label for _, label in world.take_writes()] == ["top", "base", "base", "top"]
    engine.becomes("converged")


def test_a_check_finds_what_is_gone_and_the_next_update_replaces_it(engine, world):
    engine.up(GROUP, files=MEMBER)
    del world.things[world.one("1")["id"]]
    engine.act("CHECK", ends="CHECK_FAILED")
    assert "resources.group" in engine.stack.reason
    assert engine.instance("group.2.a").status == "COMPLETE"
    engine.up(GROUP, files=MEMBER)
    assert world.labels() == ["0", "1", "2", "b", "b", "b"]


def test_a_check_that_cannot_see_replaces_nothing(engine, world):
    original = engine.up(CHAIN)["base"]
    world.faults["observe", "base"] = Failure("401")
    engine.act("CHECK", ends="CHECK_FAILED")
    assert engine.up(CHAIN)["base"] == original


def test_a_type_that_has_only_a_schema_is_refused_before_anything_is_made(engine, world):
    with pytest.raises(Invalid, match=r"\(OS::Keystone::Role\) is not supported by this cloud"):
        engine.begin("resources: {a: {type: Thing}, v: {type: OS::Keystone::Role}}")
    assert not world.writes


def test_abandoning_does_not_wait_for_a_delete_that_is_stuck(engine, world):
    engine.up("resources: {a: {type: Thing}}")
    world.faults["delete", "a"] = "wait"
    engine.requests.delete(engine.stack)
    engine.until(lambda: engine.instance("a").execution.method == "delete")
    engine.requests.delete(engine.stack, abandon=True)
    engine.wait("DELETE_COMPLETE")
    assert world.labels() == ["a"]


def test_a_plan_says_why_something_is_deleted(engine):
    group = (
        "g: {type: OS::Heat::ResourceGroup, properties: {count: 1, resource_def: {type: Thing}}}"
    )
    engine.up(f"resources: {{a: {{type: Thing}}, {group}}}")
    engine.scale("g", 2)
    assert {path: each.reason for path, each in engine.plan(f"resources: {{{group}}}").items()} == {
        "a": "it is no longer in the template",
        "g.1": "g goes from 2 members to 1, as the template has it",
    }

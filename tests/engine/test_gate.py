"""Every sort of rollout stops at the first member that does not pass its monitor."""

import json

import pytest

from stoker.engine.service.requests import Options

RELEASE, HOSTS = {"get_param": "release"}, {"get_param": "hosts"}
ONE_BY_ONE = {"update_policy": {"rolling_update": {"max_batch_size": 1}}}
CONFIG = {"type": "OS::Heat::SoftwareConfig", "properties": {"group": "script", "config": "true"}}
IN_POOL = {"member_of": {"target": "pool", "timeout": {"get_param": "patience"}}}
SERVERS = {"replace": {"fixed": RELEASE}, "rebuild": {"size": RELEASE}, "update": {}}
SORTS = [*SERVERS, "component", "deployment group", "nested deployment"]


def deployed(kind, key, **where):
    given = {"config": {"get_resource": "config"}, key: {"release": RELEASE}}
    return {"type": kind, "properties": given | where}


def tier(sort, *, by_hand=False, pause=0, **more):
    """Three servers named w0 to w2, which a release changes in this way."""
    changed = SERVERS[sort] | {"value": RELEASE} if sort in SERVERS else {"fixed": HOSTS}
    member = {
        "server": {"type": "Server", "properties": {"label": {"get_param": "label"}, **changed}}
    }
    if sort == "nested deployment":
        on = {"server": {"get_resource": "server"}}
        member |= {
            "config": CONFIG,
            "app": deployed("OS::Heat::SoftwareDeployment", "input_values", **on),
        }
    if by_hand:
        member["member"] = {
            "type": "PoolMember",
            "properties": {"address": {"get_attr": ["server", "address"]}},
        }
    given = {"label": "w%index%", "hosts": HOSTS}
    given |= {} if sort in ("component", "deployment group") else {"release": RELEASE}
    paced = {"update_policy": {"rolling_update": {"pause_time": pause}}}
    group = {"count": 3, "resource_def": {"type": "member.json", "properties": given}}
    resources = {"pool": {"type": "Pool"}, "config": CONFIG, **more}
    resources["web"] = {"type": "OS::Heat::ResourceGroup", "properties": group, **paced}
    if sort == "component":
        resources["app"] = deployed("Stoker::Component", "inputs") | paced
        resources["app"]["relationships"] = [{"hosted_on": "web"}]
    if sort == "deployment group":
        resources["app"] = deployment_group() | paced
    if not by_hand:
        resources["app" if sort == "component" else "web"].setdefault("relationships", []).append(
            IN_POOL
        )
    parameters = {
        name: {"type": "string", "default": "1"} for name in ("release", "hosts", "label")
    }
    head = {"heat_template_version": "2021-04-16", "parameters": parameters}
    files = {"member.json": json.dumps(head | {"resources": member})}
    parameters["patience"] = {"type": "number", "default": 9999}
    return json.dumps(head | {"resources": resources}), files


def deployment_group():
    servers = {"get_attr": ["web", "refs_map"]}
    return deployed("OS::Heat::SoftwareDeploymentGroup", "input_values", servers=servers)


class Site:
    def __init__(self, engine, sort, **how):
        self.engine, self.world = engine, engine.world
        self.template, self.files = tier(sort, **how)
        self.world.unhealthy |= {"bad", "worse"}
        self.up()

    def up(self, **given):
        self.engine.up(self.template, files=self.files, **given)

    def begin(self, **given):
        self.engine.begin(self.template, files=self.files, **given)

    def stalls(self):
        """Wait until it has asked a failing monitor many times."""
        self.engine.until(lambda: "waiting for health" in str(self.engine.waits()))
        asked, real = [], self.world.passes
        self.world.passes = lambda host: asked.append(host) or real(host)
        self.engine.until(lambda: len(asked) > 2)
        del self.world.passes
        assert self.engine.status == "UPDATE_IN_PROGRESS"

    def running(self, release):
        things = list(self.world.things.values())
        return sorted(t["label"] for t in things if release in (t["value"], t.get("release")))


@pytest.mark.parametrize("by_hand", [False, True], ids=["member_of", "by hand"])
@pytest.mark.parametrize("sort", SORTS)
def test_a_bad_release_stops_at_one_member_across_a_crash_and_is_rolled_back(
    engine, world, agent, sort, by_hand
):
    site = Site(engine, sort, by_hand=by_hand)
    assert world.verified == []
    site.begin(release="bad", options=Options(rollback=True))
    site.stalls()
    engine.restart()
    site.stalls()
    assert site.running("bad") == ["w0"]
    engine.skip(3600)
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert any("Timed out" in why and "waiting for health" in why for *_, why in engine.events("s"))
    assert site.running("1") == ["w0", "w1", "w2"] and site.running("bad") == []
    world.verified.clear()
    site.up(release="2")
    assert [world.things[host]["label"] for host in world.verified] == ["w0", "w1", "w2"]
    assert engine.becomes() is not None and engine.waits() == []


@pytest.mark.parametrize("sort", ["component", "update"])
def test_trying_again_reaches_no_further_member_and_a_fix_starts_with_the_failing_one(
    engine, world, agent, sort
):
    site = Site(engine, sort)
    for release in ("bad", "bad", "worse"):
        site.up(release=release, patience=0, ends="FAILED")
        assert "did not pass its monitor within 0 s: it answered 500" in engine.stack.reason
        assert site.running(release) == ["w0"] and engine.waits() == []
    site.up(release="2")
    world.verified.clear()
    original = world.passes
    world.passes = lambda host: world.things[host]["label"] != "w2" and original(host)
    site.up(release="3", patience=0, ends="FAILED")  # the last batch is gated too
    assert site.running("3") == ["w0", "w1", "w2"]
    site.up(release="4", patience=0, ends="FAILED")
    assert site.running("4") == ["w2"]


def test_members_that_were_failing_do_not_hold_up_their_fix(engine, world, agent):
    site = Site(engine, "component")
    world.unhealthy.add("1")
    world.one("w2")["answer"] = "it answered 500"
    engine.look("degraded")
    site.up(release="2")
    assert engine.health == "converged"
    assert site.running("2") == ["w0", "w1", "w2"]


def test_a_member_must_still_pass_when_the_pause_is_over(engine, world, agent):
    site = Site(engine, "component", pause=600)
    site.begin(release="2")
    engine.until(lambda: world.verified and engine.is_idle())
    world.unhealthy.add("2")
    engine.skip(600)
    site.stalls()
    assert site.running("2") == ["w0"]


@pytest.mark.parametrize("paced", [True, False])
def test_a_host_that_awaits_its_replacement_does_not_get_the_release(engine, world, agent, paced):
    site = Site(engine, "component")
    template = json.loads(site.template)
    template["resources"]["app"]["update_policy"] = ONE_BY_ONE["update_policy"] if paced else {}
    site.template, old = json.dumps(template), set(world.things)
    site.begin(release="bad", hosts="2")
    site.stalls()
    assert site.running("bad") == ["w0"] and site.running("1") == ["w0", "w1", "w2"]
    site.up(release="2", hosts="2")
    assert site.running("2") == ["w0", "w1", "w2"] and min(world.sizes) == 3
    assert {run["release"] for run in agent.runs if run["deploy_server_id"] in old} == {"1"}


def test_new_servers_are_not_waited_for_until_their_software_can_run(engine, world, agent):
    """The deployments wait for the whole group, so only the operation's end is gated."""
    site = Site(engine, "deployment group", by_hand=True)
    world.unhealthy.add(None)
    site.up(hosts="2")
    assert len(set(world.verified)) == 3
    site.begin(hosts="3", release="bad")
    site.stalls()


def test_what_is_rerun_all_at_once_or_alone_is_gated_at_the_end(engine, world, agent):
    site = Site(engine, "component")
    template = json.loads(site.template)
    del template["resources"]["app"]["update_policy"]
    site.template = json.dumps(template)
    site.begin(release="bad", patience=0, options=Options(rollback=True))
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert site.running("1") == ["w0", "w1", "w2"] and len(world.verified) == 3


def test_background_work_stops_between_batches_too_and_goes_on_after_a_recovery(
    engine, world, agent
):
    source = {"type": "Thing", "properties": {"label": "source"}}
    template, files = tier("component", source=source)
    reading = json.loads(template)
    reading["resources"]["app"]["properties"]["inputs"]["release"] = {
        "get_attr": ["source", "value"]
    }
    engine.up(json.dumps(reading), files=files)
    world.unhealthy.add("bad")
    world.one("source")["value"] = "bad"
    engine.look("converging")
    engine.until(lambda: "waiting for health" in str(engine.waits()))
    engine.skip(3601)
    engine.becomes("failing")
    assert "the rollout has stopped" in str(engine.findings())
    assert [world.one(f"w{n}")["release"] for n in range(3)] == ["bad", None, None]
    world.unhealthy.clear()
    engine.becomes()
    assert [world.one(f"w{n}")["release"] for n in range(3)] == ["bad"] * 3

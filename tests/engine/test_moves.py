"""`moved`: a resource keeps its real thing when it is renamed, or put into or out of another."""

import json

import pytest

from stoker.engine.service import snapshots
from stoker.engine.service.requests import Options
from stoker.hot.diagnostics import Invalid, render
from tests.hot.rig import HEAD, Checked, blueprint

DISK = {"type": "Disk", "properties": {"label": "disk", "fixed": 1}}
SERVER = {"type": "Server", "properties": {"label": "server"}}
POOL = {"type": "Pool", "properties": {"label": "pool"}}
BAD = {"type": "Thing", "properties": {"fail": "no"}}


def template(*moved, **resources):
    """Each entry is on a line of its own, from the third."""
    entries = "".join(f"- {{from: {old}, to: {new}}}\n" for old, new in map(str.split, moved))
    return f"{HEAD}moved:\n{entries}resources: {json.dumps(resources)}\n"


def group(member, count=1):
    return {
        "type": "OS::Heat::ResourceGroup",
        "properties": {"count": count, "resource_def": member},
    }


def scaling(member, size=2):
    sizes = {"min_size": size, "max_size": 5}
    return {"type": "OS::Heat::AutoScalingGroup", "properties": {**sizes, "resource": member}}


def reader(name):
    return {"type": "Thing", "properties": {"label": "reader", "fixed": {"get_resource": name}}}


def pooled(resource):
    return resource | {"relationships": [{"member_of": "pool"}]}


def actions(engine, *sources, **more):
    return {path: each.action for path, each in engine.plan(*sources, **more).items()}


def real(engine):
    return {each.id: each.physical_id for each in engine.instances().values() if not each.inner_id}


NESTED = {"type": "tier.yaml"}
MOVES = {
    "a rename": (
        {"db": DISK, "app": reader("db")},
        template("db database", database=DISK, app=reader("database")),
        "database",
    ),
    "two renames": ({"a": DISK}, template("a b", "b c", c=DISK), "c"),
    "into a nested stack": ({"db": DISK}, template("db tier.disk", tier=NESTED), "tier.disk"),
    "out of one": ({"tier": NESTED}, template("tier.disk db", db=DISK), "db"),
    "a nested stack": ({"old": NESTED}, template("old tier", tier=NESTED), "tier"),
    "into a group": ({"db": DISK}, template("db disks.0", disks=group(DISK)), "disks.0"),
    "out of a group": ({"g": group(DISK)}, template("g.0 db", db=DISK, g=group(DISK, 0)), "db"),
    "into a member": ({"db": DISK}, template("db g.0.disk", g=group(NESTED)), "g.0.disk"),
    "a name with dots": ({"a.b": DISK}, template("a.b c.d", **{"c.d": DISK}), "c.d"),
    "a pool's member": (
        {"web": pooled(SERVER), "pool": POOL},
        template("web front", front=pooled(SERVER), pool=POOL),
        "front",
    ),
    "a pool's member into a group": (
        {"web": pooled(SERVER), "pool": POOL},
        template("web g.0", g=pooled(group(SERVER)), pool=POOL),
        "g.0",
    ),
    "a group in a pool": (
        {"web": pooled(scaling(SERVER)), "pool": POOL},
        template("web front", front=pooled(scaling(SERVER)), pool=POOL),
        "front",
    ),
    "a group and its pool into a nested stack": (
        {"web": pooled(scaling(SERVER)), "pool": POOL},
        template("web tier.web", "pool tier.pool", tier={"type": "web.yaml"}),
        "tier.web",
    ),
}
FILES = {
    "tier.yaml": template(disk=DISK),
    "web.yaml": template(web=pooled(scaling(SERVER)), pool=POOL),
}


@pytest.mark.parametrize(("before", "after", "path"), MOVES.values(), ids=MOVES)
def test_a_move_and_its_revert_make_no_call(engine, world, before, after, path):
    engine.up(template(**before), files=FILES)
    things, paths = real(engine), set(engine.instances())
    world.take_writes()
    planned = engine.plan(after, files=FILES)
    assert planned[path].action == "move" and planned[path].origin
    assert all(each.action == "move" or each.is_scope for each in planned.values())
    engine.up(after, files=FILES)
    assert path in engine.instances() and real(engine) == things
    assert engine.plan(after, files=FILES) == {}
    engine.restart()
    assert all(each.action == "move" or each.is_scope for each in engine.revert().changes)
    assert set(engine.instances()) == paths
    engine.revert(2)
    assert path in engine.instances() and real(engine) == things and not world.writes
    engine.down()
    assert not world.things and not world.pool


def test_a_move_with_a_change_shows_both(engine, world):
    engine.up(template(db=DISK))
    changed = {"type": "Disk", "protect": True, "properties": DISK["properties"] | {"value": 2}}
    (step,) = engine.plan(template("db data", data=changed)).values()
    assert (step.action, step.origin) == ("update", ("db",))
    engine.up(template("db data", data=changed))
    engine.up(template("data store", store=changed))
    assert world.take_writes() == [("create", "disk"), ("update", "disk")]
    assert engine.events("store") == [("store", "UPDATE_COMPLETE", "moved from data")]


def test_a_made_up_name_and_a_signal_url_stay(engine):
    handle = {"type": "OS::Heat::WaitConditionHandle"}
    config = {"type": "OS::Heat::SoftwareConfig", "properties": {"config": "true"}}
    engine.up(template(handle=handle, config=config))
    before = engine.instance("handle")
    engine.up(template("handle h", "config c", h=handle, c=config))
    after = engine.instance("h")
    assert (after.id, after.attributes) == (before.id, before.attributes)
    assert engine.instance("c").spec.first_name == "s-config"
    engine.signal("h", {"status": "SUCCESS"})


def test_an_entry_of_a_members_template_moves_each_and_a_revert_later_ones_too(engine, world):
    old, new = template(a=SERVER), template("a b", b=SERVER)
    engine.up(template(g=scaling(NESTED)), files={"tier.yaml": old})
    engine.up(template("g web", web=scaling(NESTED)), files={"tier.yaml": new})
    engine.scale("web", 3)
    assert world.take_writes() == [("create", "server")] * 3
    engine.revert()
    assert {"g.m1.a", "g.m2.a", "g.m3.a"} < engine.instances().keys() and not world.writes


def test_an_entry_does_nothing_if_its_source_is_absent_or_still_there(engine):
    engine.up(template("gone db", db=DISK))
    assert actions(engine, template("gone db", db=DISK)) == {}
    assert actions(engine, template("db copy", db=DISK, copy=DISK)) == {"copy": "create"}


REFUSALS = {
    "another type": (
        template("db x", x=SERVER),
        "of the type Disk, and that is of the type Server",
    ),
    "a name in use": (template("db other", other=DISK), "that name is in use"),
    "no such name": (template("db dta", data=DISK), 'did you mean "data"'),
    "two onto one": (template("other x", "db x", x=DISK), "other moves there too"),
    "a holder in use": (template("db other.disk", other=NESTED), "in use by a resource of another"),
    "out of scaling": (template("web.m1 x", x=DISK, web=scaling(DISK)), "do not move alone"),
    "into scaling": (template("db g.m1", g=scaling(DISK)), "do not move alone"),
    "a circle": (template("db other", "other db", db=DISK), "circle: db -> other -> db"),
    "two ways": (template("db x", "db y", x=DISK), "cannot move to both x and y"),
}


def test_a_wrong_move_is_refused_with_its_line_and_changes_nothing(engine):
    engine.up(template(db=DISK, other=DISK, web=scaling(DISK)))
    for text, words in REFUSALS.values():
        with pytest.raises(Invalid) as refused:
            engine.begin(text, files=FILES)
        (report,) = (each for each in refused.value.reports if each.severity == "error")
        assert words in render(report)
        assert (report.file, report.line) == ("main.yaml", 2 + text.count("{from"))
    assert engine.history() == ["CREATE_COMPLETE"]


@pytest.mark.parametrize(
    "moved",
    ["{a: b}", "[a]", "[{from: a}]", "[{from: a, to: {get_param: p}}]", "[{from: a, to: a}]"],
)
def test_a_misshapen_section_is_an_error(moved):
    assert Checked(f"moved: {moved}").only().line == 2


def test_a_rollback_moves_back(engine, world):
    engine.up(template(db=DISK))
    failing = template("db tier.disk", tier=NESTED, bad=BAD)
    engine.begin(failing, files=FILES, options=Options(rollback=True))
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    assert list(engine.instances()) == ["db"]
    assert [write for write in world.take_writes() if write[1] == "disk"] == [("create", "disk")]


def test_the_old_template_takes_back_the_move_of_a_failed_update(engine, world):
    engine.up(template(db=DISK))
    engine.up(template("db data", data=DISK, bad=BAD), ends="FAILED")
    assert actions(engine, template(db=DISK)) == {"db": "move", "bad": "delete"}
    engine.up(template("db store", store=DISK))
    assert [write for write in world.take_writes() if write[1] == "disk"] == [("create", "disk")]


def test_a_revert_gives_a_name_back_that_another_has_taken(engine, world):
    newer = {"type": "Disk", "properties": {"label": "newer", "fixed": 1}}
    engine.up(template(db=DISK))
    first = engine.instance("db").physical_id
    engine.up(template("db old", old=DISK))
    engine.up(template(old=DISK, db=newer))
    engine.revert(1)
    assert engine.instance("db").physical_id == first and world.labels() == ["disk"]


def test_what_has_moved_is_deleted_in_order_though_its_update_failed(engine, world):
    engine.up(template(db=DISK, app=reader("db")))
    inner = template(app=reader("x") | {"properties": {"label": "reader"}})
    tier = {"type": "app.yaml", "depends_on": "bad"}
    failing = template("app tier.app", db=DISK, bad=BAD, tier=tier)
    engine.up(failing, files={"app.yaml": inner}, ends="FAILED")
    world.faults["delete", "reader"] = "wait"
    engine.requests.delete(engine.stack)
    engine.until(lambda: "bad" not in engine.instances())
    assert engine.instance("db").action == "CREATE"
    world.faults.clear()
    engine.wait()


def test_a_plan_suggests_the_entry_for_a_rename(engine):
    engine.up(template(db=DISK, app=reader("db"), g=group(NESTED, 2)), files=FILES)
    renamed = template(data=DISK, app=reader("data"), g=group(NESTED, 2), more=SERVER)
    bundle = blueprint(renamed, files={"tier.yaml": template(volume=DISK)}).bundle
    found = engine.requests.plan_update(engine.stack, bundle, Options())
    assert sorted((each.file, each.hint.partition(": ")[2]) for each in found.reports) == [
        ("main.yaml", "moved: [{from: db, to: data}]"),
        ("tier.yaml", "moved: [{from: disk, to: volume}]"),
    ]


def test_a_member_that_a_failed_update_has_moved_out_is_not_made_again(engine, world):
    repairs = "convergence: {drift: repair}\n"
    engine.up(template(g=group(DISK), web=SERVER) + repairs)
    failing = template("g.0 db", db=DISK, g=group(DISK, 0), web=SERVER, bad=BAD)
    engine.up(failing + repairs, ends="FAILED")
    del world.things[engine.instance("web").physical_id]
    engine.requests.observe(engine.stack)
    engine.until(lambda: world.labelled("server") and engine.is_idle())
    assert len(world.labelled("disk")) == 1


def test_components_and_deployments_follow_their_hosts(engine, agent):
    def stack(*moved, host):
        run = {"config": {"get_resource": "config"}}
        app = {"type": "Stoker::Component", "properties": run}
        config = {"type": "OS::Heat::SoftwareConfig", "properties": {"config": "true"}}
        app["relationships"] = [{"hosted_on": host}, {"member_of": "pool"}]
        return template(*moved, config=config, app=app, pool=POOL, **{host: group(SERVER, 2)})

    engine.up(stack(host="web"))
    things = real(engine)
    assert set(actions(engine, stack("web front", host="front")).values()) == {"move"}
    engine.up(stack("web front", host="front"))
    assert real(engine) == things


def test_a_wrapper_counts_as_what_it_wraps(engine, world):
    mapped = "resource_registry: {Disk: wrapper.yaml}"
    wrapper = {"wrapper.yaml": template(it={"type": "Disk"}) + "wraps: it\n"}
    engine.up(template(db=DISK))
    engine.up(template("db data", data=DISK), mapped, files=wrapper)
    assert sorted(engine.instances()) == ["data", "data.it"]
    engine.up(template("data store", store=DISK))
    assert list(engine.instances()) == ["store"] and world.take_writes() == [("create", "disk")]


def test_a_restore_moves_back(engine, world):
    engine.up(template(db=DISK))
    taken = snapshots.take(engine.requests, engine.stack, "before", {})
    engine.wait()
    engine.up(template("db data", data=DISK))
    snapshots.restore(engine.requests, engine.stack, taken.document.id)
    engine.wait()
    assert list(engine.instances()) == ["db"] and world.take_writes() == [("create", "disk")]

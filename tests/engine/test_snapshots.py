"""Snapshots of stacks, and `deletion_policy: Snapshot`, on a cloud in a dictionary."""

import dataclasses
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stoker.engine.runtime import clock
from stoker.engine.runtime.errors import Refused
from stoker.engine.service import snapshots
from stoker.engine.service.requests import Options
from stoker.hot.diagnostics import Invalid
from stoker.plugin import Failure, Gone, NotReady, Ready, Retry
from stoker.store import documents
from stoker.store.records import Document
from tests.support.engine import Engine
from tests.support.world import types_of

PAIR = """
resources:
  host: {type: Host}
  data: {type: Drive}
  mount: {type: Thing, properties: {value: {get_resource: host}, fixed: {get_resource: data}}}
"""
GROUPS = """
resources:
  data: {type: Drive}
  tier:
    type: OS::Heat::AutoScalingGroup
    properties: {min_size: 1, max_size: 5, desired_capacity: 2, resource: {type: member.yaml}}
"""
MEMBER = {"member.yaml": "heat_template_version: 2021-04-16\nresources: {host: {type: Host}}"}
FINAL = "resources: {data: {type: Drive, deletion_policy: %s, properties: {fixed: %s}}}"


def furnish(engine):
    """Each thing has `content`, and the world has `copies` of it, by their ids."""
    world = engine.world
    vars(world).setdefault("copies", {})

    def act(method, ctx):
        if isinstance(fault := world.faults.get((method, ctx.name)), Exception):
            raise fault
        return fault and NotReady(0.02)

    class Drive(types_of(world)["Disk"]):
        role = "volume"

        def create(self, ctx, props):
            return self._fill(ctx, super().create(ctx, props))

        def update(self, ctx, props, old):
            return self._fill(ctx, super().update(ctx, props, old))

        def _fill(self, ctx, answer):
            if ctx.restore_from and isinstance(answer, Ready):
                world.things[ctx.id]["content"] = world.copies[ctx.restore_from.id]["content"]
            return answer

        def snapshot(self, ctx, props, snapshot):
            key = f"copy-{snapshot.token}"
            if ctx.id not in world.things:
                return Gone()
            world.copies.setdefault(key, {"content": world.things[ctx.id].get("content")})
            if waiting := act("snapshot", ctx):  # so the id is not known yet
                return waiting
            snapshot.id = key
            return Ready()

        def verify_snapshot(self, ctx, props, snapshot):
            return Ready() if snapshot.id in world.copies else Gone()

        def delete_snapshot(self, ctx, props, snapshot):
            if waiting := act("delete_snapshot", ctx):
                return waiting
            world.copies.pop(f"copy-{snapshot.token}", None)
            return Ready()

        def snapshot_refusal(self, props, *, final):
            return "it is odd" if props.value == "odd" else None

        def restore_replaces(self, props, old, snapshot):
            return props.value == "afresh"

    class Host(Drive):
        holds_data, has_disk, role = False, True, "server"

    engine.add_types(Drive, Host)


@pytest.fixture(autouse=True)
def _furnished(engine):
    furnish(engine)


def restart(engine):
    """The stack's pass is not lost, but all that it had in memory is."""
    engine.stop()
    worker_start, type(engine.worker).start = type(engine.worker).start, lambda self: None
    try:
        engine.start()
    finally:
        type(engine.worker).start = worker_start
    furnish(engine)
    engine.worker.start()


def begin(engine):
    return snapshots.take(engine.requests, engine.stack, "name", {}).document.id


def take(engine, ends="COMPLETE"):
    snapshot = begin(engine)
    engine.wait(f"SNAPSHOT_{ends}")
    assert statuses(engine)[snapshot] == f"CREATE_{ends}"
    return snapshot


def restore(engine, snapshot, ends="COMPLETE"):
    snapshots.restore(engine.requests, engine.stack, snapshot)
    engine.wait(f"RESTORE_{ends}")


def statuses(engine):
    found = snapshots.listed(engine.requests, engine.stack)
    return {s.document.id: f"{s.manifest['action']}_{s.manifest['status']}" for s in found}


def disks(engine):
    found = engine.instances().items()
    return {
        path: engine.world.things[i.physical_id] for path, i in found if i.type in ("Host", "Drive")
    }


def write(engine, text):
    for path, thing in disks(engine).items():
        thing["content"] = f"{text} {path}"
    return contents(engine)


def contents(engine):
    return {path: thing.get("content") for path, thing in disks(engine).items()}


def test_a_restore_brings_back_each_disk_and_member_and_can_be_repeated(engine, world):
    engine.up(GROUPS, files=MEMBER)
    engine.scale("tier", 3)
    saved, snapshot, first = write(engine, "old"), take(engine), disks(engine)["data"]["id"]
    assert len(saved) == len(world.copies) == 4
    for size in (1, 5):
        engine.scale("tier", size)
        write(engine, "new")
        restore(engine, snapshot)
        assert contents(engine) == saved and disks(engine)["data"]["id"] == first
        assert engine.stack.reason == "Stack RESTORE completed successfully"
    assert len(world.things) == 4

    snapshots.delete(engine.requests, engine.stack, snapshot)
    engine.until(lambda: statuses(engine) == {})
    assert world.copies == {}
    written = write(engine, "since")
    engine.up(GROUPS.replace("capacity: 2", "capacity: 3"), files=MEMBER)
    assert contents(engine) == written


def test_a_restore_makes_again_what_is_gone_and_repair_does_not_restore(engine, world):
    source = "convergence: {drift: repair, replace: true}\n" + PAIR
    engine.up(source)
    saved, snapshot = write(engine, "old"), take(engine)
    del world.things[disks(engine)["data"]["id"]]
    restore(engine, snapshot)
    assert contents(engine) == saved
    del world.things[lost := disks(engine)["host"]["id"]]
    engine.requests.observe(engine.stack)
    engine.until(lambda: engine.instance("host").physical_id not in (lost, None))
    engine.becomes()
    assert contents(engine) == saved | {"host": None}


def test_a_server_boots_only_once_its_volume_is_restored(engine, world):
    engine.up(PAIR)
    snapshot, world.faults["update", "data"] = take(engine), "wait"
    world.take_writes()
    snapshots.restore(engine.requests, engine.stack, snapshot)
    engine.until(lambda: engine.instance("data").status == "IN_PROGRESS")
    with pytest.raises(Refused, match="while it is being restored"):
        snapshots.delete(engine.requests, engine.stack, snapshot)
    world.faults.clear()
    engine.wait("RESTORE_COMPLETE")
    assert world.take_writes() == [("update", "data"), ("update", "host")]


def test_a_restore_that_fails_is_not_called_rolled_back(engine, world):
    engine.up(PAIR, options=Options(rollback=True))
    saved, snapshot = write(engine, "old"), take(engine)
    write(engine, "new")
    world.faults["update", "host"] = Failure("no")
    restore(engine, snapshot, "FAILED")
    world.faults.clear()
    restore(engine, snapshot)
    assert contents(engine) == saved


def test_a_restore_changes_nothing_if_a_copy_is_gone(engine, world):
    engine.up(PAIR)
    snapshot, written = take(engine), write(engine, "new")
    lost, _ = world.copies.popitem()
    restore(engine, snapshot, "FAILED")
    assert f"{lost} is gone" in engine.stack.reason and contents(engine) == written
    assert statuses(engine) == {snapshot: "CREATE_COMPLETE"}


@pytest.mark.parametrize("how", ["in place", "afresh"])
def test_protect_refuses_a_restore_until_it_is_lifted_and_is_then_put_back(engine, how):
    source = "resources: {data: {type: Drive, protect: %s, properties: {value: %s}}}"
    engine.up(source % ("true", how))
    saved, snapshot, written = write(engine, "old"), take(engine), write(engine, "new")
    with pytest.raises(Invalid, match="data is protected"):
        restore(engine, snapshot)
    assert contents(engine) == written
    engine.up(source % ("false", how))
    restore(engine, snapshot)
    assert contents(engine) == saved
    with pytest.raises(Invalid, match="data is protected"):
        engine.down()


def test_a_snapshot_that_lacks_a_disk_fails_and_leaks_nothing(engine, world):
    engine.up(PAIR)
    world.faults["snapshot", "data"] = Failure("the store is full")
    snapshot = take(engine, "FAILED")
    assert engine.stack.reason == "Resource SNAPSHOT failed: data: the store is full"
    assert {i.status for i in engine.instances().values()} == {"COMPLETE"}
    with pytest.raises(Refused, match="Restoring incomplete snapshot"):
        restore(engine, snapshot)

    world.faults["delete_snapshot", "host"] = Failure("it is in use")
    snapshots.delete(engine.requests, engine.stack, snapshot)
    engine.until(lambda: statuses(engine) == {snapshot: "DELETE_FAILED"})
    engine.requests.delete(engine.stack)
    engine.wait("DELETE_FAILED")
    assert "host: it is in use" in engine.stack.reason and len(world.copies) == 1
    world.faults.clear()
    engine.down()
    with engine.database.reading() as tx:
        kinds = ("snapshot", "snapshot manifest")
        assert [documents.search(tx, "project", kind) for kind in kinds] == [[], []]
    assert world.copies == {}


def test_a_snapshot_fails_for_what_is_gone_or_too_slow(engine, world):
    engine.up(PAIR)
    world.faults["snapshot", "data"] = Retry("later")
    del world.things[disks(engine)["host"]["id"]]
    snapshot = begin(engine)
    engine.until(
        lambda: world.copies and ("host", "SNAPSHOT_FAILED", "it is gone") in engine.events()
    )
    with pytest.raises(Refused, match="in-progress snapshot"):
        snapshots.delete(engine.requests, engine.stack, snapshot)
    engine.skip(3601)
    engine.wait("SNAPSHOT_FAILED")
    (found,) = snapshots.listed(engine.requests, engine.stack)
    assert found.manifest["status"] == "FAILED"
    assert "host: it is gone" in found.manifest["reason"]
    assert "data: it timed out" in found.manifest["reason"]
    engine.down()
    assert world.copies == {}


def test_a_suspended_stack_can_be_saved_and_an_abandoned_one_leaves_its_disks(engine, world):
    engine.up(PAIR)
    engine.act("SUSPEND")
    take(engine)
    engine.act("RESUME")
    assert not any(thing["suspended"] for thing in world.things.values())
    engine.requests.delete(engine.stack, abandon=True)
    engine.wait()
    told = " ".join(reason for _, _, reason in engine.events() if "left in place: " in reason)
    assert len(world.copies) == 2 and all(key in told for key in world.copies)


@pytest.mark.parametrize(
    ("resource", "why"),
    [
        ("{type: Machine}", "Machine has a disk"),
        ("{type: Drive, properties: {value: odd}}", "it is odd"),
    ],
)
def test_what_cannot_be_saved_is_refused_by_name(engine, resource, why):
    with pytest.raises(Invalid, match='"Snapshot" deletion policy not supported'):
        engine.up("resources: {r: {deletion_policy: Snapshot, " + resource[1:] + "}")
    engine.up(f"resources: {{r: {resource}}}")
    with pytest.raises(Refused, match=f"r: {why}"):
        begin(engine)
    assert statuses(engine) == {}


def test_a_snapshot_of_the_first_release_opens_and_says_that_it_has_no_disks(engine):
    engine.up(PAIR)
    body = {"name": "old", "bundle": dataclasses.asdict(engine.requests.bundle_of(engine.stack))}
    where = {"project": "project", "kind": "snapshot", "subject": engine.id}
    old = Document(id=str(uuid.uuid4()), created_at=clock.now(), body=body | {"data": {}}, **where)
    with engine.database.writing(None) as tx:
        tx.insert([old])
    written = write(engine, "new")
    assert statuses(engine) == {old.id: "CREATE_COMPLETE"}
    restore(engine, old.id)
    assert "holds no disk of host, data" in engine.stack.reason and contents(engine) == written
    snapshots.delete(engine.requests, engine.stack, old.id)
    assert statuses(engine) == {}


def test_a_replacement_and_a_delete_first_save_the_disk_and_say_where(engine, world):
    engine.up(FINAL % ("Delete", 1))
    write(engine, "first")
    engine.up(FINAL % ("Snapshot", 2))
    write(engine, "second")
    engine.down()
    assert [copy["content"] for copy in world.copies.values()] == ["first data", "second data"]
    said = [reason for _, _, reason in engine.events("data") if "saved" in reason]
    assert said == [f"its disk is saved as {key}" for key in world.copies] and not world.things


@pytest.mark.parametrize("fault", [Failure("the store is full"), "wait"])
def test_what_could_not_be_saved_is_not_deleted_and_goes_back_into_service(engine, world, fault):
    engine.up(FINAL % ("Snapshot", 1))
    written, world.faults["snapshot", "data"] = write(engine, "kept"), fault
    engine.requests.delete(engine.stack)
    engine.until(lambda: world.copies)
    engine.skip(3601 * (fault == "wait"))
    engine.wait("DELETE_FAILED")
    engine.up(FINAL % ("Snapshot", 1))
    assert contents(engine) == written and len(world.things) == 1
    world.faults.clear()
    write(engine, "later")
    engine.down()
    assert list(world.copies.values()) == [{"content": "later data"}]


def test_a_delete_that_is_tried_again_keeps_one_copy_and_the_newest(engine, world):
    engine.up(FINAL % ("Snapshot", 1))
    world.faults["delete", "data"] = refusal = Failure("it is in use")
    refusal.untouched = True
    engine.requests.delete(engine.stack)
    engine.wait("DELETE_FAILED")
    write(engine, "newest")
    world.faults.clear()
    engine.down()
    assert list(world.copies.values()) == [{"content": "newest data"}]


def test_another_policy_frees_a_replaced_resource_that_cannot_be_saved(engine, world):
    engine.up(FINAL % ("Snapshot", 1))
    world.faults["snapshot", "data"] = Failure("it is broken")
    engine.up(FINAL % ("Snapshot", 2), ends="FAILED")
    assert "could not be saved, so it is not deleted: it is broken" in engine.stack.reason
    assert len(world.things) == 2
    engine.up(FINAL % ("Delete", 2))
    assert len(world.things) == 1


def test_a_member_that_is_scaled_in_is_saved_and_what_is_half_made_is_not(engine, world):
    member = MEMBER["member.yaml"].replace("Host", "Host, deletion_policy: Snapshot")
    engine.up(GROUPS, files={"member.yaml": member})
    write(engine, "of")
    engine.scale("tier", 1)
    assert list(world.copies.values()) == [{"content": "of tier.m1.host"}]
    failing = "resources: {r: {type: Drive, deletion_policy: Snapshot, properties: {fail: bad}}}"
    engine.up(failing, ends="FAILED")
    engine.down()
    assert len(world.copies) == 2 and not world.things


STEPS = st.tuples(
    st.sampled_from(["take", "take", "restore", "delete", "replace"]),
    st.sampled_from(["", "restart", "restart", "fail"]),
)


@settings(max_examples=6)
@given(steps=st.lists(STEPS, min_size=3, max_size=5), hasty=st.booleans())
def test_no_history_loses_a_disk_or_doubles_or_leaks_a_copy(tmp_path_factory, steps, hasty):
    engine = Engine(tmp_path_factory.mktemp("history"))
    try:
        furnish(engine)
        play(engine, steps, hasty)
    finally:
        engine.stop()


def play(engine, steps, hasty):
    world, saved, failed = engine.world, {}, 0
    engine.up(PAIR)
    for number, (step, trouble) in enumerate(steps):
        written, snapshot = write(engine, number), next(iter(saved), None)
        method = {"take": "snapshot", "delete": "delete_snapshot"}.get(step, "update")
        fails = trouble == "fail" and step == "take"
        world.faults[method, "host"] = Failure("no") if fails else "wait" if trouble else None
        if step == "take":
            snapshot = begin(engine)
            saved |= {} if fails else {snapshot: written}
            failed += fails
        elif step == "replace" or snapshot is None:
            engine.begin(PAIR.replace("Drive", f"Drive, properties: {{fixed: {number}}}"))
        elif step == "restore":
            snapshots.restore(engine.requests, engine.stack, snapshot)
        else:
            snapshots.delete(engine.requests, engine.stack, snapshot)
            del saved[snapshot]
        if fails:
            engine.wait("FAILED")
        elif trouble:
            restart(engine)
        world.faults.clear()
        engine.wait("FAILED" if fails else "COMPLETE")
        engine.until(lambda: len(statuses(engine)) == len(saved) + failed)  # noqa: B023
        assert len(world.copies) == 2 * (len(saved) + failed) and len(world.things) == 3
        assert step != "restore" or snapshot is None or contents(engine) == saved[snapshot]
    if hasty:
        world.faults["snapshot", "host"] = "wait"
        begin(engine)
    engine.down()
    assert world.copies == world.things == {}


def test_data_that_is_no_disk_is_named_as_left_out(engine):
    engine.up("resources: {zone: {type: Disk}}")
    take(engine)
    (taken,) = snapshots.listed(engine.requests, engine.stack)
    assert "is not saved: zone" in taken.manifest["reason"]

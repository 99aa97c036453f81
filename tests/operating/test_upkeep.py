"""Upgrades, backups, keys and retention."""

import gzip
import itertools
import json
import shutil
import subprocess
import time

import httpx
import pytest

from stoker.engine.reconcile.inbox import ANSWER
from stoker.engine.runtime import clock
from stoker.engine.runtime.process import Retention
from stoker.engine.service import backup
from stoker.engine.workers import retention
from stoker.store import keys, stacks, tables
from stoker.store.database import Database
from stoker.store.errors import Outage
from stoker.store.migrations import HEAD
from tests.operating import kept, kept_work
from tests.support.engine import Engine
from tests.support.server import Stoker, eventually
from tests.support.world import World

FORMATS = sorted(path.stem for path in kept.FOLDER.glob("*.json"))


def carries_on(stoker, outputs):
    """All is as it was, an old signal URL works, and the stacks can be deleted."""
    assert {name: stoker.json("outputs", name) for name in outputs} == outputs
    assert {each["name"] for each in stoker.json("list")} == {*outputs, "waiting"}
    assert stoker.json("plan", "settled", "--existing")["changes"] == []
    history = stoker.json("history", "settled")
    assert [(each["revision"], each["status"]) for each in history] == [(1, "CREATE_COMPLETE")]
    signal = httpx.URL(outputs["settled"]["url"]).copy_with(port=httpx.URL(stoker.url).port)
    httpx.post(signal, trust_env=False).raise_for_status()
    eventually(lambda: len(stoker.json("outputs", "settled")["secrets"] or ()) == 3)
    assert set(stoker.json("outputs", "settled")["secrets"]) > set(outputs["settled"]["secrets"])
    for name in (*outputs, "waiting"):
        stoker.run("down", name)


def test_this_format_has_a_kept_database():
    assert HEAD in FORMATS


@pytest.mark.parametrize("format_", FORMATS)
def test_a_database_of_each_format_opens_whole(stoker, database_url, format_):
    stoker.home.mkdir()
    (stoker.home / "encryption.key").write_bytes(kept.KEY)
    old = stoker.folder / "db"
    old.write_bytes(gzip.decompress((kept.FOLDER / f"{format_}.db.gz").read_bytes()))
    if database_url.startswith("postgresql"):
        stoker.run("restore", old, "--db", database_url, "--no-pause")
    stoker.serve("--db", database_url)
    carries_on(stoker, json.loads((kept.FOLDER / f"{format_}.json").read_text()))


@pytest.mark.parametrize("archive", sorted(kept_work.FOLDER.glob("*.gz")), ids=lambda p: p.name)
def test_work_that_an_earlier_release_left_under_way_goes_on(tmp_path, archive):
    subprocess.run(["tar", "-xzof", archive, "-C", tmp_path], check=True)
    facts, world = json.loads((tmp_path / "facts.json").read_text()), World()
    clock.set_offset(facts["time"] - time.time())
    world.things, world._serial = facts["things"], itertools.count(100)
    world.faults = {("update", "slow"): "wait", ("create", "m2"): "wait"}
    engine = Engine(tmp_path, world=world)
    try:
        engine.id = facts["held"]
        assert engine.findings().keys() == {"reader", "drifted"}
        engine.look("held")
        for name, finding in engine.findings().items():
            finding["reason"] = finding["reason"].partition("; `stoker up ")[0]
            assert finding.items() >= facts["findings"][name].items()

        engine.id = facts["busy"]
        assert engine.history() == ["CREATE_COMPLETE", "UPDATE_IN_PROGRESS"]
        hooks = {f"{name} (the hook pre-update)" for name in ("paused", "asked")}
        acting = {"slow (value changed)", "group.m2 (a replacement, since fixed changed)"}
        assert set(engine.waits()) == acting | hooks and not world.writes
        world.faults.clear()
        engine.until(lambda: set(engine.waits()) == hooks and len(world.writes) == 5)
        engine.signal("paused", {"unset_hook": "pre-update"})
        (question,) = engine.instance("asked").hooks.questions
        engine.requests.tell(engine.instance("asked"), ANSWER, {"id": question.id, "veto": ""})
        engine.wait("UPDATE_COMPLETE")
        assert sorted(world.take_writes()) == [
            *(("create", "m2"), ("create", "m3")),
            *(("delete", "m2"), ("delete", "m3"), ("delete", "spare1")),
            *(("update", "asked"), ("update", "paused"), ("update", "slow")),
        ]
    finally:
        engine.stop()


def test_a_backup_is_restored_paused_and_overwrites_nothing(stoker, database_url, tmp_path):
    stoker.env["STOKER_DB"] = database_url
    outputs = kept.populate(stoker.serve())
    assert "3 stacks" in stoker.run("backup", "monday").stderr
    backup = tmp_path / "monday"
    assert backup.stat().st_mode & 0o077 == 0
    assert outputs["settled"]["secrets"][0].encode() not in backup.read_bytes()
    assert "never overwritten" in stoker.run("backup", "monday", status=1).stderr
    assert "stop each one" in stoker.run("restore", "monday", status=1).stderr
    stoker.run("stop")
    assert "overwrites nothing" in stoker.run("restore", "monday", status=1).stderr

    (tmp_path / "new").mkdir()
    other = Stoker(tmp_path / "new")
    assert "is missing" in other.run("restore", backup, status=1).stderr
    shutil.copy(stoker.home / "encryption.key", other.home)
    (tmp_path / "torn").write_bytes(backup.read_bytes()[:9000])
    assert "damaged" in other.run("restore", tmp_path / "torn", status=1).stderr
    other.run("restore", backup)
    try:
        assert other.serve().health("settled") == "paused"
        eventually(lambda: other.json("show", "waiting")["status"] == "CREATE_FAILED")
        other.run("resume", "settled")
        carries_on(other, outputs)
    finally:
        other.close()


def test_a_restore_replays_no_action_that_was_under_way(tmp_path):
    thing = "resources: {a: {type: Thing, properties: {size: %d}}}"
    engine = Engine(tmp_path)
    engine.up(thing % 1)
    engine.world.faults["update", "a"] = "wait"
    engine.begin(thing % 2)
    engine.until(lambda: engine.instance("a").execution.method)
    backup.back_up(engine.url, tmp_path / "key", tmp_path / "backup")
    engine.world.faults.clear()
    engine.up(thing % 3)
    engine.stop()
    engine.url = f"sqlite:///{tmp_path}/restored"
    backup.restore(engine.url, tmp_path / "key", tmp_path / "backup", pause=True)
    engine.start()
    engine.wait("FAILED")
    engine.stop()
    assert engine.world.one("a")["size"] == 3


def test_a_server_that_missed_a_rotation_writes_nothing(postgres, tmp_path):
    url = postgres.new_database()
    absent = Database(url, tmp_path / "key")
    absent.close()  # as a cut would: it connects again when it can
    time.sleep(0.5)
    backup.rotate_key(url, tmp_path / "key")
    with pytest.raises(Outage, match="key has been changed"), absent.writing(None):
        pass
    absent.close()


def test_the_key_is_rotated_even_if_that_is_cut_short(stoker, database_url):
    stoker.env["STOKER_DB"] = database_url
    outputs, key = kept.populate(stoker.serve()), stoker.home / "encryption.key"
    first = key.read_bytes()
    assert "stop each one" in stoker.run("rotate-key", status=1).stderr
    stoker.run("stop")
    stoker.run("rotate-key")
    second, old = key.read_bytes(), key.with_name("encryption.key.old1")
    assert first == old.read_bytes() != second
    refused = stoker.run("serve", "--bind", "127.0.0.1:0", "--key-file", old, status=1)
    assert "is not the one" in refused.stderr

    key.rename(keys.next_key(key))  # as if it had died just after its commit
    key.write_bytes(first)
    stoker.run("backup", "one")
    assert key.read_bytes() == second
    keys.write_new_key(keys.next_key(key))  # and just before
    carries_on(stoker.serve(), outputs)
    assert key.read_bytes() == second


def test_old_events_and_deleted_stacks_are_forgotten_and_living_ones_are_not(
    tmp_path, database_url
):
    group = (
        "resources: {g: {type: OS::Heat::ResourceGroup,"
        " properties: {count: %d, resource_def: {type: Thing}}}}"
    )
    engine = Engine(tmp_path, database_url)

    def rows():
        with engine.database.reading() as tx:
            every = tables.metadata.sorted_tables
            return {t.name for t in every if tx.connection.execute(t.select()).first()}

    try:
        engine.up(group % 2)
        retention.purge(engine.database, Retention())
        assert engine.events()
        retention.purge(engine.database, Retention(0, 0))
        assert engine.events() == []
        engine.up(group % 3)
        assert len(engine.world.things) == 3
        engine.down()
        retention.purge(engine.database, Retention(0, 1))
        with engine.database.reading() as tx:
            assert stacks.search(tx, stacks.StackQuery(None, deleted=True))
        retention.purge(engine.database, Retention(0, 0))
        assert rows() == {"settings", "nodes"}
    finally:
        engine.stop()

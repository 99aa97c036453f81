import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from stoker.engine.actions.mailboxes import StoredLeases
from stoker.hot.values import Secret
from stoker.store import events, keys, scheduling, tables
from stoker.store.database import Database
from stoker.store.encryption import Cipher
from stoker.store.errors import Fenced, StoreError
from stoker.store.records import Event, Root

plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@pytest.fixture
def opened(database_url, tmp_path):
    return lambda: contextlib.closing(Database(database_url, tmp_path / "key"))


@pytest.fixture
def database(opened):
    with opened() as database:
        with database.writing("r") as tx:
            tx.insert([Root(id="r", cloud="", operation_id="", revision_id="", health="converged")])
        yield database


def test_the_migrations_give_the_tables(database):
    with database.reading() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection), tables.metadata) == []


@given(st.lists(plain | plain.map(Secret), max_size=4))
def test_an_encrypted_value_keeps_its_secret_marks(value):
    cipher = Cipher(bytes(32))
    assert cipher.load(cipher.dump(value)) == value


def test_a_lost_key_is_never_replaced(opened, tmp_path):
    with opened():
        (tmp_path / "key").unlink()
    with pytest.raises(StoreError, match="restore it from a backup"):
        opened()
    assert not (tmp_path / "key").exists()


def test_a_newer_database_is_refused(opened):
    with opened() as database, database.writing(None) as tx:
        tx.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="upgrade Stoker"):
        opened()


def test_a_newer_pass_fences_the_older(database):
    with database.writing("r") as tx:
        older, newer = (scheduling.begin_pass(tx, "r", "a/1") for _ in range(2))
        scheduling.owned_root(tx, "r", newer.epoch)
        with pytest.raises(Fenced):
            scheduling.owned_root(tx, "r", older.epoch)


def test_a_stack_has_one_server_until_it_is_released(database):
    with database.writing("r") as tx:
        first = scheduling.begin_pass(tx, "r", "a/1")
        assert scheduling.begin_pass(tx, "r", "b/1") is None
        assert scheduling.orphans(tx) == [("r", "a/1")]
        assert scheduling.release(tx, "r", "a/1") and not scheduling.release(tx, "r", "a/1")
        with pytest.raises(Fenced):
            scheduling.owned_root(tx, "r", first.epoch)
        assert scheduling.begin_pass(tx, "r", "b/1")


def test_a_pass_that_was_queued_when_the_server_stopped_is_found_again(database):
    with database.writing("r") as tx:
        assert scheduling.interrupted(tx) == []
        assert scheduling.mark_queued(tx, "r", 1, 0) == ""
        assert scheduling.mark_queued(tx, "r", 2, 0) is None
        assert scheduling.interrupted(tx) == ["r"]


def test_writers_of_one_subject_take_turns(database):
    def add_one(_):
        with database.writing("r") as tx:
            root = tx.get(Root, "r")
            root.epoch += 1
            tx.update([root])

    with ThreadPoolExecutor(30) as pool:
        list(pool.map(add_one, range(90)))
    with database.reading() as tx:
        assert tx.get(Root, "r").epoch == 90


def test_a_reader_sees_one_snapshot(database):
    with database.reading() as reader:
        before = reader.get(Root, "r").epoch
        with database.writing("r") as tx:
            scheduling.begin_pass(tx, "r", "a/1")
        assert reader.get(Root, "r").epoch == before


def test_a_value_is_leased_once(database):
    def take(holder):
        return StoredLeases(database, "pool", f"holder{holder}").take(map(str, range(20)))

    with ThreadPoolExecutor(10) as pool:
        taken = list(pool.map(take, range(25)))
    assert sorted(map(int, filter(None, taken))) == list(range(20))


def test_news_is_heard_only_of_what_commits(database):
    database.hear = (heard := []).append
    with database.writing(None) as tx:
        tx.announce("kept")
    with pytest.raises(KeyError), database.writing(None) as tx:
        tx.announce("undone")
        raise KeyError
    assert heard == ["kept"]


@pytest.mark.parametrize("descending", [False, True])
def test_pages_of_events_follow_any_sort_keys(database, descending):
    rows = [("b.yaml", 2.0), ("OS::Thing", 3.0), ("b.yaml", 1.0), ("a", 2.0), ("b.yaml", 2.0)]
    same = dict.fromkeys(("stack_id", "name", "shown_id", "reason"), "")
    same |= {"root_id": "r", "action": "CREATE", "status": "COMPLETE"}
    with database.writing("r") as tx:
        tx.insert([Event(type=kind, time=time, **same) for kind, time in rows])
        every = events.search(tx, "r")
        for sort in ([], ["type"], ["time"], ["type", "time"], ["time", "type"]):
            found, how = [], {"sort": sort, "descending": descending, "limit": 2}
            for _ in range(4):
                found += events.search(tx, "r", after=found[-1].id if found else None, **how)
            keys = [[getattr(each, key) for key in (*sort, "id")] for each in found]
            assert keys == sorted(keys, reverse=descending) and len(keys) == len(every)


def test_a_rotated_key_that_cannot_be_renamed_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError("read-only")

    key, following = tmp_path / "key", tmp_path / "key.next"
    keys.write_new_key(key)
    encrypted = Cipher(keys.first_key(following)).dump("x")
    monkeypatch.setattr(type(key), "rename", refuse)
    with pytest.raises(StoreError, match=r"key\.next is now the key: rename it"):
        keys.cipher_for(encrypted, key)

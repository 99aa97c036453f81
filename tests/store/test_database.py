import contextlib
import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from stoker.hot.values import Secret
from stoker.store import steering, tables
from stoker.store.database import Database
from stoker.store.errors import Fenced, StoreError
from stoker.store.records import Root
from stoker.store.sealing import Seal

plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


def opened(folder):
    return contextlib.closing(Database(f"sqlite:///{folder}/db", folder / "key"))


def test_the_migrations_give_the_tables(tmp_path):
    with opened(tmp_path) as database, database.reading() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection), tables.metadata) == []


@given(st.lists(plain | plain.map(Secret), max_size=4))
def test_a_sealed_value_opens_with_its_marks(value):
    seal = Seal(bytes(32))
    assert seal.open(seal.close(value)) == value


def test_a_lost_key_is_never_replaced(tmp_path):
    with opened(tmp_path):
        (tmp_path / "key").unlink()
    with pytest.raises(StoreError, match="restore it from a backup"):
        opened(tmp_path)
    assert not (tmp_path / "key").exists()


def test_a_newer_database_is_refused(tmp_path):
    with opened(tmp_path), contextlib.closing(sqlite3.connect(tmp_path / "db")) as raw, raw:
        raw.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="upgrade Stoker"):
        opened(tmp_path)


def test_a_newer_pass_fences_the_older(tmp_path):
    with opened(tmp_path) as database, database.writing() as tx:
        tx.insert([Root(id="r", cloud="local", operation_id="", revision_id="")])
        older, newer = (steering.begin_pass(tx, "r", 0) for _ in range(2))
        steering.owned_root(tx, "r", newer.epoch)
        with pytest.raises(Fenced):
            steering.owned_root(tx, "r", older.epoch)


def test_a_pass_that_was_queued_when_the_server_stopped_is_found_again(tmp_path):
    with opened(tmp_path) as database, database.writing() as tx:
        tx.insert(
            [Root(id="r", cloud="local", operation_id="", revision_id="", health="converged")]
        )
        assert steering.interrupted(tx) == []
        steering.mark_queued(tx, "r", 1, 0)
        assert steering.interrupted(tx) == ["r"]

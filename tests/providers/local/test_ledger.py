import json
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from stoker.plugin import Failure
from stoker.providers.local.model import ports, records_database, records_file
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.model.ledger import Ledger, locked
from stoker.providers.local.model.records import Network, Note, Port, Record, Server

RELEASED = Path(__file__).with_name("records") / "903f489.json"


@pytest.fixture
def released(tmp_path):
    shutil.copy(RELEASED, tmp_path / "records.json")
    return tmp_path


def add_note(folder, key="note"):
    with Ledger(folder).change() as records:
        records.add(Note(id=key, project="demo"))


def assert_whole(folder, *more):
    stored, records = json.loads(RELEASED.read_text()), Ledger(folder).read()
    assert list(records.by_id) == [*(fields["id"] for _, fields in stored["records"]), *more]
    for kind, fields in stored["records"]:
        record = records.by_id[fields["id"]]
        assert type(record).__name__ == kind
        assert fields.items() <= vars(record).items()
    assert records.signal_socket == stored["signal_socket"]
    assert records.signal_addresses == stored["signal_addresses"]


def test_released_records_open_whole_and_move_with_the_first_change(released):
    assert_whole(released)
    add_note(released)
    assert_whole(released, "note")
    assert json.loads((released / "records.json").read_text()) == {"format": 2}
    assert (released / "records.db").stat().st_mode & 0o777 == 0o600


def test_they_stay_where_an_older_keeper_reads_them_until_it_has_ended(released):
    with locked(released / "keeper.lock"):
        add_note(released)
        assert json.loads((released / "records.json").read_text())["records"][-1][1]["id"] == "note"
        assert not (released / "records.db").exists()
    add_note(released, "later")
    assert_whole(released, "note", "later")
    assert (released / "records.db").exists()


def test_a_move_that_was_cut_short_is_made_again(released, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(records_file, "write", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            add_note(released, "lost")
    with locked(released / "keeper.lock"):
        add_note(released)
    add_note(released, "later")
    assert_whole(released, "note", "later")


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("")])
def test_a_lost_database_is_not_taken_for_an_empty_cloud(released, damage):
    add_note(released)
    damage(released / "records.db")
    with pytest.raises(Failure, match=r"records\.db cannot be used"):
        Ledger(released).read()


def test_every_reader_sees_what_was_committed_and_keeps_what_it_has_read(tmp_path, monkeypatch):
    monkeypatch.setattr(records_database, "_MOST_REMOVED", 7)
    rng, ledgers = random.Random(1), [Ledger(tmp_path) for _ in range(3)]
    truth, held = {}, []

    def check(records, expected):
        assert [(each.id, each.groups) for each in records.all(Port)] == list(expected.items())
        for group in "abc":
            found = [each.id for each in records.all(Port, group) if group in each.groups]
            assert found == [key for key, groups in expected.items() if group in groups]
        for key, groups in expected.items():
            assert key in [each.id for each in records.where(Port, project="demo", mac=groups[-1])]
        assert not records.where(Port, network="net", mac="d")
        assert not [*records.all(Network), *records.all(Server)]

    def change(records, expected, key):
        if (port := records.get(Record, key)) is None:
            port = records.add(Port(id=key, project="demo", network="net"))
        elif rng.random() < 0.4:
            records.remove(port)
            return expected.pop(key)
        port.groups.append(rng.choice("abc"))
        expected[key], port.mac = list(port.groups), port.groups[-1]
        return None

    for _ in range(80):
        expected = dict(truth)
        try:
            with rng.choice(ledgers).change() as records:
                for key in rng.sample("0123456789", 3):
                    change(records, expected, key)
                if rng.random() < 0.2:
                    check(records, expected)
                    raise InterruptedError
            truth = expected
        except InterruptedError:
            pass
        reader = rng.choice(ledgers)
        held.append((reader.read(), truth))
        assert reader.read() is held[-1][0]
        check(*held[-1])
    for records, expected in held:
        assert {each.id: each.groups for each in records.all(Port)} == expected


def test_a_new_port_is_checked_against_the_others_without_copying_them(tmp_path):
    ledger = Ledger(tmp_path)
    ctx = SimpleNamespace(project="demo", stack_id="s", stack_name="s")

    def add_port(records, address=None):
        edit = Edit(records, ctx)
        port = ports.new_port(edit, edit.network("net"), **edit.part())
        ports.set_addresses(edit, port, [ports.AddressRequest(None, address)])
        return port

    with ledger.change() as records:
        first, *_ = (add_port(records) for _ in range(20))
    with ledger.change() as records:
        assert list(add_port(records).addresses) == ["10.128.0.22"]
        assert next(records.peek(Port)) is ledger.read().get(Port, first.id)
    with pytest.raises(Failure, match=r"10\.128\.0\.2 is in use"), ledger.change() as records:
        add_port(records, "10.128.0.2")

"""What is deleted is what Stoker made, and all of it. Each cloud here gives scripted answers."""

import json
from types import SimpleNamespace

import pytest
import requests

from stoker.plugin import Failure, NotReady, Ready, Retry, Snapshot
from stoker.providers.openstack.cloud import OpenStackCloud
from stoker.providers.openstack.keystone import Keystone
from stoker.providers.openstack.refusals import classify
from stoker.providers.openstack.session import Session
from stoker.providers.openstack.types.containers import Container
from stoker.providers.openstack.types.volumes import Volume


class Scripted(Session):
    """`answers` has an error, or a body and headers, for each "REGION METHOD PATH"."""

    access, rights = SimpleNamespace(user_id="stoker", project_id="demo"), None

    def __init__(self, answers, sent, name="one"):
        self.answers, self.sent, self.name = answers, sent, name

    def in_region(self, name):
        return Scripted(self.answers, self.sent, name or self.name)

    def response(self, service, method, path, version=None, **options):
        self.sent.append(asked := f"{self.name} {method} {path}")
        answer = self.answers[asked]
        if isinstance(answer, Exception):
            raise answer
        response = requests.Response()
        response._content = json.dumps(answer).encode()
        response.headers.update(answer if method == "HEAD" else {})
        return response


@pytest.fixture
def session():
    return Scripted({}, [])


@pytest.fixture
def cloud(session):
    made = object.__new__(OpenStackCloud)
    made.keystone = Keystone("mine")
    made.keystone.session = lambda credentials: session
    return made


def context(cloud, key, region="one", **more):
    location = {"region": region, "project": "demo"}
    stoker = SimpleNamespace(cloud=cloud, credentials=None, location=location)
    fields = {"id": key, "token": "t0ken", "physical_name": "s-it-abcdefghijkl", "elapsed": 0}
    fields |= {"data": {}, "progress": {}, "restore_from": None}
    return SimpleNamespace(stoker=stoker, **fields | more)


@pytest.mark.parametrize("lacking", ["trust: t1", "user: stoker", "region: elsewhere"])
def test_a_trust_that_is_gone_or_whose_user_is_counts_as_revoked(cloud, session, lacking):
    said = json.dumps({"error": {"message": f"Could not find {lacking}."}})
    session.answers["one GET /OS-TRUST/trusts"] = classify("Keystone", 404, said, "")
    if lacking.startswith("region"):
        with pytest.raises(Retry):
            cloud.revoke({"trust": "t1"})
    else:
        cloud.revoke({"trust": "t1"})
    assert session.sent == ["one GET /OS-TRUST/trusts"]


def test_a_trust_for_a_former_user_of_stokers_is_said_to_stay(cloud):
    with pytest.raises(Failure, match="the trust t1 is for another user"):
        cloud.revoke({"trust": "t1", "trustee": "former"})


def test_a_saved_disk_is_verified_and_deleted_in_the_region_where_it_was_saved(cloud, session):
    backup = {"id": "b", "name": "x-saved", "status": "available"}
    session.answers |= {
        "two GET /volumes/v": {"volume": {"id": "v", "status": "available"}},
        "two GET /backups/detail": {"backups": [backup]},
        "two GET /backups/b": {"backup": backup},
        "two DELETE /backups/b": None,
    }
    kind, snapshot, saving = Volume(), Snapshot(token="saved"), context(cloud, "v", "two")
    for _ in range(2):
        kind.snapshot(saving, None, snapshot)
    assert isinstance(kind.verify_snapshot(context(cloud, "v"), None, snapshot), Ready)
    kind.delete_snapshot(context(cloud, "v"), None, snapshot)
    assert session.sent[-1] == "two DELETE /backups/b"


def test_a_volume_that_a_restore_made_is_found_after_a_lost_answer(cloud, session):
    made = {"id": "v", "name": "s-it-abcdefghijkl", "status": "restoring-backup", "metadata": {}}
    session.answers["one GET /volumes/detail"] = {"volumes": [made]}
    props, saved = Volume.Properties.of(size=1), Snapshot(token="saved", id="b")
    assert Volume().find(context(cloud, None, restore_from=saved), props) == "v"
    assert Volume().find_twins(context(cloud, "own"), props) == []  # someone's copy


def test_a_container_that_was_made_again_by_someone_else_is_not_purged(cloud, session):
    headers = {"X-Container-Object-Count": "1"}
    session.answers |= {"one HEAD /box": headers, "one GET /box": [{"name": "theirs"}]}
    ctx = context(cloud, "box", data={"mark": "stoker:t0ken"})
    props = Container.Properties.of(PurgeOnDelete=True)
    with pytest.raises(Failure, match="has lost Stoker's mark"):
        Container().delete(ctx, props)
    headers["X-Container-Meta-Stoker"] = "stoker:t0ken"
    session.answers["one DELETE /box/theirs"] = None
    assert isinstance(Container().delete(ctx, props), NotReady)
    assert session.sent.count("one DELETE /box/theirs") == 1

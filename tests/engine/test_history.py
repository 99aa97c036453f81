"""Revisions: recording them, comparing them, going back to one, and forgetting them."""

import json
import secrets

import pytest
import sqlalchemy as sa

from stoker.engine.runtime.errors import NotFound, Refused, Stale
from stoker.engine.runtime.process import Retention
from stoker.engine.service import history
from stoker.engine.service.requests import Options
from stoker.engine.workers import retention
from stoker.graph.model.blueprint import Bundle, patched
from stoker.store import tables
from tests.hot.rig import HEAD, blueprint
from tests.support.engine import Engine

APP = """
    parameters:
      release: {type: number, default: 1}
      fail: {type: string, default: ""}
    resources:
      app: {type: Thing, properties: {value: {get_param: release}, fail: {get_param: fail}}}
"""
DATA = """
      net: {type: Thing}
      data: {type: Disk, protect: true, properties: {value: {get_resource: net}}}
      cache: {type: Thing}
"""


def difference(engine, old=None, new=None):
    return history.difference(engine.runtime, engine.stack, old, new)


def test_each_revision_says_what_it_changed_and_how_it_ended(engine, world):
    engine.up(APP)
    engine.up(APP, release=2)
    engine.up(APP + "    # a remark\n", release=3, fail="no", ends="FAILED")
    engine.up(APP, fail="never", options=Options(rollback=True), ends="")
    engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
    world.faults["update", "app"] = "wait"
    engine.begin(APP, release=5)
    engine.begin(APP, release=6)
    engine.requests.cancel(engine.stack, rollback=False)
    engine.wait("FAILED")
    engine.restart()
    endings = ["COMPLETE", "COMPLETE", "FAILED", "FAILED", "SUPERSEDED", "FAILED"]
    found = engine.revisions()
    assert [(each.number, each.status) for each in found] == list(enumerate(endings, 1))
    assert [each.number for each in found if each.rolled_back] == [4]
    assert "no" in found[2].reason and "cancelled" in found[5].reason
    assert [reason for _, _, reason in engine.events() if reason.startswith("Revision")][:2] == [
        "Revision 2 changes the parameter release",
        "Revision 3 changes the template; the parameters fail, release",
    ]


def test_a_revert_goes_to_the_last_that_succeeded_and_is_a_revision(engine, world):
    engine.up(APP)
    with pytest.raises(Refused, match="no revision that succeeded before revision 1"):
        engine.revert()
    engine.up(APP, release=2)
    engine.up(APP, release=3, fail="no", ends="FAILED")
    engine.revert()
    assert world.one("app")["value"] == 2 and engine.plan(APP, release=2) == {}
    engine.revert(1)
    assert world.one("app")["value"] == 1
    assert [each.reverts_to for each in engine.revisions()] == [None, None, None, 2, 1]
    with pytest.raises(NotFound, match=r"Revision \(9\)"):
        engine.revert(9)


def test_a_revert_keeps_what_is_protected_and_says_so(engine, world):
    engine.up(APP)
    engine.up(APP + DATA.lstrip("\n"), release=2)
    found = engine.revert()
    assert {each.path[0]: each.action for each in found.changes} == {
        "app": "update",
        "cache": "delete",
    }
    assert sorted(report.message for report in found.reports) == [
        "this revert keeps data as it is, since it is protected",
        "this revert keeps net as it is, since data is protected, and needs it",
    ]
    assert world.labels() == ["app", "data", "net"] and "data, net" in engine.stack.reason


def test_a_revert_neither_replaces_what_is_protected_nor_lifts_that(engine, world):
    disk = "resources: {data: {type: Disk, protect: %s, properties: {fixed: %d}}}"
    engine.up(disk % ("false", 1))
    engine.up(disk % ("false", 2))
    engine.up(disk % ("true", 2))
    world.take_writes()
    for number in (2, 1):
        assert engine.revert(number).changes == []
        assert engine.instance("data").spec.protect and not world.writes
    assert "kept what is protected" in engine.stack.reason


def test_a_plan_of_an_update_does_not_stand_for_a_revert(engine):
    engine.up(APP)
    bundle = blueprint(APP).bundle
    digest = engine.requests.plan_update(engine.stack, bundle, Options()).digest
    with pytest.raises(Stale, match="options"):
        engine.requests.update(engine.stack, bundle, Options(reverts_to=1, plan_digest=digest))


SECRETIVE = """
    # It has a remark.
    parameters:
      password: {type: string, hidden: HIDDEN}
      pin: {type: number, hidden: true, default: 90817VERSION}
      key:
        type: string
        hidden: true
        default: >-
          folded-VERSION-start
          folded-VERSION-end
    resources:
      inner: {type: inner.yaml, properties: {token: "quoted\\x2dVERSION-token"}}
      app:
        type: Thing
        properties: {value: {get_file: boot.sh}, label: release-VERSION}
        hooks:
        - events: [pre-delete]
          url: http://127.0.0.1:1/
          secret: hookVERSIONsecrethookVERSIONsecrethookVERSIONsecretxyz
"""
INNER = (
    HEAD + "parameters: {token: {type: string, hidden: true}, deep: {type: string, hidden: true}}"
)


def test_a_difference_shows_what_changed_and_no_secret(engine):
    for version, hidden in (("1", "false"), ("2", "true")):
        environment = f"""
        parameters: {{password: overridden-{version}-word}}
        parameter_defaults: {{deep: deep-{version}-word, plain: visible-{version}}}
        event_sinks:
        - {{type: webhook, target: "http://127.0.0.1:1/", secret: {f"sinkkey{version}" * 4}}}
        """
        engine.up(
            SECRETIVE.replace("VERSION", version).replace("HIDDEN", hidden),
            environment,
            files={"inner.yaml": INNER, "boot.sh": f"run {version}\nlogin pass-{version}-word\n"},
            password=f"pass-{version}-word",
        )
    shown = json.dumps([difference(engine), difference(engine, new=1), engine.events()])
    for secret in ("-word", "90817", "folded-", "-token", "secrethook", "sinkkey"):
        assert secret not in shown
    found = difference(engine)
    files = {each.name: each.diff for each in found.files}
    assert files["boot.sh"] == "@@ -1,2 +1,2 @@\n-run 1\n+run 2\n login ******\n"
    assert "-      label: release-1\n+      label: release-2" in files["main.yaml"]
    assert "+  plain: visible-2" in files["environment"]
    assert [tuple(each) for each in found.parameters] == [
        (name, "changed", "******", "******") for name in ("key", "password", "pin")
    ]


def test_the_same_inputs_from_another_folder_or_kept_by_a_patch_are_no_change(engine):
    def sent_from(folder):
        files = {
            f"file://{folder}/lib/boot.sh": "run",
            f"file://{folder}/env.yaml": "parameters: {release: 2}",
        }
        template = blueprint(APP).bundle.template
        return Bundle(template, f"file://{folder}/main.yaml", files, (), list(files)[1:])

    engine.id = engine.requests.create("project", "s", sent_from("/a"), Options()).stack.id
    for bundle in (sent_from("/b/c"), patched(sent_from("/b/c"), Bundle(None))):
        engine.requests.update(engine.stack, bundle, Options())
        assert not any(history.changes_of(engine.revisions()[-1]))
        assert difference(engine)[2:] == ([], [])


def test_a_file_is_stored_once_and_retention_spares_what_may_be_gone_back_to(
    tmp_path, database_url
):
    group = """
    parameters: {release: {type: number}, fail: {type: string, default: ""}}
    resources:
      app: {type: Thing, properties: {value: {get_param: release}, fail: {get_param: fail}}}
      group:
        type: OS::Heat::ResourceGroup
        properties:
          count: 5
          resource_def: {type: member.yaml, properties: {text: {get_file: big}}}
    """
    member = HEAD + (
        "parameters: {text: {type: string}}\n"
        "resources:\n"
        "  it: {type: Thing, properties: {value: {get_param: text}}}\n"
        "  config: {type: OS::Heat::SoftwareConfig, properties: {config: {get_param: text}}}"
    )
    engine, size = Engine(tmp_path, database_url), 200_000
    first, second = (secrets.token_hex(size // 2) for _ in range(2))

    def up(big, release, **more):
        engine.up(group, files={"member.yaml": member, "big": big}, release=release, **more)

    def copies():
        with engine.database.reading() as tx:
            sealed = [t.c.sealed for t in tables.metadata.sorted_tables if "sealed" in t.c]
            sums = (sa.select(sa.func.sum(sa.func.length(column))) for column in sealed)
            return sum(tx.connection.scalar(query) or 0 for query in sums) // size

    def purged(days):
        retention.purge(engine.database, Retention(days, 30))
        return [each.number for each in engine.revisions()]

    try:
        for release in (1, 2):
            up(first, release)
        assert copies() == 2, "one is the stack's, and one its project's software configs'"
        for release in (3, 4):
            up(second, release)
        assert purged(1) == [1, 2, 3, 4] and copies() == 3
        assert purged(0) == [3, 4] and copies() == 2
        for release in (5, 6):
            up(second, release, fail="no", ends="FAILED")
        assert purged(0) == [4, 6]
        engine.restart()
        engine.revert()
        assert engine.instance("group.4.it").applied.properties["value"] == second
        assert engine.world.one("app")["value"] == 4 and purged(0) == [4, 7]
    finally:
        engine.stop()

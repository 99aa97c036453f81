import json

import pytest

from stoker.engine.actions.services import read_log
from stoker.engine.service import queries
from stoker.engine.service.requests import Options
from stoker.hot.values import MASK, Secret, mask, reveal
from stoker.plugin import Failure, GroupState, Ready, ResourceType, Schema, prop
from stoker.plugin.schema import build
from stoker.providers.core.software.deployment_group import SoftwareDeploymentGroup
from stoker.store.records import Event
from tests.engine.test_deployments import answer
from tests.hot.rig import blueprint
from tests.support.stack import resource

LINES = "DB_PASSWORD=hunter2hunter2\n  API_TOKEN='tok_live_12345'\r\n}\n"
HIDDEN = {"p": {"type": "string", "hidden": True}}
P = {"get_param": "p"}


def hot(resources, parameters=HIDDEN, **outputs):
    outputs = {name: {"value": value} for name, value in outputs.items()}
    sections = {"parameters": parameters, "resources": resources, "outputs": outputs}
    return {"heat_template_version": "2021-04-16", **sections}


@pytest.fixture
def printed(engine):
    """What a `Console` has in its log, and what it reports."""
    said = {"log": "", "attributes": {}, "secrets": []}

    class Console(ResourceType):
        class Properties(Schema):
            value: object = prop("Anything.")

        any_attribute = True

        def create(self, ctx, props):
            ctx.id = ctx.token
            return Ready(said["attributes"], said["secrets"])

        def update(self, ctx, props, old):
            return self.create(ctx, props)

        def find(self, ctx, props):
            return None

        def delete(self, ctx, props):
            return Ready()

        def log(self, ctx, props):
            return said["log"]

    engine.add_types(Console)
    return said


def log(engine, printed, text):
    """As the API shows it, from what is stored."""
    printed["log"] = text
    with engine.database.reading() as tx:
        context = queries.stack_context(engine.runtime, tx, engine.stack)
    return read_log(context, engine.instance("console"))[0]


def on_record(engine):
    """The events with their properties, and all that the database has in clear."""
    with engine.database.reading() as tx:
        events = [vars(each) for each in tx.having(Event, root_id=engine.id)]
    files = [path.read_bytes() for path in engine.home.glob("stoker.db*")]
    return repr([events, files])


def test_each_line_of_a_hidden_value_is_masked_and_the_script_around_it_is_not(engine, world):
    script = {"list_join": ["\n", ["#!/bin/sh -x", P, "/opt/app/start"]]}
    config = resource("OS::Heat::SoftwareConfig", config=script)
    server = resource("Thing", value={"get_attr": ["config", "config"]})
    world.faults["create", "server"] = Failure(
        "+ DB_PASSWORD=hunter2hunter2\n+ API_TOKEN=tok_live_12345\n}\n+ /opt/app/start"
    )
    engine.up(hot({"config": config, "server": server}), p=LINES, ends="FAILED")
    assert engine.stack.reason.endswith(f"+ {MASK}\n+ API_TOKEN={MASK}\n}}\n+ /opt/app/start")
    assert "hunter2" not in on_record(engine) and "tok_live" not in on_record(engine)


def test_former_values_stay_masked(engine, printed):
    template = hot({"console": resource("Console")})
    engine.up(template, p="first-value\nsecond-line")
    engine.up(template, p="next-value")
    engine.up(hot({"console": resource("Console")}, {}))
    assert log(engine, printed, "a second-line b next-value c") == f"a {MASK} b {MASK} c"


def test_a_value_that_an_earlier_version_stored_stays_masked(engine, printed):
    template = hot({"console": resource("Console")})
    engine.up(template, p="first-value")
    engine.until(engine.is_idle)
    with engine.database.writing(engine.id) as tx:
        (stack := tx.get(type(engine.stack), engine.id)).hidden_values = []
        tx.update([stack])
    engine.up(template, p="next-value")
    assert log(engine, printed, "first-value") == MASK


def test_a_nested_stacks_hidden_values_are_masked_even_when_it_is_gone(engine, printed):
    files = {"inner.yaml": hot({})}
    for value in ("one-line\nother-line", "next-value"):
        engine.up(
            hot({"console": resource("Console"), "it": resource("inner.yaml", p=value)}, {}),
            files=files,
        )
        assert log(engine, printed, "other-line") == MASK
    engine.up(hot({"console": resource("Console")}, {}))
    assert log(engine, printed, "other-line next-value") == f"{MASK} {MASK}"


def test_generated_secrets_stay_masked_when_they_are_replaced(engine, printed):
    def up(salt):
        word = resource("OS::Heat::RandomString", salt=salt)
        resources = {"console": resource("Console", value=salt), "word": word}
        printed["attributes"], printed["secrets"] = {"key": f"KEY\n{salt}-part"}, [["key"]]
        return engine.up(hot(resources, {}, word={"get_attr": ["word", "value"]}))["word"]

    words = f"{up('old')} {up('new')}"
    assert log(engine, printed, f"{words} old-part new-part") == " ".join([MASK] * 4)


DEPLOYED = {
    "server": {"type": "Server"},
    "config": resource("OS::Heat::SoftwareConfig", config=P),
    "run": resource(
        "OS::Heat::SoftwareDeployment",
        config={"get_resource": "config"},
        server={"get_resource": "server"},
    ),
}


def test_a_secret_is_masked_before_a_long_error_is_cut(engine):
    engine.begin(hot(DEPLOYED), p="head-of-it-and-its-tail")
    answer(engine, "run", deploy_status_code=1, deploy_stderr="head-of-it-and-its-tail" + "." * 990)
    engine.wait("FAILED")
    assert "its-tail" not in engine.stack.reason and MASK in engine.stack.reason


def test_what_a_script_prints_is_masked_in_outputs_events_and_plans(engine):
    stdout = {"get_attr": ["run", "deploy_stdout"]}
    resources = DEPLOYED | {"reader": resource("Thing", value=stdout)}
    engine.begin(hot(resources, said=stdout), p=LINES)
    answer(engine, "run", deploy_stdout="got DB_PASSWORD=hunter2hunter2")
    assert engine.wait() == {"said": "got DB_PASSWORD=hunter2hunter2"}
    assert mask(engine.stack.outputs["said"]["value"]) == MASK
    assert "hunter2" not in on_record(engine)
    bundle = blueprint(hot(DEPLOYED | {"reader": resource("Thing", value="x")}), p="another").bundle
    plan = engine.requests.plan_update(engine.stack, bundle, Options())
    (cause,) = next(each for each in plan.changes if each.path == ("reader",)).causes
    assert plan.shown([cause.before, cause.after]) == [MASK, "x"]


def test_a_plan_to_repair_a_secret_does_not_show_the_real_value(engine, world):
    template = hot({"it": resource("Thing", value=P)})
    engine.up(template, p="as-written")
    world.one("it")["value"] = "set-by-hand"
    engine.look("drifted")
    bundle = blueprint(template, p="as-written").bundle
    plan = engine.requests.plan_update(engine.stack, bundle, Options(repair=True))
    assert plan.shown(plan.changes[0].causes[0].before) == MASK


SERVER = {"get_resource": "server"}
RENAMED = {"map_replace": [{"a": SERVER}, {"keys": {"a": P}}]}
REPEATED = {"repeat": {"for_each": {"K": [P]}, "template": {"K": SERVER}}}


@pytest.mark.parametrize(
    ("servers", "key"),
    [
        (RENAMED, "m4rker"),
        ({"map_merge": REPEATED}, "m4rker"),
        ({"map_replace": [RENAMED, {"values": {}}]}, "m4rker"),
        ({"web": RENAMED}, "web-m4rker"),
        (
            {"yaql": {"expression": "{$.data[0].toUpper() => $.data[1]}", "data": [P, SERVER]}},
            "M4RKER",
        ),
    ],
)
def test_a_secret_key_of_servers_names_no_member(engine, agent, receiver, servers, key):
    group = resource("OS::Heat::SoftwareDeploymentGroup", servers=servers)
    group["hooks"] = [
        {"events": ["post-create"], "url": receiver.url, "scope": scope}
        for scope in ("self", "members")
    ]
    codes = {"get_attr": ["group", "deploy_status_codes"]}
    one = {"get_attr": ["group", "deploy_status_codes", key]}
    template = hot({"server": {"type": "Server"}, "group": group}, codes=codes, one=one)
    assert engine.up(template, p="m4rker") == {"codes": {key: 0}, "one": 0}
    assert not engine.plan(template, p="m4rker") and len(receiver.calls) == 2
    shown = [on_record(engine), receiver.calls, mask(engine.stack.outputs), engine.members("group")]
    assert "m4rker" not in repr(shown).lower()


@pytest.mark.parametrize("stored", [{"members": {"web": "id"}}, {"data": {"adopted": ["web"]}}])
def test_a_member_that_has_its_key_for_a_name_keeps_it(stored):
    kind = SoftwareDeploymentGroup()
    props = build(kind.Properties, {"servers": Secret({"web": "one", "db": "two"})})
    expansion = kind.expand(props, GroupState(policy=kind.Policy.of(), **stored))
    assert [each.name.split("-")[0] for each in expansion.members] == ["web", "hidden"]


def test_a_secret_key_in_a_services_answer_is_masked(engine, printed, receiver):
    printed["attributes"] = {"m4rker": "top", "users": {"user-m4rker": "inner"}}
    console = resource("Console", value=P) | {
        "hooks": [{"events": ["post-create"], "url": receiver.url}]
    }
    users = {"get_attr": ["console", "users"]}
    template = hot({"console": console, "reader": resource("Thing", value=users)}, users=users)
    assert engine.up(template, p="m4rker") == {"users": {"user-m4rker": "inner"}}
    assert receiver.calls[0]["attributes"] == {MASK: "top", "users": MASK}
    assert type(engine.instance("reader").applied.properties["value"]) is Secret
    assert "m4rker" not in on_record(engine) + json.dumps(mask(engine.stack.outputs))


def test_a_hidden_map_is_still_merged_key_by_key(engine):
    merged = {"map_merge": [{"get_param": ["p", "db"]}, {"open": 1}]}
    template = hot({}, {"p": {"type": "json", "hidden": True}}, it=merged)
    engine.up(template, p={"db": {"password": "hush-hush"}})
    value = engine.stack.outputs["it"]["value"]
    assert mask(value) == {"password": MASK, "open": 1} and reveal(value)["password"] == "hush-hush"


def test_a_secret_that_holds_a_resources_own_secret_is_masked_whole(engine, world):
    template = """
    parameters: {own: {type: string, hidden: true}, other: {type: string, hidden: true}}
    resources: {thing: {type: Thing, properties: {value: {get_param: own}}}}
    """
    world.faults["create", "thing"] = Failure("hunter2-for-admins is wrong")
    engine.up(template, own="hunter2", other="hunter2-for-admins", ends="FAILED")
    assert engine.stack.reason.endswith(f"{MASK} is wrong")
    assert "for-admins" not in str(engine.events())

"""`adopt`: taking over what exists, and never destroying it on the way."""

import contextlib
import uuid

import pytest

from stoker.engine.service.requests import Options
from stoker.hot.diagnostics import Invalid
from stoker.plugin import Retry
from tests.engine.test_moves import BAD, POOL, SERVER, actions, pooled, template
from tests.hot.rig import Checked, blueprint

ID = str(uuid.UUID(int=7))
ROLLBACK = Options(rollback=True)


def disk(adopt=None, policy=None, **properties):
    written = {"type": "Disk", "properties": {"label": "disk", "fixed": 1, **properties}}
    return written | {"adopt": adopt, "deletion_policy": policy}


@pytest.fixture
def thing(world):
    real = {"id": ID, "token": "", "label": "disk", "value": 1, "fixed": 1, "size": None}
    world.things[ID] = real
    return real


@contextlib.contextmanager
def as_stack(engine, stack_id):
    """Have the engine speak of another stack, or with None of a new one."""
    own, engine.id = engine.id, stack_id
    yield
    engine.id = own


def test_it_is_taken_over_updated_and_then_the_stacks_to_delete(engine, world, thing):
    engine.up(template())
    assert actions(engine, template(data=disk(ID, value=2))) == {"data": "adopt"}
    engine.up(template(data=disk(ID, value=2)))
    assert world.writes == [("update", "disk", ID)] and thing["value"] == 2
    assert actions(engine, template(data=disk(ID, value=2))) == {}
    engine.up(template(data=disk(value=2)))
    engine.down()
    assert not world.things


@pytest.mark.parametrize("order", ["create_first", "delete_first"])
def test_once_it_is_adopted_the_key_is_ignored(engine, world, thing, order):
    engine.up(template(data=disk(ID)))
    engine.up(template(data=disk(ID, fixed=2) | {"replacement": order}))
    assert world.one("disk")["id"] != ID
    assert actions(engine, template(data=disk(ID, fixed=2))) == {}
    bundle = blueprint(template(data=disk("another", fixed=2))).bundle
    (warning,) = engine.requests.plan_update(engine.stack, bundle, Options()).reports
    assert "has no effect" in warning.message


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (disk(ID, fixed=2), "its fixed is 1, not 2, and that would replace it"),
        (disk(ID, size=2), "would rebuild it"),
        (disk("nothing"), "can not be found"),
    ],
)
def test_what_does_not_fit_is_refused_and_left_alone(engine, world, thing, written, words):
    engine.up(template(data=written), ends="CREATE_FAILED")
    assert words in engine.stack.reason
    engine.up(template(data=written), ends="UPDATE_FAILED")
    engine.up(template(data=disk(ID)))
    assert engine.instance("data").physical_id == ID and not world.writes


def test_a_failed_create_a_rollback_and_a_revert_let_it_go(engine, world, thing):
    failing = template(data=disk(ID), bad=BAD | {"depends_on": "data"})
    engine.up(failing, ends="FAILED")
    engine.restart()
    engine.down()
    for _ in ("a create", "an update"):
        engine.begin(failing, options=ROLLBACK)
        engine.until(lambda: engine.status == "ROLLBACK_COMPLETE")
        engine.up(template())
    engine.up(template(data=disk(ID)))
    assert [each.action for each in engine.revert().changes] == ["retain"]
    engine.down()
    assert list(world.things) == [ID]


def test_it_takes_the_place_of_an_external_id(engine, world, thing):
    external = template(data={"type": "Disk", "external_id": ID})
    engine.up(external)
    with pytest.raises(Invalid, match="write adopt in its place"):
        engine.begin(template(data=disk()))
    engine.up(template(data=disk(ID)))
    engine.revert()
    assert engine.instance("data").spec.external
    engine.revert(2)
    engine.down()
    assert world.writes == [("delete", "disk", ID)]


def test_what_another_stack_manages_is_refused(engine, world, thing):
    engine.up(template(data=disk(ID)), name="first")
    with pytest.raises(Invalid, match="this stack has it already, as data"):
        engine.begin(template(data=disk(), again=disk(ID)))
    bundle = blueprint(template(data=disk(ID))).bundle
    with pytest.raises(Invalid, match="the stack first manages it, as data") as refused:
        engine.requests.create("project", "second", bundle, Options())
    assert refused.value.reports[0].line == 3
    engine.up(template(data=disk(policy="Retain")))
    with pytest.raises(Invalid, match="a stack of another project manages it"):
        engine.requests.create("other", "second", bundle, Options())
    with as_stack(engine, None), pytest.raises(Invalid, match="would replace it"):
        engine.begin(template(data=disk(ID, fixed=2)), name="second")


def test_what_is_retained_passes_over_and_its_first_stack_no_longer_touches_it(engine, world):
    repairs = "convergence: {drift: repair}\n"
    engine.up(template(data=disk(policy="Retain", value=1)) + repairs, name="first")
    made = world.one("disk")
    with as_stack(engine, None):
        engine.up(template(store=disk(made["id"], value=2)), name="second")
        second = engine.id
    engine.look()
    engine.up(template(data=disk(value=3, fixed=3)) + repairs)
    engine.down()
    assert world.take_writes() == [("create", "disk"), ("update", "disk")] and made["value"] == 2
    with as_stack(engine, second):
        engine.down()
    assert not world.things


def test_a_stack_takes_back_what_its_adopter_has_let_go(engine, world):
    secret = {"type": "OS::Heat::RandomString", "deletion_policy": "Retain"}
    own = template(data=disk(policy="Retain"), word=secret)
    engine.up(own, name="first")
    ids = {name: each.physical_id for name, each in engine.instances().items()}
    word = engine.instance("word").attributes
    with as_stack(engine, None):
        adopting = {"data": disk(ids["data"]), "word": secret | {"adopt": ids["word"]}}
        engine.up(template(**adopting, bad=BAD | {"depends_on": [*ids]}), name="b", ends="FAILED")
        assert engine.instance("word").attributes == word
        engine.down()
    assert actions(engine, own) == {"data": "adopt", "word": "adopt"}
    engine.up(template(data=disk()))
    engine.down()
    assert not world.things


@pytest.mark.parametrize(
    "written",
    [
        "{type: OS::Heat::None, adopt: [a]}",
        "{type: OS::Heat::None, adopt: a, external_id: b}",
        "{type: OS::Heat::ResourceChain, adopt: a, properties: {resources: []}}",
    ],
)
def test_a_key_that_makes_no_sense_is_an_error(written):
    assert "adopt" in Checked(f"resources: {{it: {written}}}").only().message


def test_links_are_kept_whichever_end_passes_over(engine, world):
    retain = {"deletion_policy": "Retain"}
    engine.up(template(a=pooled(SERVER) | retain, b=pooled(SERVER), pool=POOL | retain), name="one")
    ids, links = {k: v.physical_id for k, v in engine.instances().items()}, dict(world.pool)
    world.take_writes()
    with as_stack(engine, None):
        adopting = template(
            a=pooled(SERVER) | {"adopt": ids["a"]}, pool=POOL | {"adopt": ids["pool"]}
        )
        adopting += "outputs: {pool: {value: {get_resource: pool}}}"
        found = engine.requests.plan_create("project", "two", blueprint(adopting).bundle, Options())
        assert [each.action for each in found.changes] == ["adopt"] * 3
        engine.up(adopting, name="two")
    by_id = {"member_of": {"target": {"get_attr": ["two", "outputs", "pool"]}}}
    two = {"type": "Stoker::StackOutputs", "properties": {"stack": "two"}}
    engine.up(template(b=SERVER | {"relationships": [by_id]}, two=two))
    assert world.pool == links and not world.writes


def test_a_stack_does_not_take_back_what_its_adopter_has_deleted(engine, world):
    own = template(data=disk(policy="Retain"))
    engine.up(own, name="first")
    with as_stack(engine, None):
        engine.up(template(data=disk(world.one("disk")["id"])), name="second")
        engine.down()
    engine.up(own, ends="FAILED")
    assert "it no longer exists" in engine.stack.reason and not world.things
    engine.up(own)
    assert world.labels() == ["disk"]


def test_an_adoption_goes_on_after_a_restart_at_each_step(engine, world, thing):
    world.faults["observe", "disk"] = Retry("it does not answer")
    engine.begin(template(data=disk(ID, value=2)))
    engine.until(engine.waits)
    world.faults = {("update", "disk"): "wait"}
    engine.restart()
    engine.until(lambda: engine.instance("data").action == "UPDATE")
    world.faults.clear()
    engine.restart()
    engine.wait()
    assert world.writes == [("update", "disk", ID)]
    assert engine.instance("data").spec.deletion_policy == "Delete"

"""The timeline of what is vetoed, cancelled or repaired, from the engine in this process."""

from types import SimpleNamespace

from stoker.api.native import timeline
from tests.engine.test_hooks import call_back


def timeline_of(engine):
    call = SimpleNamespace(database=engine.database, project="project", path={"name": "s"})
    return timeline.timeline(call)


def rows(found):
    return [(step.resource, step.action, step.status) for step in found.steps]


def test_a_wait_at_a_hook_takes_its_time_and_a_veto_fails_its_step(engine, receiver):
    def answer(call):
        engine.skip(5)
        if call["hook"] == "post-create":
            call_back(engine, call, "not today")
        return 204

    receiver.answer = answer
    hook = f"{{events: [pre-create, post-create], url: '{receiver.url}'}}"
    engine.up(f"resources: {{a: {{type: Thing, hooks: [{hook}]}}}}", ends="FAILED")
    found = timeline_of(engine)
    assert rows(found) == [
        ("a", "WAIT", "COMPLETE"),
        ("a", "CREATE", "FAILED"),
        ("a", "WAIT", "FAILED"),
    ]
    assert all(step.ended_at - step.started_at >= 5 for step in found.steps[::2])
    assert "vetoed" in found.steps[1].notes[-1].text and "vetoed" in found.operation.reason


def test_a_cancelled_update_ends_when_it_was_cancelled_and_says_so(engine, world):
    engine.up("resources: {a: {type: Thing}}")
    world.faults["update", "a"] = "wait"
    engine.begin("resources: {a: {type: Thing, properties: {value: 1}}}")
    engine.until(engine.waits)
    engine.skip(100)
    engine.requests.cancel(engine.stack, rollback=False)
    engine.wait("FAILED")
    world.faults.clear()
    engine.until(lambda: not engine.waits())
    found = timeline_of(engine)
    assert (found.operation.action, found.operation.reason) == ("UPDATE", "A user cancelled it.")
    (step,) = found.steps
    assert min(found.now, step.ended_at) >= found.operation.started_at + 100


def test_a_repair_is_not_blamed_on_an_earlier_scaling(engine, world, monkeypatch):
    engine.up("""
    convergence: {drift: repair}
    resources:
      web:
        type: OS::Heat::ResourceGroup
        properties: {resource_def: {type: Thing, properties: {value: blue}}}
      reader: {type: Thing, properties: {value: {get_attr: [web, refs]}}}
    """)
    engine.scale("web", 2)
    world.one("1")["value"] = "red"
    engine.look()
    del world.things[world.one("0")["id"]]
    engine.look()
    found = timeline_of(engine)
    caused = {c.cause: {s.resource for s in c.steps} for c in found.background if c.steps}
    assert caused == {
        "web was scaled from 1 to 2 by a user": {"web", "web.1", "reader"},
        "web.1 drifted (value changed)": {"web", "web.1"},
        "web.0 drifted (it is gone)": {"web", "web.0", "reader"},
    }
    assert sum(len(c.steps) for c in found.background if "scaled" in c.cause) == 3
    assert not found.background_cut
    monkeypatch.setattr(timeline, "_MOST_BACKGROUND_EVENTS", 5)
    assert timeline_of(engine).background_cut

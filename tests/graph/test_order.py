"""The order of visits to stored instances, as a delete or a suspend takes them."""

from hypothesis import given
from hypothesis import strategies as st

from stoker.graph.planner.order import Order
from stoker.instance import Spec
from tests.graph.rig import QUICK, Memory, dags, downstream, instance


def stored(needs, **fields):
    return [instance(n, id=n, spec=Spec(requires=tuple(needs[n])), **fields) for n in needs]


def order_of(instances, chosen, backwards):
    outermost = [each for each in instances if each.stack_id == "root"]
    return Order(Memory(*instances), outermost, chosen, backwards=backwards)


def visited(instances, data, chosen=lambda each: True, *, backwards=True):
    """The names as their visits start and end. Visits overlap, and end in a random order."""
    order, running, log = order_of(instances, chosen, backwards), [], []
    while True:
        for visit in order.ready():
            running.append(visit)
            log.append(("start", visit.instance.id))
        if not running:
            assert order.finished
            return log
        order.done(visit := running.pop(data.draw(st.integers(0, len(running) - 1))))
        log.append(("end", visit.instance.id))


@QUICK
@given(dags(), st.booleans(), st.data())
def test_a_visit_starts_only_when_those_before_it_have_ended(needs, backwards, data):
    log = visited(stored(needs), data, backwards=backwards)
    assert len(log) == 2 * len(needs)
    for user, used in ((name, need) for name in needs for need in needs[name]):
        first, then = (user, used) if backwards else (used, user)
        assert log.index(("end", first)) < log.index(("start", then))


@QUICK
@given(dags(), st.data())
def test_instances_that_stay_pass_the_order_on(needs, data):
    going = data.draw(st.sets(st.sampled_from(sorted(needs))))
    log = visited(stored(needs), data, lambda each: each.id in going)
    assert {name for _, name in log} == going
    for used in going:
        for user in downstream(needs, used) & going - {used}:
            assert log.index(("end", user)) < log.index(("start", used))


@QUICK
@given(dags(), dags(), st.data())
def test_edges_that_oppose_each_other_still_visit_everything_once(now, earlier, data):
    instances = [
        instance(
            name,
            id=name,
            spec=Spec(
                requires=tuple(now[name]),
                once_required=tuple(other for other in earlier if name in earlier[other]),
            ),
        )
        for name in now
    ]
    assert sorted(name for what, name in visited(instances, data) if what == "end") == sorted(now)


@QUICK
@given(dags(), st.data())
def test_a_nested_stack_is_entered_after_its_users_and_left_before_what_it_uses(needs, data):
    nested = instance("nested", id="nested", inner_id="inner", spec=Spec(requires=("used",)))
    around = stored({"user": ["nested"], "used": []})
    log = visited([nested, *around, *stored(needs, stack_id="inner")], data)
    ended = [name for what, name in log if what == "end"]
    assert ended[:2] == ["user", "nested"] and ended[-2:] == ["nested", "used"]
    assert sorted(ended[2:-2]) == sorted(needs)


def test_a_visit_that_is_put_back_still_holds_up_the_next():
    order = order_of(stored({"a": [], "b": ["a"]}), bool, backwards=True)
    (visit,) = order.ready()
    order.again(visit)
    assert list(order.ready()) == [visit] and not order.finished

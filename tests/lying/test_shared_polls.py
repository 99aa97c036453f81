import math

import pytest

from tests.lying.crowd import Crowd
from tests.lying.liar import Lie


@pytest.fixture
def crowd(tmp_path, monkeypatch):
    made = Crowd(tmp_path, monkeypatch)
    yield made
    made.close()


def settled(crowd, *users):
    stacks = [crowd.add(*user) for user in users]
    crowd.rest(65)
    assert {crowd.health(stack) for stack in stacks} == {"converged"}
    return stacks


def test_more_stacks_make_no_more_requests(crowd):
    settled(crowd, ())
    alone = crowd.rest(57).total()
    settled(crowd, *[()] * 4)
    assert crowd.rest(57).total() == alone > 0


def test_no_stack_sees_by_the_rights_of_another_user_or_role(crowd):
    stacks = settled(crowd, ("ann", "member"), ("bob", "member"), ("ann", "admin"))
    made = crowd.rest(57)
    assert [made[stack.name, "GET /servers/detail"] for stack in stacks] == [2, 2, 2]


@pytest.mark.parametrize("revoked", [{"s0"}, {"s1", "s2"}])
def test_a_revoked_trust_fails_its_own_stack_and_no_other(crowd, revoked):
    stacks = settled(crowd, (), (), ())
    crowd.revoked |= revoked
    for _ in range(3):
        crowd.rest(30)
        unwell = {stack.name: crowd.health(stack) for stack in stacks}
        assert unwell == dict.fromkeys(unwell, "converged") | dict.fromkeys(revoked, "failing")


def test_a_partial_listing_loses_nothing_and_hides_no_drift(crowd):
    stacks = settled(crowd, (), (), ())
    for service in ("compute", "network"):
        crowd.liar.tell(Lie("partial lists", service, math.inf))
    crowd.rest(90)
    assert {crowd.health(stack) for stack in stacks} == {"converged"}
    crowd.cloud.all("servers")[1]["name"] = "renamed"
    crowd.rest(30)
    assert [crowd.health(stack) for stack in stacks] == ["converged", "drifted", "converged"]

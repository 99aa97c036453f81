"""The rules for batches, as a table. It needs no server and no store."""

import pytest

from stoker import plugin
from stoker.engine.apply.batches import Admission, Batch, Candidate, admit, surge

NEW, OLD, PEER = Candidate(False), Candidate(True), Candidate(True, has_peers=True)


def group(size=2, joins=None, min_in_service=0):
    members = [plugin.Member(str(n), "Thing") for n in range(4)]
    joining = joins and plugin.Batch(joins)
    return plugin.Expansion(members, {}, joining, plugin.Batch(size), min_in_service)


@pytest.mark.parametrize(
    ("member", "batch", "expansion", "expected"),
    [
        (OLD, Batch(), group(), "ADMIT"),
        (OLD, Batch(taken=1), group(), "ADMIT"),
        (OLD, Batch(taken=2), group(), "LATER_BATCH"),
        (OLD, Batch(only_new=True), group(), "LATER_BATCH"),
        (OLD, Batch(not_before=101), group(), "AFTER_PAUSE"),
        (OLD, Batch(not_before=100), group(), "ADMIT"),
        (OLD, Batch(taken=2, not_before=101), group(), "LATER_BATCH"),
        (OLD._replace(out_of_service=True), Batch(taken=2), group(), "EXEMPT"),
        (OLD, Batch(only_unverified=True), group(), "LATER_BATCH"),
        (OLD._replace(unverified=True), Batch(only_unverified=True), group(), "ADMIT"),
        (OLD._replace(unverified=True), Batch(taken=2), group(), "LATER_BATCH"),
        (OLD._replace(follows_host=True), Batch(taken=2), group(), "EXEMPT"),
        (NEW, Batch(taken=2), group(), "EXEMPT"),
        (NEW, Batch(taken=2, only_new=True), group(joins=3), "ADMIT"),
        (NEW, Batch(taken=3), group(joins=3), "LATER_BATCH"),
        (NEW, Batch(), group(joins=1, min_in_service=4), "ADMIT"),
        (OLD, Batch(), group(min_in_service=2), "ADMIT"),
        (OLD, Batch(), group(min_in_service=3), "SURGE_FIRST"),
        (OLD._replace(surged=True), Batch(), group(min_in_service=3), "ADMIT"),
        (PEER, Batch(), group(min_in_service=4), "ADMIT"),
        (PEER, Batch(taken=1), group(min_in_service=3), "LATER_BATCH"),
    ],
)
def test_who_is_admitted(member, batch, expansion, expected):
    assert admit(member, batch, expansion, now=100) is Admission[expected]


@pytest.mark.parametrize(("size", "in_service", "extra"), [(2, 3, 1), (2, 9, 2), (9, 4, 4)])
def test_a_surge_is_just_enough_to_stay_in_service(size, in_service, extra):
    assert surge(group(size, min_in_service=in_service)) == extra

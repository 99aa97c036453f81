"""Random edits of public templates on the local cloud, which work unless their plan refuses."""

import pytest

from conformance.edits import edited, seeds
from tests.support.stack import Stack


@pytest.mark.parametrize("seed", seeds(21))
def test_an_edit_succeeds_or_its_plan_refuses_it(served, seed):
    case, stack = edited(seed), Stack(served.native())
    parameters = case.parameters(public="public", network="private", subnet="private-subnet")
    given = {"files": case.files, "parameters": parameters}
    try:
        stack.up(case.before, **given)
        planned = stack.http.post(f"{stack.id}/plan", json={"template": case.after, **given})
        print(f"OUTCOME {seed} {planned.status_code} {case}")
        assert planned.status_code in (200, 400), planned.text
        if planned.is_success:
            stack.up(case.after, plan_digest=planned.json()["digest"], **given)
            assert stack.plan() == {}
        else:
            print(planned.text)
    finally:
        if stack.id:
            stack.down()

"""A server refuses abusive requests in bounded memory. `benchmarks.abuse` checks their time."""

from pathlib import Path

import pytest

from tests.operating.abuse import CASES, GROUP, NONE, capped_server, peak_memory, while_others_move
from tests.support.heat import template
from tests.support.server import eventually

MOST_MEMORY = 450 * 2**20


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with capped_server(tmp_path_factory.mktemp("capped")) as stoker:
        yield stoker


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_while_other_stacks_move(capped, case):
    content, word = CASES[case]
    Path(f"/proc/{capped.process.pid}/clear_refs").write_text("5")
    answer, made = while_others_move(
        capped, lambda: capped.http().post("/stacks", content=content())
    )
    print(f"{answer.elapsed.total_seconds():.2f} s, {peak_memory(capped) >> 20} MB, {made} others")
    assert answer.status_code in (400, 413) and word in answer.json()["error"]["message"]
    assert peak_memory(capped) < MOST_MEMORY


def test_a_large_stack_does_not_starve_small_ones(capped):
    large = template(f"resources: {{g: {GROUP % (6000, NONE)}}}")
    capped.http().post("/stacks", json={"stack_name": "large", "template": large})

    def is_made():
        return (
            "COMPLETE"
            in capped.http().get("/stacks?name=large").json()["stacks"][0]["stack_status"]
        )

    assert while_others_move(capped, lambda: eventually(is_made))[1] > 0

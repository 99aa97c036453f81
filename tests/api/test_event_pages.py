import pytest

from tests.support.heat import HeatStack

MIXED = """
resources:
  a: {type: OS::Heat::Value, properties: {value: 1}}
  b: {type: OS::Heat::None, depends_on: a}
  c: {type: OS::Heat::Value, properties: {value: 1}, depends_on: b}
  d: {type: OS::Heat::RandomString, depends_on: c}
"""


@pytest.fixture(scope="module")
def stack(served):
    return HeatStack(served.http(), MIXED)


@pytest.mark.parametrize("direction", ["asc", "desc"])
@pytest.mark.parametrize("keys", ["resource_type", "resource_type&sort_keys=event_time"])
def test_events_sort_by_type_across_pages(stack, keys, direction):
    query, paged, marker = f"/events?sort_keys={keys}&sort_dir={direction}&limit=3", [], ""
    while page := stack.get(f"{query}&marker={marker}")["events"]:
        paged, marker = paged + page, page[-1]["id"]
        assert len(paged) <= 10
    names = [each["resource_name"] for each in paged][:: 1 if direction == "asc" else -1]
    assert names == [*"bbdd", stack.name, stack.name, *"aacc"]

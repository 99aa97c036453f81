"""All of Heat's API and functional tests, against the test cloud's Heat and then against Stoker."""

import pytest

from conformance.testcloud import functional
from tests.support.server import CHECKOUT


def passing(results):
    return {name for name, row in results.items() if row["status"] == "pass"}


@pytest.mark.timeout(3 * 3600)
def test_what_passes_on_heat_passes_on_stoker_or_is_in_the_docs(tmp_path):
    on_heat = passing(functional.run(tmp_path / "heat.json", on_stoker=False, jobs=2))
    results = functional.run(tmp_path / "stoker.json", on_stoker=True)
    failing, page = on_heat - passing(results), (CHECKOUT / "docs/figures.md").read_text()
    unlisted = [name for name in failing if f"`{name.rpartition('.')[2]}`" not in page]
    assert {name: results[name]["detail"][-600:] for name in unlisted} == {}
    assert set((CHECKOUT / "conformance/suite.txt").read_text().split()) <= passing(results)
    assert len(on_heat) > 250 and len(failing) <= 0.05 * len(on_heat)

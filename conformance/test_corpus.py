"""Heat's recorded answers on the public templates."""

import pytest

from conformance.outside import SHARED
from conformance.tools import run


@pytest.mark.timeout(900)
def test_every_recorded_answer_on_tripleo_is_matched(endpoint):
    run("replay", endpoint, SHARED / "corpus/tripleo.json.gz")


def test_most_public_templates_validate(endpoint):
    report = run("replay", endpoint, SHARED / "corpus/templates.json", "--at-least", "91")
    assert "crashed" not in report and "could not be found" not in report

"""Heat's own tests, and its recorded answers on the language. These need no corpus."""

from pathlib import Path

import pytest

from conformance.outside import PEER
from conformance.tools import run

HERE = Path(__file__).parent


@pytest.mark.timeout(1800)
def test_heats_own_tests_pass(endpoint):
    run("heat_suite", PEER, endpoint, "--only", HERE / "suite.txt", "--jobs", "8")


@pytest.mark.timeout(900)
def test_every_recorded_answer_on_the_language_is_matched(endpoint):
    run("replay", endpoint, HERE / "language.json")


def test_every_benchmark_case_is_correct(endpoint):
    cases = ("single", "flat100", "chain100", "many20x10", "group100", "flat1000")
    run("heatbench", endpoint, "--cases", *cases)

"""Running the project's tools against a server."""

import subprocess
import sys

import pytest

from conformance.outside import TOOLS


def run(tool, *arguments):
    done = subprocess.run(
        [sys.executable, TOOLS / tool, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr[-5000:]
    return done.stdout


@pytest.fixture
def endpoint(stoker):
    return stoker.serve("--auth", "none").url + "/v1/demo"

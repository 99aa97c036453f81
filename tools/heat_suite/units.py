"""Finding Heat's tests, and running them."""

from __future__ import annotations

import importlib
import pkgutil
import re
import signal
import time
import unittest
from collections.abc import Iterator
from typing import Any

PACKAGES = [
    "heat_tempest_plugin.tests.api",
    "heat_tempest_plugin.tests.functional",
    "heat_integrationtests.functional",
]
# These go round the API: to RabbitMQ, and to heat-manage on the local database.
NEVER = {"test_notifications", "test_purge"}
UNITS: list[list[Any]] = []


def leaves(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for child in suite:
            yield from leaves(child)
    else:
        yield suite


def name_of(test: Any) -> str:
    return re.sub(r"\[.*?\]", "", test.id())


def discover() -> Iterator[list[Any]]:
    """Units of work: one gabbi file (its steps share state), or one test."""
    import testscenarios

    for package in PACKAGES:
        for found in pkgutil.iter_modules(importlib.import_module(package).__path__):
            if not found.name.startswith("test_") or found.name in NEVER:
                continue
            module = importlib.import_module(f"{package}.{found.name}")
            suite = unittest.TestLoader().loadTestsFromModule(module)
            if package.endswith(".api"):
                yield from (list(leaves(file)) for file in suite)
            else:
                for test in leaves(suite):
                    yield from ([t] for t in testscenarios.generate_scenarios(test))


def expire(*_: Any) -> None:
    raise TimeoutError("heat-suite: test ran out of time")


def run_unit(job: tuple[int, int]) -> list[dict[str, Any]]:
    index, timeout = job
    signal.signal(signal.SIGALRM, expire)
    rows = []
    for test in UNITS[index]:
        name, result, began = name_of(test), unittest.TestResult(), time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, timeout, 30)
        unittest.TestSuite([test]).run(result)
        signal.setitimer(signal.ITIMER_REAL, 0)
        bad = result.errors + result.failures
        status = "fail" if bad else "skip" if result.skipped else "pass"
        detail = "".join(text for _, text in bad or result.skipped)
        took = round(time.monotonic() - began, 2)
        rows.append({"id": name, "status": status, "seconds": took, "detail": detail})
    return rows

from conformance.tools import endpoint
from tests.conftest import pytest_sessionfinish, served, stoker

__all__ = ["endpoint", "pytest_sessionfinish", "served", "stoker"]

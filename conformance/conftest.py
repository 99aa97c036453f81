from tests.conftest import pytest_sessionfinish, served, stoker

__all__ = ["pytest_sessionfinish", "served", "stoker"]

from tests.conftest import pytest_sessionfinish, stoker

__all__ = ["pytest_sessionfinish", "stoker"]

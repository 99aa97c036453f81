"""For the tests of a plug-in. The names in `__all__` are public."""

from stoker.testing.contract import check_contract

__all__ = ["check_contract"]

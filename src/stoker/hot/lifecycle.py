"""`protect` and `replacement`: whether a resource may be destroyed, and in which order."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import UNKNOWN, marks, reveal, show

KEYS = PROTECT, REPLACEMENT = "protect", "replacement"
DELETE_FIRST = "delete_first"
ORDERS = "create_first", DELETE_FIRST


class Lifecycle(NamedTuple):
    """The settings of one resource. A nested stack or a group hands its own down."""

    written: Mapping[str, Any] = {}
    overrides: Mapping[str, Any] = {}
    """Those from the environment, which win."""

    @property
    def protect(self) -> bool | None:
        """None if it is not known yet."""
        value = self.overrides.get(PROTECT, self.written.get(PROTECT))
        return None if value is UNKNOWN else bool(value)

    @property
    def delete_first(self) -> bool:
        return bool(self.overrides.get(REPLACEMENT, self.written.get(REPLACEMENT)) == DELETE_FIRST)

    def without(self, key: str) -> Lifecycle:
        return Lifecycle(*({k: v for k, v in part.items() if k != key} for part in self))


UNSET = Lifecycle()


def check_setting(key: str, value: Any, place: Place) -> tuple[dict[str, Any], list[Diagnostic]]:
    """The setting as a map, which is empty if the value is null or wrong."""
    found = marks(value)
    if value is None or found.unknown:
        return {} if value is None else {key: UNKNOWN}, []
    plain, hint = reveal(value), None
    if key == PROTECT and str(plain).lower() in ("true", "false"):
        return {key: str(plain).lower() == "true"}, []
    if key == REPLACEMENT and plain in ORDERS:
        return {key: plain}, []
    if key == REPLACEMENT and not found.secret:
        hint = did_you_mean(str(plain), ORDERS)
    expected = "true or false" if key == PROTECT else " or ".join(ORDERS)
    return {}, [Diagnostic(f'"{key}" must be {expected}, not {show(value)}', place, hint)]

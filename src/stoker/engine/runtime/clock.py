"""The clock behind every stored time, deadline and back-off. Tests can move it forward."""

import time

_offset = 0.0


def now() -> float:
    return time.time() + _offset


def set_offset(seconds: float) -> None:
    """Run this far ahead of the system's clock."""
    global _offset
    _offset = seconds

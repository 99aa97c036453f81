"""Exponential back-off, for everything in Stoker that tries again."""

import random


def back_off(attempts: int, *, first: float, longest: float, jitter: float = 0.2) -> float:
    """The seconds to wait, which double with each earlier attempt.

    Up to the share `jitter` is taken off at random, so that what failed together retries apart.
    """
    return min(longest, first * 2.0 ** min(attempts, 30)) * random.uniform(1 - jitter, 1)

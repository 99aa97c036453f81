"""What autoscalers have measured, and the size that follows. This writes `Instance.metric`."""

from __future__ import annotations

from collections.abc import Sequence

from stoker.engine.runtime import clock
from stoker.engine.state.stack import State, writer_of
from stoker.hot.values import Secret, leaves, reveal
from stoker.instance import Instance, Measurement
from stoker.plugin import Demand

_write = writer_of(Measurement)
_MISSED_INTERVALS, _LATE_SECONDS = 3, 10


def record(state: State, scaler: Instance, demand: Demand, size: int, interval: float) -> None:
    """Store a sample, taken while the group has `size` members.

    The last sample's size counts as needed until now, since the load may only just have fallen.
    So does the group's present size, if someone else has raised it or if samples are missing.
    """
    last, now = scaler.metric, clock.now()
    patience = float(reveal(scaler.applied.properties.get("scale_in_after", 0)))
    until_now = max(last.needs, size if size > last.size or not is_current(scaler) else 0)
    peaks = [(members, at) for members, at in last.peaks if members > until_now]
    peaks = [each for each in (*peaks, (until_now, now)) if each[1] + patience > now]
    _write(
        state,
        scaler,
        value=demand.metric,
        needs=demand.size,
        reason="a secret metric" if is_secret(scaler) else state.safe(demand.reason, scaler),
        asked_at=now,
        interval=interval,
        peaks=tuple(peaks),
        size=size,
    )


def record_no_data(state: State, scaler: Instance) -> None:
    _write(state, scaler, value=None, reason="", asked_at=clock.now())


def record_size(state: State, scaler: Instance, size: int) -> None:
    _write(state, scaler, size=size)


def is_secret(scaler: Instance) -> bool:
    """Whether its metric is a number that the template gives, and that is a secret."""
    given = leaves(scaler.applied.properties)
    return any(type(each) is Secret and type(each.value) in (int, float) for each in given)


def is_current(scaler: Instance) -> bool:
    """Whether it has data, and has missed no more than a few samples since."""
    oldest = clock.now() - _MISSED_INTERVALS * scaler.metric.interval - _LATE_SECONDS
    return scaler.metric.value is not None and scaler.metric.asked_at >= oldest


def size_for(scalers: Sequence[Instance], size: int) -> int:
    """The size that a group's autoscalers call for. The one that needs most decides."""
    measured = [each.metric for each in scalers if is_current(each)]
    needed = max((each.needs for each in measured), default=0)
    if needed >= size or len(measured) < len(scalers):
        return max(needed, size)
    return min(size, max([needed, *(members for each in measured for members, _ in each.peaks)]))

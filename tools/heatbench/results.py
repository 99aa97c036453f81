"""One step's measurements."""

from __future__ import annotations

import statistics
from dataclasses import dataclass


@dataclass
class Result:
    case: str
    step: str
    wall_s: float
    cpu_s: float | None
    peak_rss_mb: float | None
    error: str | None = None
    runs: int = 1


def median(results: list[Result]) -> Result:
    failed = [r for r in results if r.error]
    if failed:
        return failed[0]
    cpus = [r.cpu_s for r in results if r.cpu_s is not None]
    wall = statistics.median(r.wall_s for r in results)
    cpu = statistics.median(cpus) if cpus else None
    last = results[-1]
    return Result(last.case, last.step, wall, cpu, last.peak_rss_mb, runs=len(results))


def row(r: Result) -> str:
    cpu = "-" if r.cpu_s is None else f"{r.cpu_s:.2f}"
    rss = "-" if r.peak_rss_mb is None else f"{r.peak_rss_mb:.0f}"
    return f"{r.case:<11}{r.step:<12}{r.wall_s:>9.3f}{cpu:>9}{rss:>9}  {r.error or 'ok'}"

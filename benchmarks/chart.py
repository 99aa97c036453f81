"""The chart in the docs: each step's two times, on a logarithmic scale."""

import itertools
import math

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 760, 200, 690, 58, 19
_TICKS = {0.01: "10 ms", 0.1: "100 ms", 1: "1 s", 10: "10 s", 100: "100 s", 1000: "1,000 s"}
_STOKER, _HEAT = "#c2410c", "#475569"


def _x(seconds):
    return round(_LEFT + (_RIGHT - _LEFT) * (math.log10(seconds) + 2) / 5, 1)


def _text(x, y, text, more=""):
    return f'<text x="{x}" y="{y + 4}" {more}>{text}</text>'


def _dot(x, y, colour):
    return f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/>'


def draw(rows):
    """Each row is a case, a step, Stoker's seconds and Heat's."""
    marks, y = [], _TOP
    for case, steps in itertools.groupby(rows, lambda row: row[0]):
        marks.append(_text(14, y, case, 'font-weight="600"'))
        for _, step, ours, theirs in steps:
            marks += [
                _text(112, y, step),
                f'<path d="M{_x(ours)} {y}H{_x(theirs)}" stroke="#cbd5e1" stroke-width="2"/>',
                _dot(_x(ours), y, _STOKER) + _dot(_x(theirs), y, _HEAT),
                _text(_WIDTH - 14, y, f"{theirs / ours:.0f}&#215;", 'text-anchor="end"'),
            ]
            y += _ROW
        y += 8
    grid = [
        f'<path d="M{_x(tick)} {_TOP - 12}V{y - 12}" stroke="#e2e8f0"/>'
        + _text(_x(tick), y, label, 'text-anchor="middle"')
        for tick, label in _TICKS.items()
    ]
    key = [_dot(_LEFT, 22, _STOKER), _text(_LEFT + 10, 22, "Stoker")]
    key += [_dot(_LEFT + 90, 22, _HEAT), _text(_LEFT + 100, 22, "Heat 27, without its sleep")]
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {y + 18}" '
        'font-family="sans-serif" font-size="13" fill="#0f172a">'
        '<title>Time for each step</title><rect width="100%" height="100%" fill="#fff"/>'
    )
    return "\n".join([start, *grid, *key, *marks, "</svg>\n"])

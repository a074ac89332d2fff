"""The geometry of the desk's charts. They are inline SVG placed in percent, so their text keeps its size."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Bar(NamedTuple):
    series: str
    label: str
    value: float
    x: float
    y: float
    width: float
    height: float


def ceiling(highest: float) -> float:
    """The top of an axis: a round number whose half is round too."""
    step = 10 ** math.floor(math.log10(max(highest, 2)))
    return float(next(step * times for times in (1, 2, 4, 6, 8, 10) if step * times >= max(highest, 2)))


def bars(
    labels: Sequence[str], series: Mapping[str, Sequence[float]], top: float | None = None
) -> tuple[list[Bar], float]:
    """Stacked bars, and the value at the top of the axis."""
    top = top or ceiling(max(map(sum, zip(*series.values(), strict=True))))
    slot, placed = 100 / len(labels), []
    for i, label in enumerate(labels):
        y = 100.0
        for name, values in series.items():
            y -= (height := 100 * values[i] / top)
            placed.append(
                Bar(name, label, values[i], *(round(n, 2) for n in ((i + 0.15) * slot, y, 0.7 * slot, height)))
            )
    return [bar for bar in placed if bar.value], top

"""The geometry of the desk's plots. They are inline SVG: a few hundred bytes, and no script."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from schemas.review import Greenness

LEFT, TOP, WIDTH, HEIGHT = 46, 8, 426, 150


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
    slot, placed = WIDTH / len(labels), []
    for i, label in enumerate(labels):
        y = float(TOP + HEIGHT)
        for name, values in series.items():
            y -= (height := HEIGHT * values[i] / top)
            placed.append(
                Bar(name, label, values[i], *(round(n, 1) for n in (LEFT + (i + 0.15) * slot, y, 0.7 * slot, height)))
            )
    return [bar for bar in placed if bar.value], top


def point(x: float, y: float) -> tuple[float, float]:
    """Where a point lies in the picture, given its place from 0 to 1 on each axis."""
    return round(LEFT + x * WIDTH, 1), round(TOP + (1 - y) * HEIGHT, 1)


class Curves(NamedTuple):
    plot: list[tuple[float, float]]
    median: list[tuple[float, float]]
    lowest: float
    highest: float


def greenness_curves(weeks: Sequence[Greenness]) -> Curves:
    """The points of a plot's curve and its neighbours', for two weeks or more."""
    values = [value for week in weeks for value in (week.plot, week.median) if value is not None]
    lowest, highest = math.floor(20 * min(values)) / 20, math.floor(20 * max(values) + 1) / 20

    def at(week: Greenness, value: float) -> tuple[float, float]:
        return point(
            (week.week - weeks[0].week) / (weeks[-1].week - weeks[0].week), (value - lowest) / (highest - lowest)
        )

    medians = [at(week, week.median) for week in weeks if week.median is not None]
    return Curves([at(week, week.plot) for week in weeks], medians, lowest, highest)

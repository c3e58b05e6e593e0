"""The geometry of a chart. The templates turn it into SVG, sooner than a plotting library would load."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

PALETTE = (
    *("#3b74c4", "#e8833a", "#3aa17e", "#d1495b", "#8e6bbf"),
    *("#c9a227", "#45b3c7", "#e07bb5", "#8c6552", "#7f9c3a"),
)
GOLDEN_ANGLE = 137.508
MOST_POINTS = 200  # of a line
BINS = 20


def colour(number: int) -> str:
    if number < len(PALETTE):
        return PALETTE[number]
    return f"hsl({number * GOLDEN_ANGLE % 360:.0f} 55% {42 + 11 * (number % 3)}%)"


@dataclass(frozen=True)
class Axis:
    """Maps values to shares of the axis's length, between round ticks."""

    title: str
    ticks: list[float]
    percent: bool

    @classmethod
    def over(cls, title: str, low: float, high: float, *, percent: bool = False) -> Axis:
        span = high - low or abs(high) or 1.0
        steps = 10 ** np.floor(np.log10(span / 5)) * np.array([1, 2, 5, 10])
        step = steps[steps >= span / 5 - 1e-12][0]
        first, last = np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9)
        return cls(title, (np.arange(first, max(last, first + 1) + 1) * step).round(12).tolist(), percent)

    def text(self, tick: float) -> str:
        return f"{100 * tick:.4g}%" if self.percent else f"{tick:,.7g}"

    def share(self, values: Any) -> Any:
        return (values - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class Chart:
    """Lines by name, as their `(x, y)` points, and bars as `(left, right, height)`."""

    x: Axis
    y: Axis
    lines: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    bars: list[tuple[float, float, float]] = field(default_factory=list)
    colours: dict[str, str] = field(default_factory=dict)


def line_chart(lines: Mapping[str, Any], x_title: str, y_title: str, *, percent: bool = False) -> Chart:
    """`lines` holds a `[points, 2]` array for each name."""
    (_, low), (right, high) = (
        extreme(np.vstack(list(lines.values())), axis=0) for extreme in (np.min, np.max)
    )
    thinned = {name: line[:: -(-len(line) // MOST_POINTS)].tolist() for name, line in lines.items()}
    axes = Axis.over(x_title, 0, right), Axis.over(y_title, low, high, percent=percent)
    return Chart(*axes, thinned, colours={name: colour(number) for number, name in enumerate(lines)})


def histogram(values: Any, x_title: str, y_title: str) -> Chart:
    """The shares of values that are not negative, in bins from zero to one or beyond."""
    x = Axis.over(x_title, 0, max(float(values.max()), 1.0))
    counts, edges = np.histogram(values, BINS, (0, x.ticks[-1]))
    shares = counts / len(values)
    bars = list(zip(edges[:-1], edges[1:], shares, strict=True))
    return Chart(x, Axis.over(y_title, 0, shares.max(), percent=True), bars=bars)

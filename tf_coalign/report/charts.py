"""The geometry of a chart. The templates turn it into SVG, sooner than a plotting library would load."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tf_coalign.tasks.base import Array
from tf_coalign.tasks.panels import Plot, Scale

PALETTE = (
    *("#3b74c4", "#e8833a", "#3aa17e", "#d1495b", "#8e6bbf"),
    *("#c9a227", "#45b3c7", "#e07bb5", "#8c6552", "#7f9c3a"),
)
GREY = "#8a93a0"
GOLDEN_ANGLE = 137.508
MOST_POINTS = 200  # of a line
BINS = 20


def colour(number: int) -> str:
    """Colours that are easy to tell apart."""
    if number < len(PALETTE):
        return PALETTE[number]
    return f"hsl({number * GOLDEN_ANGLE % 360:.0f} 55% {42 + 11 * (number % 3)}%)"


def shade(share: float) -> str:
    """Colours in order, from violet at 0 through green to yellow at 1."""
    return f"hsl({265 - 220 * share:.0f} {45 + 40 * share**2:.0f}% {42 + 8 * share:.0f}%)"


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` to shares of the axis's length. `ticks` map values to their text."""

    title: str
    low: float
    high: float
    ticks: Mapping[float, str]

    @classmethod
    def over(cls, scale: Scale, values: Any) -> Self:
        """The axis that holds these values, and the scale's ticks or else round ones."""
        low, high, ticks = min(values), max(values), scale.ticks
        if not ticks:
            span = high - low or abs(high) or 1.0
            steps = 10 ** np.floor(np.log10(span / 5)) * np.array([1, 2, 5, 10])
            step = steps[steps >= span / 5 - 1e-12][0]
            first, last = np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9)
            places = ((np.arange(first, max(last, first + 1) + 1) * step).round(12) + 0.0).tolist()
            ticks = {at: f"{100 * at:.4g}%" if scale.percent else f"{at:,.7g}" for at in places}
        return cls(scale.title, min(low, *ticks), max(high, *ticks), ticks)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    """A `Plot` that is ready to draw. `lines` include its references, and are thinned."""

    x: Axis
    y: Axis
    lines: dict[str, Array]
    colours: dict[str, str]

    @classmethod
    def of(cls, plot: Plot) -> Self:
        lines = {name: np.asarray(line, float) for name, line in {**plot.lines, **plot.references}.items()}
        corners = [corner for left, right, height in plot.bars for corner in [(left, 0), (right, height)]]
        x, y = np.vstack(
            [np.asarray(part).reshape(-1, 2) for part in (*lines.values(), corners, plot.dots)]
        ).T
        thinned = {
            name: line[np.linspace(0, len(line) - 1, min(len(line), MOST_POINTS)).round().astype(int)]
            for name, line in lines.items()
        }
        colours = {name: colour(k) for k, name in enumerate(plot.lines)} | dict.fromkeys(
            plot.references, GREY
        )
        return cls(Axis.over(plot.x, x), Axis.over(plot.y, y), thinned, colours)


def histogram(values: Array, x_title: str, y_title: str) -> Plot:
    """The shares of values that are not negative, in bins from zero to one or beyond."""
    counts, edges = np.histogram(values, BINS, (0, max(float(values.max()), 1.0)))
    bars = list(zip(edges[:-1], edges[1:], counts / len(values), strict=True))
    return Plot(Scale(x_title), Scale(y_title, percent=True), bars=bars)

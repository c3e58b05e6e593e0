"""The report's cards on numbers: predicted against true values, and the interval's coverage."""

from typing import TYPE_CHECKING

import numpy as np

from tf_coalign.tasks.base import Array, Predictions
from tf_coalign.tasks.panels import Panel, Plot, Scale, Table, rounded

if TYPE_CHECKING:
    from tf_coalign.tasks.regression.regression import Regression

MOST_DOTS = 800
TICKS = 6
GROUPS = 5


def quantile_groups(values: Array) -> tuple[Array, list[str]]:
    """Sorts values into a few ascending ranges of about equal size: each one's group, and their names."""
    edges = np.quantile(values, np.arange(1, GROUPS) / GROUPS)
    used, groups = np.unique(np.searchsorted(edges, values), return_inverse=True)
    ends = [(values[groups == k].min(), values[groups == k].max()) for k in range(len(used))]
    return groups, [" to ".join(map(rounded, dict.fromkeys(pair))) for pair in ends]


def scatter_panel(task: Regression, truth: Array, values: Array) -> Panel:
    """Both axes have the model's scale, on which heavy tails stay readable."""
    dots = task.to_outputs(np.c_[truth, values][:: -(-len(truth) // MOST_DOTS)])
    low, high = np.quantile(dots, [0.005, 0.995]) + np.array([-0.1, 0.1])
    even = task.to_values(np.linspace(low, high, 2 * TICKS + 1))
    steps = 10 ** np.floor(np.log10(np.maximum(even[2::2] - even[:-2:2], 1e-12)))
    marks = np.unique(np.round(even[1::2] / steps) * steps + 0.0)[:: 1 if len(rounded(even[-1])) < 8 else 2]
    ticks = dict(zip(task.to_outputs(marks).tolist(), map(_abbreviated, marks), strict=True))
    plot = Plot(
        Scale("True value", ticks=ticks),
        Scale("Predicted value", ticks=ticks),
        references={"perfect prediction": [(low, low), (high, high)]},
        dots=dots.clip(low, high),
    )
    note = f"{len(dots):,} nodes. The axes are compressed where values are few, and outliers lie on the rim."
    return Panel("predictions", "Predicted against true", note, [plot])


def coverage_panel(truth: Array, predictions: Predictions, target: float) -> Panel:
    """The errors and the interval, for each range of the predicted value."""
    value, low, high = (predictions[name] for name in ("value", "low", "high"))
    (groups, names), inside = quantile_groups(value), (low <= truth) & (truth <= high)
    members = [*((name, groups == k) for k, name in enumerate(names)), ("All", groups >= 0)]
    rows = [
        [
            name,
            f"{own.sum():,}",
            _abbreviated(np.abs(truth - value)[own].mean(), 3),
            _abbreviated(np.median((high - low)[own]), 3),
            f"{inside[own].mean():.1%}",
        ]
        for name, own in members
    ]
    shares = [inside[own].mean() for _, own in members]
    table = Table(["Predicted", "Nodes", "MAE", "Width", "Coverage"], rows, shares)
    note = f"The interval from low to high should hold {target:.0%} of all true values. Widths are medians."
    return Panel("coverage", "The interval", note, [table])


def _abbreviated(value: float, digits: int = 7) -> str:
    for size, suffix in [(1e9, "G"), (1e6, "M"), (1e3, "k")]:
        if max(size, 1e4) <= abs(value) < 1e12:
            return rounded(value / size, digits) + suffix
    return rounded(value, digits) if abs(value) < 1e12 else f"{value:.{digits}g}"

"""A task's part of the report, as plain data. The package `report` draws it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

TITLES = {"roc_auc": "ROC AUC", "r2": "R²", "rmse": "RMSE", "mae": "MAE", "f1": "F1"}


def metric_title(metric: str) -> str:
    """A key of `metrics.json` as people write it."""
    return TITLES.get(metric, metric.replace("_f1", "-F1").replace("_", " "))


def rounded(value: float, digits: int = 4) -> str:
    """A number with this many significant digits, or with all those before the point."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"


@dataclass(frozen=True)
class Table:
    """Rows of text. `shares`, from 0 to 1, are drawn as bars behind the last column."""

    kind: ClassVar[str] = "table"

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    shares: Sequence[float] = ()


@dataclass(frozen=True)
class Scale:
    """An axis. Without `ticks`, which map positions to their text, round ones are chosen."""

    title: str
    percent: bool = False
    ticks: Mapping[float, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Plot:
    """A chart. A line, like `dots`, is a sequence of `(x, y)`.

    Attributes:
        lines: By name. A line of one point is drawn as a marker.
        references: Grey lines to compare with, by name.
        bars: Each is `(left, right, height)`.
    """

    kind: ClassVar[str] = "plot"

    x: Scale
    y: Scale
    lines: Mapping[str, Any] = field(default_factory=dict)
    references: Mapping[str, Any] = field(default_factory=dict)
    bars: Sequence[tuple[float, float, float]] = ()
    dots: Any = ()


@dataclass(frozen=True)
class Matrix:
    """A square table of counts. `cells` are `(row, column, count, share of the row)`, the fullest first."""

    kind: ClassVar[str] = "matrix"

    names: Sequence[str]
    cells: Sequence[tuple[int, int, int, float]]


@dataclass(frozen=True)
class Panel:
    """One card of the page. `name` is its HTML id."""

    name: str
    title: str
    note: str
    parts: Sequence[Table | Plot | Matrix]

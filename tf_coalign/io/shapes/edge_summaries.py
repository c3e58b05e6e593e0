"""Summaries of a node's edge rows, in each direction, as ordinary number columns of the node.

They take the table's rows as they are: with repeats, and in the direction in which the file lists them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tf_coalign.io.columns.choose import read_column
from tf_coalign.io.edges.edge_table import EdgeTable
from tf_coalign.io.shapes.groups import group_codes
from tf_coalign.io.tables import Column

DIRECTIONS = ("out", "in")  # the edges of which a node is the source, and the target
SECONDS_IN_A_DAY = 86_400

type Values = NDArray[np.float64]


@dataclass(frozen=True)
class EdgeSummaries:
    """Which summaries one relation has. Each is called `prefix.direction.column.statistic`.

    Attributes:
        columns: For each edge column its `kind` (number, date or category), its `parse_options` and, for a
            category, the folded `values` whose shares are features.
    """

    prefix: str
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)

    def read(self, edges: EdgeTable | None) -> dict[str, Values]:
        """The columns of a later table, as `as_numbers` gives them."""
        if edges is None or not len(edges.sheet):
            return {name: np.zeros(0) for name in self.columns}
        sheet, values = edges.sheet, {}
        for name, plan in self.columns.items():
            if plan.get("optional") and not sheet.find(name):
                values[name] = np.full(len(sheet), np.nan)
            else:
                found = sheet.require(name, "that the model was trained on (its cells may be empty)")
                column = read_column(sheet, found, plan["kind"], dict(plan["parse_options"]))
                values[name] = as_numbers(column, plan.get("values", ()))
        return values

    def of_nodes(
        self, direction: str, rows: NDArray[np.int32], count: int, values: Mapping[str, Values]
    ) -> dict[str, Column]:
        """The summaries of `count` nodes. `rows` gives each edge's node at this end, or -1."""
        listed = rows >= 0
        rows = rows[listed]
        found = {"count": np.bincount(rows, minlength=count).astype(np.float64)}
        for name, plan in self.columns.items():
            statistics = statistics_of(plan, values[name][listed], rows, count)
            found |= {f"{name}.{statistic}": numbers for statistic, numbers in statistics.items()}
        return {f"{self.prefix}.{direction}.{name}": Column("number", v) for name, v in found.items()}


def as_numbers(column: Column, categories: Any = ()) -> Values:
    """Numbers as they are, dates as days since 1970, and categories by their place in `categories` or -1."""
    if column.kind == "number":
        return np.asarray(column.values)
    if column.kind == "date":
        moments = pa.array(column.values.mask(column.values == "")).cast(pa.timestamp("s"))
        return np.asarray(moments.cast(pa.int64()).cast(pa.float64())) / SECONDS_IN_A_DAY
    codes, spellings = group_codes(column.values)
    return np.asarray(pd.Index(categories, dtype="str").get_indexer(spellings.index), np.float64)[codes]


def statistics_of(
    plan: Mapping[str, Any], values: Values, rows: NDArray[Any], count: int
) -> dict[str, Values]:
    """Statistics of one column for each node. A node without a value has NaN, and a sum of 0."""
    present = ~np.isnan(values)
    values, rows = values[present], rows[present]
    sizes = np.bincount(rows, minlength=count).astype(np.float64)
    sizes[sizes == 0] = np.nan
    if plan["kind"] == "category":
        return {
            value: np.bincount(rows[values == place], minlength=count) / sizes
            for place, value in enumerate(plan["values"])
        }
    low, high = np.full((2, count), np.nan)
    np.fmin.at(low, rows, values)
    np.fmax.at(high, rows, values)
    if plan["kind"] == "date":
        return {"first": low, "last": high, "span": high - low}
    total = np.bincount(rows, values, minlength=count).astype(np.float64)
    return {"mean": total / sizes, "min": low, "max": high, "sum": total}

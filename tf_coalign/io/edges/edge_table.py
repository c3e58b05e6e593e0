"""Edge tables: finds which of their columns hold the two ends and the weight."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.numbers import read_numbers
from tf_coalign.io.formats.sources import Source, open_table
from tf_coalign.io.output import unescape
from tf_coalign.io.raw_table import Cells, RawTable, listing

END_NAMES = (("source", "target"), ("from", "to"), ("src", "dst"), ("start_id", "end_id"))


@dataclass(frozen=True)
class EdgeTable:
    """A sheet, and the names of its columns of ends and weights."""

    sheet: RawTable
    source: str
    target: str
    weight: str | None

    @property
    def layout(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "target": self.target,
            "weight": self.weight,
            "header": self.sheet.header,
        }

    def ends(self, column: str) -> Cells:
        cells = self.sheet.text(column)
        return unescape(cells) if self.sheet.delimiter else cells

    def weights(self, notes: list[str]) -> NDArray[np.float64] | None:
        """NaN stands for an empty cell."""
        if self.weight is None:
            return None
        values = read_numbers(self.sheet, self.weight, {})
        self.sheet.refuse(self.weight, values < 0, "is negative, which an edge's weight cannot be.")
        if missing := np.isnan(values).sum():
            notes.append(f"{self.sheet.name}: missing weights set to the median: {missing:,}.")
        return values


def open_edges(
    source: Source,
    key: tuple[str, str, str],
    wanted: Mapping[str, Any],
    ids: Collection[pd.Index],
    encoding: str | None,
    header: bool | None,
) -> EdgeTable:
    """Opens an edge table, preferring the columns in `wanted`, which is like `EdgeTable.layout`.

    Unless `header` says otherwise, a first row that names a node in `ids` is an edge.
    """
    expected = [wanted.get("source") or "source", wanted.get("target") or "target"]
    sheet = open_table(
        source, f"the {key[1]} table", edges=True, encoding=encoding, header=header, expected=expected
    )
    if len(sheet.columns) < 2:
        raise InputError(f"{sheet.name}: edges need two columns, and it has only {listing(sheet.columns)}.")
    pairs = [(sheet.find(first), sheet.find(second)) for first, second in (expected, *END_NAMES)]
    named = next((pair for pair in pairs if all(pair)), None)
    if not named and header is None and sheet.header_assumed:
        first_row = list(sheet.columns)[:2]
        if wanted.get("header") is False or any(index.isin(first_row).any() for index in ids):
            edges = open_edges(source, key, wanted, ids, encoding=encoding, header=False)
            note = f"{sheet.name}: the first row is an edge, not a header."
            return replace(edges, sheet=replace(edges.sheet, notes=(*edges.sheet.notes, note)))
    weight = sheet.find(wanted.get("weight") or "weight")
    first, second = _prefer_wanted(sheet, wanted, named) if named else pairs[0]
    spare = [column for column in sheet.columns if column not in (first, second, weight)]
    if len(spare) > 2 and (spare[0] == sheet.find("id") or sheet.may_be_saved_index(spare[0])):
        del spare[0]  # The edge's own id, or the index that pandas saves.
    if len(spare) < (first is None) + (second is None):
        raise InputError(f"{sheet.name}: edges need two columns of ids, and it has {listing(sheet.columns)}.")
    return EdgeTable(sheet, first or spare.pop(0), second or spare.pop(0), weight)


def _prefer_wanted(
    sheet: RawTable, wanted: Mapping[str, Any], usual: tuple[str | None, str | None]
) -> tuple[str | None, str | None]:
    """An end that was asked for by name replaces its half of the `usual` pair."""
    names = wanted.get("source"), wanted.get("target")
    if names in END_NAMES:
        return usual
    first, second = (sheet.find(name) if name else None for name in names)
    free = [column for column in usual if column not in (first, second)]
    return first or free[0], second or free[-1]

"""Edge tables: finds which of their columns hold the two ends and the weight."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.infer import infer_kind
from tf_coalign.io.columns.numbers import read_numbers
from tf_coalign.io.edges.adjacency import from_matrix, match_rows, split_lists
from tf_coalign.io.edges.ends import SAMPLE_ROWS, find_ends
from tf_coalign.io.formats.sources import Source, open_table
from tf_coalign.io.output import unescape
from tf_coalign.io.raw_table import Cells, RawTable, listing, plain, series

END_NAMES = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("start_id", "end_id"),
    ("source_id", "target_id"),
    ("from_id", "to_id"),
    ("src_id", "dst_id"),
    ("head", "tail"),
)
RELATION_NAMES = ("type", "relation", "predicate")
MAX_GUESSED_WEIGHT = 1e7  # Larger whole numbers are more likely times.


@dataclass(frozen=True)
class EdgeTable:
    """A table, and the names of its columns of ends and weights."""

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

    A matrix or an adjacency list comes back with one edge a row. Columns other than the ends and the weight
    stay in the table. Unless `header` says otherwise, a first row that names a node is an edge.

    Args:
        ids: The ids of the source's type and of the target's. They may be none, when only edges are given:
            the ends are then found by the columns' names and contents.
    """
    expected = [wanted.get("source") or "source", wanted.get("target") or "target"]
    table = open_table(
        source, f"the {key[1]} table", edges=True, encoding=encoding, header=header, expected=expected
    )
    if len(table.columns) < 2:
        raise InputError(f"{table.name}: edges need two columns, and it has only {listing(table.columns)}.")
    is_later = "header" in wanted  # After training, `ids` may be those of the new nodes alone.
    sides = list(ids) if len(ids) == 2 and all(map(len, ids)) else []
    every_id = [] if is_later else sides
    named = _named_ends(table, expected)
    if not named:
        if (edges := from_matrix(table, every_id)) is not None:
            table, named = edges, ("source", "target")
        elif table.header_assumed and (wanted.get("header") is False or _starts_with_edge(table, ids)):
            opened = open_edges(source, key, wanted, ids, encoding=encoding, header=False)
            note = f"{table.name}: the first row is an edge, not a header."
            return replace(opened, sheet=replace(opened.sheet, notes=(*opened.sheet.notes, note)))
    if table.adjacency_shape and sides:
        table = match_rows(table, sides, strict=isinstance(source, str | os.PathLike))
    weight = table.find(wanted.get("weight") or "weight")
    if named:
        first, second = _prefer_wanted(table, wanted, named)
    else:
        first, second = _unnamed_ends(table, expected, weight, every_id)
        if len(table.columns) > 2 + bool(weight):
            note = f"{table.name}: columns {first!r} and {second!r} read as the edges' ends."
            table = replace(table, notes=(*table.notes, note))
    if not (wanted.get("weight") or is_later) and _ends_with_weights(table, first, second):
        weight, note = "column3", f"{table.name}: the third column read as the edges' weights."
        table = replace(table, notes=(*table.notes, note))
    return EdgeTable(split_lists(table, first, second, every_id), first, second, weight)


def _named_ends(table: RawTable, expected: Sequence[str]) -> tuple[str, str] | None:
    pairs = ((table.find(first), table.find(second)) for first, second in (expected, *END_NAMES))
    return next(((first, second) for first, second in pairs if first and second), None)


def _starts_with_edge(table: RawTable, ids: Collection[pd.Index]) -> bool:
    """Whether what was taken for the header names a node: one of `ids`, or one that the rows below name."""
    names = list(table.columns)[:3]
    if any(index.isin(names[:2]).any() for index in ids):
        return True
    below = [] if any(map(len, ids)) else [series(table.text(name)[:SAMPLE_ROWS]) for name in names]
    # `u17,i4` is an edge if the rows below look like it, though neither id comes again.
    shapes = [(pd.Series([name]), cells[:100]) for name, cells in zip(names[:2], below, strict=False)]
    return any(cells.isin(names).any() for cells in below) or (
        bool(shapes)
        and all(pd.concat(pair).str.replace(r"\d+", "0", regex=True).nunique() == 1 for pair in shapes)
    )


def _unnamed_ends(
    table: RawTable, expected: Sequence[str], weight: str | None, ids: Sequence[pd.Index]
) -> tuple[str, str]:
    """The ends, of which one at most was found by its name."""
    first, second = map(table.find, expected)
    spare = [column for column in table.columns if column not in (first, second, weight)]
    needed = (first is None) + (second is None)
    if len(spare) > 2 and (spare[0] == table.find("id") or table.may_be_saved_index(spare[0])):
        del spare[0]  # The edge's own id, or the index that pandas saves.
    if len(untyped := [column for column in spare if plain(column) not in RELATION_NAMES]) >= needed:
        spare = untyped
    if len(spare) < needed:
        raise InputError(f"{table.name}: edges need two columns of ids, and it has {listing(table.columns)}.")
    if first:
        return find_ends(table, [first, *spare], ids, fixed=first)
    if second:
        return find_ends(table, [second, *spare], ids[::-1], fixed=second)[::-1]
    return find_ends(table, spare, ids)


def _ends_with_weights(table: RawTable, source: str, target: str) -> bool:
    """Whether a table without a header is `source target weight`. Codes from 0, signs and times are not."""
    names = list(table.columns)
    if table.header or names[:3] != [source, target, "column3"]:
        return False
    if infer_kind(table, "column3") != "number" or any(infer_kind(table, name) for name in names[3:]):
        return False
    values = read_numbers(table, "column3", {})
    values = values[~np.isnan(values)]
    is_in_range = values.min() > 0 or (values.min() == 0 and (values % 1).any())
    return bool(is_in_range and np.median(values) < MAX_GUESSED_WEIGHT)


def _prefer_wanted(sheet: RawTable, wanted: Mapping[str, Any], usual: tuple[str, str]) -> tuple[str, str]:
    """An end that was asked for by name replaces its half of the `usual` pair."""
    names = wanted.get("source"), wanted.get("target")
    if names in END_NAMES:
        return usual
    first, second = (sheet.find(name) if name else None for name in names)
    free = [column for column in usual if column not in (first, second)]
    return first or free[0], second or free[-1]

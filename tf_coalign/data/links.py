"""Edge tables: finds their columns, and turns ids into rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.data.edges import build_relation
from tf_coalign.data.lookup import Lookup
from tf_coalign.data.numeric import read_numbers
from tf_coalign.data.output import unescape
from tf_coalign.data.sheet import Cells, Sheet, listing
from tf_coalign.data.sources import Source, open_sheet
from tf_coalign.data.tables import Relation
from tf_coalign.errors import InputError

END_NAMES = (("source", "target"), ("from", "to"), ("src", "dst"), ("start_id", "end_id"))
RESPELLED = "ends matched to ids after removing spaces or a final '.0'"


@dataclass(frozen=True)
class EdgeSheet:
    """A sheet, and the names of its columns of ends and weights."""

    sheet: Sheet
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


def median_weight(weights: NDArray[Any]) -> float:
    """What an edge without a weight weighs."""
    given = weights[weights > 0]
    return float(np.median(given)) if len(given) else 1.0


def open_edges(
    source: Source,
    key: tuple[str, str, str],
    wanted: Mapping[str, Any],
    ids: Collection[pd.Index],
    encoding: str | None,
    header: bool | None,
) -> EdgeSheet:
    """Opens an edge table, preferring the columns in `wanted`, which is like `EdgeSheet.layout`.

    Unless `header` says otherwise, a first row that names a node in `ids` is an edge.
    """
    expected = [wanted.get("source") or "source", wanted.get("target") or "target"]
    sheet = open_sheet(
        source, f"the {key[1]} table", edges=True, encoding=encoding, header=header, expected=expected
    )
    if len(sheet.columns) < 2:
        raise InputError(f"{sheet.name}: edges need two columns, and it has only {listing(sheet.columns)}.")
    pairs = [(sheet.find(first), sheet.find(second)) for first, second in (expected, *END_NAMES)]
    named = next((pair for pair in pairs if all(pair)), None)
    if not named and header is None and sheet.header and sheet.delimiter:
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
    return EdgeSheet(sheet, first or spare.pop(0), second or spare.pop(0), weight)


def _prefer_wanted(
    sheet: Sheet, wanted: Mapping[str, Any], usual: tuple[str | None, str | None]
) -> tuple[str | None, str | None]:
    """An end that was asked for by name replaces its half of the `usual` pair."""
    names = wanted.get("source"), wanted.get("target")
    if names in END_NAMES:
        return usual
    first, second = (sheet.find(name) if name else None for name in names)
    free = [column for column in usual if column not in (first, second)]
    return first or free[0], second or free[-1]


def read_relation(
    key: tuple[str, str, str],
    edges: EdgeSheet,
    lookups: Mapping[str, Lookup],
    directed: bool,
    drop_unknown: bool,
    notes: list[str],
    usual_weight: float | None = None,
) -> Relation:
    """Checks each end against the nodes of its type. An absent weight is `usual_weight`, or the median."""
    sheet = edges.sheet
    notes.extend(sheet.notes)
    ends, respelled = [], 0
    for column, node_type in ((edges.source, key[0]), (edges.target, key[2])):
        lookup = lookups[node_type]
        rows = lookup.rows(sheet.text(column)) if lookup.has_bare_formulas else None
        if rows is None or (rows < 0).any():
            rows = lookup.rows(edges.ends(column))
        if rows.min(initial=0) < 0:
            lost = np.flatnonzero(rows < 0)
            rows[lost] = lookup.rows_of_respelled(edges.ends(column).take(lost))
            respelled += int((rows[lost] >= 0).sum())
        ends.append(rows)
    source, target = ends
    weight = edges.weights(notes)
    if weight is not None and (empty := np.isnan(weight)).any():
        weight[empty] = usual_weight or median_weight(weight)
    elif weight is None and usual_weight not in (None, 1):
        weight = np.full(len(sheet), usual_weight)
    unknown = (source < 0) | (target < 0)
    if unknown.any():
        row, count = int(unknown.argmax()), int(unknown.sum())
        if not drop_unknown:
            column, node_type = (edges.source, key[0]) if source[row] < 0 else (edges.target, key[2])
            value = edges.ends(column)[row].as_py()[:200]
            lookup, advice = lookups[node_type], "Add the nodes, or pass --drop-unknown-edges."
            if count == len(sheet) > 1:
                advice = "If a column is the wrong one, see --id-column, --source-column and --target-column."
            raise InputError(
                f"{sheet.name}, {sheet.place(row)}, column {column!r}: {value!r} is not an id in"
                f" {lookup.name}, column {lookup.column!r}. Edges with an unlisted end: {count:,} of"
                f" {len(sheet):,}. {advice}"
            )
        notes.append(f"{sheet.name}: edges to unlisted nodes dropped: {count:,}.")
        source, target, weight = (
            source[~unknown],
            target[~unknown],
            None if weight is None else weight[~unknown],
        )
    if respelled:
        notes.append(f"{sheet.name}: {RESPELLED}: {respelled:,}.")
    if unused := [name for name in sheet.columns if name not in (edges.source, edges.target, edges.weight)]:
        notes.append(f"{sheet.name}: edge columns not used: {listing(unused, 6)}.")
    return build_relation(*key, source, target, weight, directed=directed, notes=notes)

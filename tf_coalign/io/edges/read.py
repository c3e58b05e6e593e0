"""Matches the ends of an edge table to node ids, and makes a relation of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.edges.edge_table import EdgeTable
from tf_coalign.io.edges.id_lookup import IdLookup
from tf_coalign.io.edges.relation import build_relation
from tf_coalign.io.raw_table import listing
from tf_coalign.io.tables import Relation

RESPELLED = "ends matched to ids after removing spaces or a final '.0'"


def median_weight(weights: NDArray[Any]) -> float:
    """What an edge without a weight weighs."""
    given = weights[weights > 0]
    return float(np.median(given)) if len(given) else 1.0


def read_relation(
    key: tuple[str, str, str],
    edges: EdgeTable,
    lookups: Mapping[str, IdLookup],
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

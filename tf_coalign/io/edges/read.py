"""Matches the ends of an edge table to node ids, and makes a relation of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.edges.edge_table import EdgeTable
from tf_coalign.io.edges.id_lookup import IdLookup
from tf_coalign.io.edges.relation import build_relation
from tf_coalign.io.node_ids import RawNodes
from tf_coalign.io.options import Key
from tf_coalign.io.tables import Relation

RESPELLED = "ends matched to ids after removing spaces or a final '.0', or composing accents"
MAX_ID_CANDIDATES = 100
MOSTLY_UNKNOWN = 0.9  # with more edges unmatched than this share, dropping them is the wrong advice

type EndRows = tuple[NDArray[np.int32], NDArray[np.int32]]
"""For each row of an edge table, the row of its source and of its target within their types, or -1."""


@dataclass(frozen=True)
class EdgesFromRows(EdgeTable):
    """Edges made from a node table, whose sources' rows are known and need no search."""

    source_rows: NDArray[np.int32]


def median_weight(weights: NDArray[Any]) -> float:
    """What an edge without a weight weighs."""
    given = weights[weights > 0]
    return float(np.median(given)) if len(given) else 1.0


def read_relation(
    key: Key,
    edges: EdgeTable,
    nodes: Mapping[str, RawNodes],
    directed: bool,
    drop_unknown: bool,
    notes: list[str],
    usual_weight: float | None = None,
) -> tuple[Relation, EndRows]:
    """The relation, and the nodes that each row joins. An absent weight is `usual_weight`, or the median."""
    sheet, ends, respelled = edges.sheet, [], 0
    for column, node_type in ((edges.source, key[0]), (edges.target, key[2])):
        if isinstance(edges, EdgesFromRows) and column == edges.source:
            ends.append(edges.source_rows)
            continue
        lookup = nodes[node_type].lookup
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
    if (unknown := (source < 0) | (target < 0)).any():
        row = int(unknown.argmax())
        column, node_type = (edges.source, key[0]) if source[row] < 0 else (edges.target, key[2])
        columns = [end for end, t in ((edges.source, key[0]), (edges.target, key[2])) if t == node_type]
        better = _better_id_column(nodes[node_type], edges, columns)
        if not drop_unknown or (better and unknown.mean() > MOSTLY_UNKNOWN):
            raise _unlisted(edges, column, nodes[node_type].lookup, unknown, better)
        notes.append(f"{sheet.name}: edges to unlisted nodes dropped: {int(unknown.sum()):,}.")
        source, target = source[~unknown], target[~unknown]
        weight = None if weight is None else weight[~unknown]
    if respelled:
        notes.append(f"{sheet.name}: {RESPELLED}: {respelled:,}.")
    return build_relation(*key, source, target, weight, directed=directed, notes=notes), (ends[0], ends[1])


def _better_id_column(nodes: RawNodes, edges: EdgeTable, columns: list[str]) -> str | None:
    """Another column of the node table that is unique, and holds every end in the edges' `columns`."""
    sheet = nodes.sheet
    ends = [pc.unique(edges.ends(column)) for column in columns]
    for name in list(sheet.columns)[:MAX_ID_CANDIDATES]:
        if name == nodes.id_column or pa.types.is_nested(sheet.columns[name].type):
            continue
        cells = sheet.text(name)
        holds = (pc.all(pc.is_in(end.cast(cells.type), cells)).as_py() for end in ends)
        if all(holds) and pc.count_distinct(cells).as_py() == len(cells):
            return name
    return None


def _unlisted(
    edges: EdgeTable, column: str, lookup: IdLookup, unknown: NDArray[np.bool_], better: str | None
) -> InputError:
    sheet, row, count = edges.sheet, int(unknown.argmax()), int(unknown.sum())
    if better:
        advice = f"Column {better!r} matches every edge. If it holds the ids, pass --id-column {better}."
    elif count > max(1, MOSTLY_UNKNOWN * len(sheet)):
        advice = "If a column is the wrong one, see --id-column, --source-column and --target-column."
    else:
        advice = "Add the nodes, or pass --drop-unknown-edges."
    return InputError(
        f"{sheet.name}, {sheet.place(row)}, column {column!r}: {edges.ends(column)[row].as_py()[:200]!r} is"
        f" not an id in {lookup.name}, column {lookup.column!r}. Edges with an unlisted end: {count:,} of"
        f" {len(sheet):,}. {advice}"
    )

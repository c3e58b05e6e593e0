"""One edge table that holds several relations, named by a column."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tf_coalign.io.edges.edge_table import EdgeTable
from tf_coalign.io.raw_table import listing, series
from tf_coalign.io.shapes.groups import group_codes, safe_names
from tf_coalign.io.tables import DEFAULT_RELATION

USUAL_NAMES = ("relation", "predicate")
# Each relation costs a model its own weights and its own pass over the nodes, and a rare one has too few
# edges to fit those weights. So up to ALWAYS_APART are kept, and of more, the commonest.
ALWAYS_APART = 8
MAX_RELATIONS = 16
MIN_SHARE = 0.01
POOL = "other"


def usual_relation_column(edges: EdgeTable) -> str | None:
    """`relation`, `predicate` or Neo4j's `:TYPE`, or the middle of three unnamed columns that are triples."""
    sheet = edges.sheet
    marked = (name for name in sheet.columns if name.upper().endswith(":TYPE"))
    column = sheet.find(*USUAL_NAMES) or next(marked, None)
    triples = not sheet.header and len(sheet.columns) == 3 and edges.target == "column3"
    column = column or ("column2" if triples else None)
    if column is None or column in (edges.source, edges.target, edges.weight) or not len(sheet):
        return None
    values = series(sheet.text(column)).drop_duplicates()
    measured = values.str.fullmatch(r"-?\d*\.?\d+" if triples else r"-?\d*\.\d*[1-9]\d*").any()
    return None if measured or len(values) > max(ALWAYS_APART, len(sheet) / 2) else column


@dataclass(frozen=True)
class RelationColumn:
    """Which relation each value of a column means.

    Attributes:
        names: The relation of each folded value.
        pool: The relation of all other values. None if there were none in training.
    """

    column: str
    names: dict[str, str]
    pool: str | None = None

    @classmethod
    def fit(cls, edges: EdgeTable, column: str, notes: list[str]) -> Self:
        codes, spellings = group_codes(series(edges.sheet.text(column)))
        counts, kept = np.bincount(codes), len(spellings)
        if kept > ALWAYS_APART:
            common = int((counts >= MIN_SHARE * len(codes)).sum())
            kept = kept if kept - 1 <= common and kept <= MAX_RELATIONS else min(common, MAX_RELATIONS - 1)
        names = safe_names(spelling or DEFAULT_RELATION for spelling in spellings.iloc[:kept])
        pool = safe_names([POOL], names)[0] if kept < len(spellings) else None
        if pool:
            notes.append(
                f"{edges.sheet.name}: rare relations pooled as {pool!r}, with {counts[kept:].sum():,} edges:"
                f" {listing(spellings.iloc[kept:], 8)}."
            )
        return cls(column, dict(zip(spellings.index[:kept], names, strict=True)), pool)

    def split(self, edges: EdgeTable, notes: list[str]) -> dict[str, EdgeTable]:
        """The edges of each relation, without the column."""
        sheet, relations = edges.sheet, [*self.names.values(), *filter(None, [self.pool])]
        if not len(sheet) or (len(relations) == 1 and not sheet.find(self.column)):
            return dict.fromkeys(relations, edges)
        column = sheet.require(self.column, "that names each edge's relation")
        codes, spellings = group_codes(series(sheet.text(column)))
        places = {name: place for place, name in enumerate(relations)}
        chosen = np.array([places.get(self.names.get(v, self.pool or ""), -1) for v in spellings.index])
        if (chosen < 0).any():
            notes.append(
                f"{sheet.name}: edges ignored, as the model has no such relation:"
                f" {(chosen[codes] < 0).sum():,}, of {listing(spellings[chosen < 0], 6)}."
            )
        rest = replace(
            sheet, columns={name: cells for name, cells in sheet.columns.items() if name != column}
        )
        return {
            name: replace(edges, sheet=rest.take(np.flatnonzero(chosen[codes] == place)))
            for name, place in places.items()
        }

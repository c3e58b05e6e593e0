"""Node types without a table: their ids are whatever the edges and links name."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.errors import InputError
from tf_coalign.io.edges.edge_table import EdgeTable
from tf_coalign.io.edges.id_lookup import composed
from tf_coalign.io.node_ids import RawNodes
from tf_coalign.io.options import Key
from tf_coalign.io.raw_table import WHOLE_FLOAT, Cells, RawTable, listing, series


def implied_nodes(
    edges: Mapping[Key, EdgeTable], listed: Iterable[str], also: Mapping[str, pd.Index] | None = None
) -> dict[str, RawNodes]:
    """The nodes of each type that `edges` name and that is not `listed`, with the ids in `also`."""
    ends: dict[str, list[pd.Series]] = {}
    for key, table in edges.items():
        for side, (node_type, column) in enumerate(((key[0], table.source), (key[2], table.target))):
            if node_type not in listed:
                found = distinct(table.ends(column))
                if (found.str.strip() == "").any():
                    blank = series(table.ends(column)).str.strip() == ""
                    table.sheet.refuse(column, blank, "is not an id. Every edge needs two.")
                ends.setdefault(node_type, []).append(found)
                if shape := table.sheet.adjacency_shape:
                    ends[node_type].append(pd.Series(np.arange(shape[side]), dtype="str"))
    for node_type, ids in (also or {}).items():
        ends.get(node_type, []).append(pd.Series(ids))
    if empty := [node_type for node_type, parts in ends.items() if not any(map(len, parts))]:
        raise InputError(f"No edge names a node of type {listing(empty)}, and it has no table.")
    return {node_type: nodes_named(node_type, parts) for node_type, parts in ends.items()}


def nodes_named(node_type: str, ids: Iterable[pd.Series]) -> RawNodes:
    """One node for each id, however it is spelled. They are sorted, so the edges' order does not matter."""
    text = usual_spelling(pd.concat(ids, ignore_index=True).drop_duplicates()).drop_duplicates()
    table = pa.table({"size": text.str.len().to_numpy(np.int64), "id": text.array})
    column = table.sort_by([("size", "ascending"), ("id", "ascending")])["id"]
    return RawNodes.of(
        RawTable(f"the edges' list of {node_type} ids", {"id": column}), "id", [], implied=True
    )


def usual_spelling(ids: pd.Series) -> pd.Series:
    """Ids without outer spaces, with composed accents and, if all are whole numbers, without ".0"."""
    text = composed(ids.str.strip())
    if text.str.endswith(".0").any() and text.str.fullmatch(r"-?\d+(\.0+)?").all():
        return text.str.replace(WHOLE_FLOAT, r"\1", regex=True)
    return text


def distinct(cells: Cells) -> pd.Series:
    return series(pc.unique(cells))


def are_serial_numbers(ids: pd.Series) -> bool:
    """Whether the ids are small whole numbers, which those of any other table may equal by chance."""
    if not len(ids) or not ids.str.fullmatch(r"\d{1,12}").all():
        return False
    return bool(ids.astype(np.int64).max() <= max(10_000, 100 * len(ids)))

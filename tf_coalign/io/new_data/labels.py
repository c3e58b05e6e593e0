"""The labels and the split of a newer copy of a graph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_coalign.io.options import Names
from tf_coalign.io.raw_table import RawTable
from tf_coalign.io.tables import Labels, NodeTable, Tables


def newer_labels(
    old: Tables,
    tables: Mapping[str, NodeTable],
    sheets: Mapping[str, RawTable],
    label: Any,
    split_column: Names,
    use_labels: bool,
    notes: list[str],
) -> tuple[Labels, dict[str, Any]]:
    """Looks each node up in `old`. Row -1, which a new node gets, is an added row with no label or split."""
    found = [old.nodes[node_type].ids.get_indexer(table.ids) for node_type, table in tables.items()]
    rows = np.concatenate(
        [np.where(row < 0, -1, row + old.span(t).start) for t, row in zip(tables, found, strict=True)]
    )
    kept = int((rows >= 0).sum())
    notes.append(f"Nodes kept: {kept:,}; added: {len(rows) - kept:,}; removed: {old.node_count - kept:,}.")
    labels = old.labels
    matrix = sp.vstack([labels.matrix, sp.csr_array((1, labels.matrix.shape[1]), dtype=bool)], format="csr")
    return replace(labels, matrix=matrix[rows], split=np.append(labels.split, np.int8(0))[rows]), old.layout

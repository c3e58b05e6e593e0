"""Finds nodes that are copies of each other, which a drawn split must not separate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from tf_coalign.arrays import row_blocks
from tf_coalign.io.tables import NodeTable, Tables

LONG_TEXT = 20  # bytes
SHORTEST_VECTOR = 4
FEWEST_NUMBERS = 8  # this many number columns count as a vector
# A value is boilerplate, such as "No description available", if more rows than both of these have it.
MOST_COPIES, MOST_SHARE = 10, 0.01


def duplicate_groups(tables: Tables, nodes: NDArray[np.bool_]) -> NDArray[np.intp] | None:
    """A number for each node, which those of `nodes` with the same long text, image or vector share.

    None if no two do.
    """
    groups = np.arange(tables.node_count)
    for node_type in tables.labels.types:
        span = tables.span(node_type)
        rows = np.flatnonzero(nodes[span])
        limit = max(MOST_COPIES, MOST_SHARE * len(rows))
        group = np.arange(len(rows))
        for codes in _contents(tables.nodes[node_type], rows):
            sizes = np.bincount(codes)
            shared = np.flatnonzero((sizes[codes] > 1) & (sizes[codes] <= limit))
            # A column whose values mostly have many rows is a category, such as a venue's long name.
            if not len(shared) or len(sizes) * MOST_COPIES < len(rows):
                continue
            pairs = (np.ones(len(shared), bool), (group[shared], len(rows) + codes[shared]))
            joined = connected_components(sp.coo_array(pairs, shape=(2 * len(rows),) * 2), directed=False)[1]
            # Columns can chain many rows into one group. Those rows stay as the earlier columns had them.
            chained = np.bincount(joined[group])[joined[group]] > limit
            group = pd.factorize(np.where(chained, -1 - group, joined[group]))[0]
        groups[rows + span.start] = tables.node_count + span.start + group
    return groups if np.bincount(groups).max() > 1 else None


def _contents(table: NodeTable, rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """For each column that can tell nodes apart, codes that are equal where the `rows` are."""
    numbers = [column.values for column in table.columns.values() if column.cells == "numbers"]
    if len(numbers) >= FEWEST_NUMBERS:
        key = np.zeros(len(rows), np.uint64)
        for values in numbers:
            key = pd.util.hash_array(key + values[rows].view(np.uint64))
        yield pd.factorize(key)[0]
    for column in table.columns.values():
        if column.cells == "vectors" and column.values.shape[1] >= SHORTEST_VECTOR:
            yield pd.factorize(_row_hashes(column.values)[rows])[0]
        elif column.cells in ("strings", "paths") and column.kind != "category":
            text = pa.table({"text": column.values})["text"]
            long = np.asarray(pc.binary_length(text))[rows] >= LONG_TEXT
            if long.any():
                codes = -1 - np.arange(len(rows))
                codes[long] = column.values.iloc[rows[long]].str.lower().factorize()[0]
                yield pd.factorize(codes)[0]


def _row_hashes(matrix: Any) -> NDArray[np.uint64]:
    """A random sum of each row's bits, in integers, since sums of floats depend on their order."""
    weights = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64) | np.uint64(1)
    if sp.issparse(matrix):
        bits = matrix.data.astype(np.float32).view(np.uint32).astype(np.uint64)
        return sp.csr_array((bits, matrix.indices, matrix.indptr), matrix.shape) @ weights
    blocks = (np.asarray(block, np.float32).view(np.uint32) for block in row_blocks(matrix))
    return np.concatenate([np.einsum("ij,j->i", block, weights) for block in blocks])

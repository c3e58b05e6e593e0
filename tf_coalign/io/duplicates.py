"""Finds nodes that are copies of each other, which a drawn split must not separate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from tf_coalign.arrays import row_blocks
from tf_coalign.io.raw_table import as_cells, take_text
from tf_coalign.io.tables import NodeTable, Tables
from tf_coalign.io.text_keys import mix, repeated_keys, text_keys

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
    found = False
    for node_type in tables.labels.types:
        span = tables.span(node_type)
        rows = np.flatnonzero(nodes[span])
        limit = max(MOST_COPIES, MOST_SHARE * len(rows))
        for repeated, codes in _repeats(tables.nodes[node_type], rows):
            sizes = np.bincount(codes)
            shared = (sizes[codes] > 1) & (sizes[codes] <= limit)
            # A column whose values mostly have many rows is a category, such as a venue's long name.
            if not shared.any() or (len(sizes) + len(rows) - len(codes)) * MOST_COPIES < len(rows):
                continue
            count = len(groups)
            pairs = (groups[repeated[shared] + span.start], count + codes[shared])
            links = sp.coo_array((np.ones(shared.sum(), bool), pairs), shape=(count + len(sizes),) * 2)
            joined = connected_components(links, directed=False)[1][groups]
            # Columns can chain many rows into one group. Those rows stay as the earlier columns had them.
            groups = pd.factorize(np.where(np.bincount(joined)[joined] > limit, -1 - groups, joined))[0]
            found = True
    return groups if found else None


def _repeats(table: NodeTable, rows: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """For each column that can tell nodes apart, the `rows` whose value may repeat, and its codes."""
    numbers = [column.values for column in table.columns.values() if column.cells == "numbers"]
    if len(numbers) >= FEWEST_NUMBERS:
        keys = np.zeros(len(table), np.uint64)
        for values in numbers:
            keys = mix(keys, values.view(np.uint64))
        repeated = _with_repeated(keys, rows)
        yield repeated, pd.factorize(keys[repeated])[0]
    for column in table.columns.values():
        if column.cells == "vectors" and column.values.shape[1] >= SHORTEST_VECTOR:
            keys = _row_hashes(column.values)
            repeated = _with_repeated(keys, rows)
            yield repeated, pd.factorize(keys[repeated])[0]
        elif column.cells in ("strings", "paths") and column.kind != "category":
            cells = as_cells(column.values)
            long = rows[np.asarray(pc.binary_length(cells))[rows] >= LONG_TEXT]
            repeated = _with_repeated(text_keys(cells, ignore_case=True), long) if len(long) else long
            yield repeated, take_text(column.values, repeated).str.lower().factorize()[0]


def _with_repeated(keys: NDArray[np.uint64], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    repeats = repeated_keys(keys[rows])
    return rows[pd.Series(keys[rows], copy=False).isin(repeats)] if len(repeats) else rows[:0]


def _row_hashes(matrix: Any) -> NDArray[np.uint64]:
    """A random sum of each row's bits, in integers, since sums of floats depend on their order."""
    weights = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64) | np.uint64(1)
    if sp.issparse(matrix):
        bits = matrix.data.astype(np.float32).view(np.uint32).astype(np.uint64)
        return sp.csr_array((bits, matrix.indices, matrix.indptr), matrix.shape) @ weights
    blocks = (np.asarray(block, np.float32).view(np.uint32) for block in row_blocks(matrix))
    return np.concatenate([np.einsum("ij,j->i", block, weights) for block in blocks])

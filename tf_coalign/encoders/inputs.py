"""A table's columns as the raw inputs of an encoder, whole or in batches of bounded size."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.io.columns.kinds import column_kind
from tf_coalign.io.tables import Column

BATCH_CELLS = 1 << 21  # characters or numbers in one batch
ROW_CELLS = 32  # what a row costs beyond its content


def raw_values(column: Column) -> Any:
    """One column as an array; a sparse vector column stays a `csr_array`."""
    if column.cells == "numbers":
        return np.asarray(column.values, np.float64)
    if column.cells == "paths":
        return column_kind(column.kind).encoder_class().read_files(np.asarray(column.values, object))
    if column.cells != "vectors":
        return np.asarray(column.values, object)
    if sp.issparse(column.values):
        matrix = sp.csr_array(column.values, dtype=np.float32, copy=True)
        matrix.sum_duplicates()
        return matrix
    return np.asarray(column.values, np.float32)


def batches(values: Any, cost: int = 1) -> Iterator[Any]:
    """Runs of rows that each hold about `BATCH_CELLS / cost` characters or numbers. Always at least one."""
    if sp.issparse(values):
        cells = np.diff(values.indptr)
    elif values.dtype == object:
        cells = pd.Series(values, dtype=object).str.len().to_numpy(np.int64)
    else:
        cells = np.full(len(values), np.prod(values.shape[1:], dtype=np.int64))
    batch = np.cumsum(cost * cells.astype(np.int64) + ROW_CELLS) // BATCH_CELLS
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(batch)) + 1, len(cells)]):
        yield values[start:stop]


def dense_batches(values: Any) -> Iterator[NDArray[Any]]:
    """`batches`, with sparse rows filled in one batch at a time."""
    return (batch.toarray() if sp.issparse(batch) else batch for batch in batches(values))

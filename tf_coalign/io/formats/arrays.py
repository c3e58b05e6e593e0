"""NumPy and SciPy arrays: features, labels, pairs of ids or an adjacency matrix."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from tf_coalign.arrays import row_blocks
from tf_coalign.errors import InputError
from tf_coalign.io.formats.frames import from_frame
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import RawTable, name_columns


def from_array(source: Any, name: str, request: Request) -> RawTable:
    if getattr(getattr(source, "dtype", None), "kind", "") == "c":
        raise InputError(f"{name}: it holds complex numbers, which cannot be read.")
    return (_edges if request.edges else _labels if request.labels else _features)(source, name)


def from_adjacency(matrix: sp.coo_array, name: str) -> RawTable:
    """An edge for each entry, between the numbers of its row and its column."""
    frame = pd.DataFrame({"source": matrix.row, "target": matrix.col, "weight": matrix.data})
    return replace(
        from_frame(frame, name, edges=True),
        place=lambda row: f"entry [{matrix.row[row]}, {matrix.col[row]}]",
        adjacency_shape=matrix.shape,
    )


def _features(source: Any, name: str) -> RawTable:
    try:
        with np.errstate(over="ignore"):
            matrix = (
                sp.csr_array(source, dtype=np.float32)
                if sp.issparse(source)
                else np.asarray(source, np.float32)
            )
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: a feature matrix must hold numbers: {error}.") from error
    if matrix.ndim != 2:
        raise InputError(f"{name}: a feature matrix must be [nodes, features]. Received: {matrix.shape}.")
    if any(np.isinf(part).any() for part in row_blocks(matrix.data if sp.issparse(matrix) else matrix)):
        rows, columns = (abs(matrix) == np.inf).nonzero()
        raise InputError(f"{name}, row {rows[0]}, column {columns[0]}: the number is infinite or too large.")
    return RawTable(name, {"id": pa.chunked_array([np.arange(matrix.shape[0])])}, matrix=matrix)


def _labels(source: Any, name: str) -> RawTable:
    array: Any = (
        source if sp.issparse(source) else np.asarray(source, None if hasattr(source, "dtype") else object)
    )
    if array.ndim not in (1, 2):
        raise InputError(f"{name}: labels must be [nodes] or [nodes, labels]. Received: {array.shape}.")
    names = name_columns(name, [""] * (array.shape[1] if array.ndim == 2 else 1))
    frame = pd.DataFrame(array.toarray() if sp.issparse(array) else array, columns=names)
    return replace(from_frame(frame, name), header=False)


def _edges(source: Any, name: str) -> RawTable:
    """Pairs as `[edges, 2]` or `[2, edges]`, or an adjacency matrix. A 2 x 2 array is two pairs."""
    try:
        array = source if sp.issparse(source) else np.asarray(source)
        if not sp.issparse(array) and (not array.size or (array.ndim == 2 and 2 in array.shape)):
            ends = array.reshape(-1, 2).T if not array.size or array.shape[1] == 2 else array
            return from_frame(pd.DataFrame({"source": ends[0], "target": ends[1]}), name, edges=True)
        if array.ndim != 2 or not (sp.issparse(array) or array.shape[0] == array.shape[1]):
            raise ValueError(f"its shape is {array.shape}")
        return from_adjacency(sp.coo_array(array, dtype=np.float64), name)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name}: expected [edges, 2], [2, edges] or an adjacency matrix, but {error}."
        ) from error

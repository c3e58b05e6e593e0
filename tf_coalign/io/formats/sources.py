"""Files, DataFrames, arrays and NetworkX graphs to sheets."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.arrays import row_blocks
from tf_coalign.errors import InputError
from tf_coalign.io.formats.delimited import read_delimited
from tf_coalign.io.raw_table import MAX_CELL_BYTES, Cells, RawTable, is_string, name_columns

type Source = str | os.PathLike[str] | pd.DataFrame | NDArray[Any] | sp.sparray | sp.spmatrix | nx.Graph

UNREAD_SUFFIXES = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".zip", ".npy", ".npz", ".pkl", ".pt")


def open_table(
    source: Source,
    name: str,
    *,
    edges: bool = False,
    encoding: str | None = None,
    header: bool | None = None,
    expected: Collection[str] = (),
) -> RawTable:
    """Reads the nodes in `source`, or its `edges`. Messages call it `name` unless it is a file."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        try:
            sheet = _from_file(path, edges, encoding, header, expected)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from error
    elif isinstance(source, pd.DataFrame):
        try:
            sheet = _from_frame(source, name, edges)
        except UnicodeError as error:
            raise InputError(f"{name}: a cell is not valid Unicode: {error}.") from error
    elif isinstance(source, nx.Graph):
        sheet = _from_graph(source, name, edges)
    elif is_array(source):
        sheet = _from_edge_array(source, name) if edges else _from_features(source, name)
    else:
        raise InputError(
            f"{name}: expected a path, a DataFrame, an array or a NetworkX graph."
            f" Received: {type(source).__name__}."
        )
    for column, cells in sheet.columns.items():
        if is_string(cells.type) and (pc.max(sizes := pc.binary_length(cells)).as_py() or 0) > MAX_CELL_BYTES:
            too_long = pc.greater(sizes.fill_null(0), MAX_CELL_BYTES)
            sheet.refuse(column, too_long, f"is over the limit of {MAX_CELL_BYTES:,} bytes for a cell.")
    return sheet


def is_array(source: object) -> bool:
    """Whether nodes from this source have row numbers for ids."""
    like_one = sp.issparse(source) or isinstance(source, list | tuple) or hasattr(source, "__array__")
    return like_one and not isinstance(source, pd.DataFrame)


def holds_edges(source: object) -> bool:
    """Whether a source of nodes is a whole graph."""
    return isinstance(source, nx.Graph) or (
        isinstance(source, str | os.PathLike) and _is_graphml(Path(source))
    )


def to_cells(values: pd.Series) -> Cells:
    try:
        cells = pa.table({"cells": pa.array(values, from_pandas=True)})["cells"]
    except pa.ArrowException, OverflowError, TypeError:  # Cells of mixed types.
        return pa.chunked_array([values.map(str).where(values.notna(), "").tolist()], pa.string())
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _is_graphml(path: Path) -> bool:
    return path.name.lower().endswith((".graphml", ".graphml.gz"))


def _from_file(
    path: Path, edges: bool, encoding: str | None, header: bool | None, expected: Collection[str]
) -> RawTable:
    suffix = path.suffix.lower()
    path.stat()
    if suffix in UNREAD_SUFFIXES:
        raise InputError(f"{path}: {suffix} files are not read. Save the table as CSV or Parquet.")
    if suffix not in (".parquet", ".pq") and not _is_graphml(path):
        return read_delimited(path, encoding=encoding, header=header, expected=expected, pairs=edges)
    form = "GraphML" if _is_graphml(path) else "Parquet"
    try:
        content = (
            nx.read_graphml(path) if form == "GraphML" else pd.read_parquet(path, dtype_backend="pyarrow")
        )
    except Exception as error:  # Neither library has one error for a damaged file.
        raise InputError(f"{path}: cannot be read as {form}: {error}") from error
    return replace(open_table(content, str(path), edges=edges), folder=path.parent)


def _from_frame(frame: pd.DataFrame, name: str, edges: bool = False) -> RawTable:
    index = frame.index
    named = any(level is not None and level not in frame.columns for level in index.names)
    if named and (index.nlevels > 1 or not edges):
        frame = frame.reset_index(allow_duplicates=True)
    elif not (edges or "id" in frame.columns or pd.api.types.is_numeric_dtype(index.dtype) or index.name):
        frame = frame.set_axis(index.to_flat_index()).reset_index(names="id")
    names = name_columns(name, map(str, frame.columns))
    return RawTable(
        name, {column: to_cells(values) for column, (_, values) in zip(names, frame.items(), strict=True)}
    )


def _from_graph(graph: nx.Graph, name: str, edges: bool) -> RawTable:
    if edges:
        rows = [{**data, "source": str(u), "target": str(v)} for u, v, data in graph.edges(data=True)]
        sheet = _from_frame(pd.DataFrame(rows or {"source": [], "target": []}), name, edges)
        return replace(sheet, place=lambda row: f"edge {rows[row]['source']!r} to {rows[row]['target']!r}")
    rows = [{**data, "id": str(node)} for node, data in graph.nodes(data=True)]
    return replace(
        _from_frame(pd.DataFrame(rows or {"id": []}), name), place=lambda row: f"node {rows[row]['id']!r}"
    )


def _from_features(source: Any, name: str) -> RawTable:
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


def _from_edge_array(source: Any, name: str) -> RawTable:
    """Pairs as `[edges, 2]` or `[2, edges]`, or an adjacency matrix. A 2 x 2 array is two pairs."""
    try:
        array = source if sp.issparse(source) else np.asarray(source)
        if not sp.issparse(array) and (not array.size or (array.ndim == 2 and 2 in array.shape)):
            ends = array.reshape(-1, 2).T if not array.size or array.shape[1] == 2 else array
            return _from_frame(pd.DataFrame({"source": ends[0], "target": ends[1]}), name, edges=True)
        if array.ndim != 2 or not (sp.issparse(array) or array.shape[0] == array.shape[1]):
            raise ValueError(f"its shape is {array.shape}")
        matrix = sp.coo_array(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name}: expected [edges, 2], [2, edges] or an adjacency matrix, but {error}."
        ) from error
    frame = pd.DataFrame({"source": matrix.row, "target": matrix.col, "weight": matrix.data})
    return replace(
        _from_frame(frame, name, edges=True),
        place=lambda row: f"entry [{matrix.row[row]}, {matrix.col[row]}]",
    )

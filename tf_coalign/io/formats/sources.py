"""Opens any source as a `RawTable`. A new file format is a reader, and one line in `FORMATS`."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.formats.arrays import from_array
from tf_coalign.io.formats.decoding import format_suffix
from tf_coalign.io.formats.delimited import read_delimited
from tf_coalign.io.formats.excel import read_excel
from tf_coalign.io.formats.folders import read_folder
from tf_coalign.io.formats.frames import from_frame
from tf_coalign.io.formats.frames import to_cells as to_cells
from tf_coalign.io.formats.graphs import from_graph, read_gexf, read_gml, read_graphml
from tf_coalign.io.formats.json_files import is_node_link, read_json
from tf_coalign.io.formats.matrix_market import read_matrix_market
from tf_coalign.io.formats.numpy_files import read_numpy
from tf_coalign.io.formats.parquet import read_parquet
from tf_coalign.io.formats.read_options import PART_MARK, Request
from tf_coalign.io.raw_table import MAX_CELL_BYTES, RawTable, is_string

type Source = str | os.PathLike[str] | pd.DataFrame | NDArray[Any] | sp.sparray | sp.spmatrix | nx.Graph


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[[Path, Request], RawTable]
    suffixes: tuple[str, ...] = ()
    is_array: bool = False
    holds_edges: Callable[[Path], bool] = lambda _: False


DELIMITED = Format("text", read_delimited)  # any other suffix
PARQUET = Format("Parquet", read_parquet, (".parquet", ".pq", ".parq"))
FORMATS = (
    PARQUET,
    Format("a workbook", read_excel, (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")),
    Format("JSON", read_json, (".json",), holds_edges=is_node_link),
    Format("JSON Lines", read_json, (".jsonl", ".ndjson")),
    Format("NumPy arrays", read_numpy, (".npy", ".npz"), is_array=True),
    Format("Matrix Market", read_matrix_market, (".mtx",), is_array=True),
    Format("GraphML", read_graphml, (".graphml",), holds_edges=lambda _: True),
    Format("GEXF", read_gexf, (".gexf",), holds_edges=lambda _: True),
    Format("GML", read_gml, (".gml",), holds_edges=lambda _: True),
)
UNREAD_SUFFIXES = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".xz"), "Unpack it first"),
    **dict.fromkeys((".pkl", ".pickle", ".gpickle", ".pt"), "They can run code. Save CSV, Parquet or .npy"),
}


def open_table(
    source: Source,
    name: str,
    *,
    edges: bool = False,
    labels: bool = False,
    encoding: str | None = None,
    header: bool | None = None,
    expected: Collection[str] = (),
) -> RawTable:
    """Reads the nodes in `source`, or its `edges`, or its `labels`.

    Args:
        source: A file, a folder of parts, a DataFrame, an array or a NetworkX graph. `book.xlsx#Sheet2`
            names one part of a workbook, an `.npz` archive or a JSON object.
        name: What messages call the source, unless it is a file.
        labels: Whether the rows may be labels in the nodes' order. An array then gives columns, and not
            `RawTable.matrix`: `[nodes]` is `column1`, and `[nodes, k]` is `column1` to `column<k>`, with
            `header` false and no id. A file of one column keeps its blank lines, as empty cells, also at
            its end. Its first line is data if it is a number or comes again; otherwise see
            `RawTable.header_assumed`.
        header: Whether a text file or a worksheet starts with its columns' names. None works it out.
        expected: Names that the header holds, by which it is found below a title.
    """
    request = Request(edges, labels, encoding, header, expected)
    try:
        table = _open(source, name, request)
    except UnicodeError as error:
        raise InputError(f"{name}: a cell is not valid Unicode: {error}.") from error
    for column, cells in table.columns.items():
        if is_string(cells.type) and cells.nbytes > MAX_CELL_BYTES:
            too_long = pc.greater(pc.binary_length(cells), MAX_CELL_BYTES)
            if pc.any(too_long).as_py():
                cause = f"is over the limit of {MAX_CELL_BYTES:,} bytes for a cell."
                table.refuse(column, too_long.fill_null(False), cause)
    return table


def is_array(source: object) -> bool:
    """Whether nodes from this source have row numbers for ids."""
    if isinstance(source, str | os.PathLike):
        return _format(_locate(source)[0]).is_array
    like_one = sp.issparse(source) or isinstance(source, list | tuple) or hasattr(source, "__array__")
    return like_one and not isinstance(source, pd.DataFrame)


def holds_edges(source: object) -> bool:
    """Whether a source of nodes is a whole graph."""
    if isinstance(source, str | os.PathLike):
        path, part = _locate(source)
        return not part and _format(path).holds_edges(path)
    return isinstance(source, nx.Graph)


def _open(source: Source, name: str, request: Request) -> RawTable:
    if isinstance(source, str | os.PathLike):
        path, part = _locate(source)
        try:
            if path.is_dir():
                return replace(read_folder(path, request, _read_file), folder=path.parent)
            return replace(_read_file(path, replace(request, part=part)), folder=path.parent)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from error
    if isinstance(source, pd.DataFrame):
        return from_frame(source, name, request.edges)
    if isinstance(source, nx.Graph):
        return from_graph(source, name, request.edges)
    if is_array(source):
        return from_array(source, name, request)
    raise InputError(
        f"{name}: expected a path, a DataFrame, an array or a NetworkX graph."
        f" Received: {type(source).__name__}."
    )


def _locate(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file, and the name of a part of it."""
    path = Path(source).expanduser()
    file, _, part = str(path).rpartition(PART_MARK)
    has_part = file and _format(Path(file)) is not DELIMITED and not path.exists()
    return (Path(file), part) if has_part else (path, None)


def _format(path: Path) -> Format:
    return next((form for form in FORMATS if format_suffix(path) in form.suffixes), DELIMITED)


def _read_file(path: Path, request: Request) -> RawTable:
    path.stat()
    if advice := UNREAD_SUFFIXES.get(suffix := format_suffix(path)):
        raise InputError(f"{path}: {suffix} files are not read. {advice}.")
    form = _format(path)
    if not suffix and path.is_file():  # BigQuery and Hive give their parts no suffix.
        with path.open("rb") as file:
            form = PARQUET if file.read(4) == b"PAR1" else form
    if form is DELIMITED:
        return form.read(path, request)
    try:
        return form.read(path, request)
    except InputError:
        raise
    except Exception as error:  # No library has one error for a damaged file.
        raise InputError(f"{path}: cannot be read as {form.name}: {error}") from error

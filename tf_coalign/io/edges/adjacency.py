"""Tables that hold a graph as a matrix, or as a list of neighbours in each row, to one edge a row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.numbers import plain_numbers, read_numbers
from tf_coalign.io.edges.ends import known_ids, tidy_ids
from tf_coalign.io.formats.arrays import from_adjacency
from tf_coalign.io.output import unescape
from tf_coalign.io.raw_table import Cells, RawTable, as_cells, is_list, is_string, series

SMALL = 4  # A table of edges may be square by chance if it has no more columns than this.
SAMPLE_ROWS = 1000


def from_matrix(table: RawTable, ids: Sequence[pd.Index]) -> RawTable | None:
    """The edges of a table that is an adjacency matrix, with or without ids along its sides."""
    names, size = list(table.columns), len(table)
    if len(names) < 3 or size < 3:
        return None
    sources: Cells | None = None
    targets: Cells | None = None
    labelled = table.header and _names_nodes(table, ids)
    if labelled or (table.may_be_saved_index(names[0]) and not ids):
        sources, targets = table.text(names[0]), pa.chunked_array([names := names[1:]])
    elif table.header and size == len(names) and (not ids or ids[-1].isin(names).sum() == size):
        sources = targets = pa.chunked_array([names])
        labelled = bool(ids)
    elif table.header or not (size - len(names) in (0, 1) or len(names) > SMALL):
        return None
    first = [values for name in names[: SMALL + 1] if (values := _numbers(table, name)) is not None]
    if len(first) < max(3, len(names[: SMALL + 1])):
        return None
    top = np.nan_to_num(np.stack(first, axis=1))
    if not table.header and size == len(names) + 1 and len(np.unique(top[0])) == top.shape[1]:
        sources = targets = pa.chunked_array([[table.text(name)[0].as_py() for name in names]])
        table, top = table.take(np.arange(1, size)), top[1:]  # Ids that are numbers were no header.
    shape = len(table), len(names)
    if not (labelled or _is_matrix(top, shape, ids)):
        return None
    entries = (sp.coo_array(np.nan_to_num(read_numbers(table, name, {}))[:, None]) for name in names)
    matrix = sp.hstack(list(entries), format="coo")
    edges = replace(
        from_adjacency(matrix, table.name),
        place=lambda row: f"{table.place(int(matrix.row[row]))}, under {names[matrix.col[row]]!r}",
        notes=(f"{table.name}: read as an adjacency matrix of {shape[0]:,} by {shape[1]:,}.",),
    )
    return edges if sources is None else _with_ends(edges, sources, targets)


def match_rows(table: RawTable, ids: Sequence[pd.Index], strict: bool) -> RawTable:
    """Gives the rows and columns of a matrix their ids: numbers from 0 or from 1, or else the nodes' order.

    With `strict`, a matrix that fits the nodes in none of these ways is refused.
    """
    shape = table.adjacency_shape or (0, 0)
    if len(ids) == 2:
        rows, columns = (_side(size, index) for size, index in zip(shape, ids, strict=True))
        if rows is not None and columns is not None:
            if rows[:1].to_pylist() not in ([], ["0"]):
                note = f"{table.name}: the matrix's first row is the node {rows[0].as_py()!r}."
                table = replace(table, notes=(*table.notes, note))
            return _with_ends(table, rows, columns)
    if strict:
        counts = " by ".join(f"{len(index):,}" for index in ids)
        raise InputError(
            f"{table.name}: the adjacency matrix is {shape[0]:,} by {shape[1]:,}, and the nodes are {counts}."
            " It needs a row and a column for each node, in the nodes' order."
        )
    return table


def split_lists(table: RawTable, source: str, target: str, ids: Sequence[pd.Index]) -> RawTable:
    """A row whose target is a list of ids, such as `[2, 5]` or `b;c`, becomes one row for each."""
    kind = table.columns[target].type
    if not is_list(kind):
        top = replace(table, columns={end: table.columns[end] for end in (source, target)}).sample(
            SAMPLE_ROWS
        )
        if not is_string(kind) or not _holds_lists(top, source, target, ids):
            return table
    lists = table.columns[target].combine_chunks() if is_list(kind) else _parts(series(table.text(target)))
    parts = pc.utf8_trim(pc.list_flatten(lists).cast(pa.string()), " '\"")
    filled = pc.not_equal(parts, "")
    edges = table.take(np.asarray(pc.list_parent_indices(lists).filter(filled)))
    return replace(
        edges,
        columns=edges.columns | {target: pa.chunked_array([parts.filter(filled)])},
        notes=(*table.notes, f"{table.name}: column {target!r} read as lists of neighbours."),
    )


def _names_nodes(table: RawTable, ids: Sequence[pd.Index]) -> bool:
    """Whether the header, but for its corner, holds ids, and the first column does too."""
    corner, *names = table.columns
    if len(names) == len(table) and set(names) == set(tidy_ids(table, corner)):
        return True
    return bool(
        ids and len(names) > 2 and corner not in ids[-1] and 2 * ids[-1].isin(names).sum() > len(names)
    )


def _numbers(table: RawTable, column: str) -> NDArray[np.float64] | None:
    if (values := plain_numbers(table, column)) is not None:
        return values
    is_numeric = series(table.text(column)[:SAMPLE_ROWS]).str.fullmatch(r"[\d,. ]*").all()
    return read_numbers(table, column, {}) if is_numeric else None


def _is_matrix(top: NDArray[np.float64], shape: tuple[int, int], ids: Sequence[pd.Index]) -> bool:
    """Judges by the first columns, `top`, whether numbers are a matrix's entries and not ids."""
    is_square = shape[0] == shape[1]
    if shape[1] > SMALL:
        is_sparse = (2 * np.count_nonzero(top[:, :2], axis=0) < len(top)).all()
        return bool(is_square or is_sparse or shape == tuple(map(len, ids)) or np.isin(top, (0, 1)).all())
    return is_square and bool(np.isin(top, (0, 1)).all() or not top.diagonal().any() or (top == top.T).all())


def _side(size: int, ids: pd.Index) -> Cells | None:
    """The ids of a matrix's rows. Beside more nodes than rows, only numbers from 0 are unambiguous."""
    if size > len(ids):
        return None
    for start in (0, 1) if size == len(ids) else (0,):
        numbers = pa.chunked_array([np.arange(start, start + size)]).cast(pa.string())
        if ids.isin(series(numbers)).sum() == size:
            return numbers
    return as_cells(ids) if size == len(ids) else None


def _with_ends(table: RawTable, sources: Cells, targets: Cells) -> RawTable:
    ends = {"source": sources.take(table.columns["source"]), "target": targets.take(table.columns["target"])}
    return replace(table, columns=table.columns | ends, adjacency_shape=None)


def _holds_lists(top: RawTable, source: str, target: str, ids: Sequence[pd.Index]) -> bool:
    """Whether the cells that could be lists are no ids, while their parts are."""
    typed = series(top.text(target))
    cells = typed[typed.str.strip().str.contains(r"[\s,;|]|^\[")]
    if cells.empty:
        return False
    if not ids and cells.str.fullmatch(r"\[.*\]").all():
        return True
    sources = series(top.text(source))
    index = ids[-1] if ids else pd.Index(sources)
    lists = _parts(cells)
    parts = series(pc.list_flatten(lists)).str.strip(" '\"")
    parts = parts[parts != ""]
    # A stray `a b` among edges is a mistake. In a list of neighbours, a node has one row.
    is_layout = sources.is_unique or len(cells) >= len(top) / 10
    is_known = parts.isin(known_ids(parts, index)).mean() > 0.5
    if not ids and parts.str.isdecimal().all():
        is_known |= len(pc.unique(pc.list_value_length(lists))) > 1
    spellings = pd.concat([cells, cells.str.strip(), series(unescape(top.text(target)))[cells.index]])
    return is_layout and is_known and known_ids(spellings, index).empty


def _parts(text: pd.Series) -> pa.Array:
    inner = as_cells(text.str.strip("[](){} ")).combine_chunks()
    return pc.split_pattern_regex(inner, "[,;|]" if text.str.contains("[,;|]").any() else r"\s+")

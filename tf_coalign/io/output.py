"""CSV files that a spreadsheet shows as text and that the reader gets back unchanged."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tf_coalign.files import atomic
from tf_coalign.io.raw_table import LIST_SEPARATOR

# Leading apostrophes count, so that a value which merely looks escaped is escaped once more.
FORMULA = r"^'*[=+\-@\t\r]"
SIGNED_NUMBER = r"^'*[+\-](\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?$"


def is_formula(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.and_not(
        pc.match_substring_regex(cells, FORMULA), pc.match_substring_regex(cells, SIGNED_NUMBER)
    )


def escape(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Puts an apostrophe before each cell that a spreadsheet would run."""
    return pc.if_else(is_formula(cells), pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unescape(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undoes `escape`. A column that holds a bare formula was never escaped, and is returned as it is."""
    marked = pc.starts_with(cells, "'")
    if not pc.any(marked).as_py():
        return cells
    formula = is_formula(cells)
    if pc.any(pc.and_not(formula, marked)).as_py():
        return cells
    return pc.if_else(formula, pc.utf8_replace_slice(cells, 0, 1, ""), cells)


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Writes UTF-8 without the index. `path` holds either its old content or all of the new."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    columns = [
        cells if pd.api.types.is_numeric_dtype(dtype) else escape(cells.cast(pa.large_string()))
        for cells, dtype in zip(table.columns, frame.dtypes, strict=True)
    ]
    names = escape(pa.chunked_array([table.column_names], pa.string())).to_pylist()
    with atomic(Path(path)) as draft, duckdb.connect() as database:
        try:
            database.from_arrow(pa.table(columns, names=names)).write_csv(str(draft.absolute()))
        except duckdb.IOException as error:
            raise OSError(f"cannot write {path}: {error}") from error


def join_labels(
    classes: Sequence[str], decided: NDArray[np.bool_], probabilities: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's decided classes joined by `|`, and the lowest of their probabilities.

    A multi-label row without any label gets the probability that its likeliest label is absent.
    """
    _, first, pattern = np.unique(
        np.packbits(decided, axis=1), axis=0, return_index=True, return_inverse=True
    )
    names = np.array([LIST_SEPARATOR.join(np.array(classes, object)[decided[row]]) for row in first], object)
    lowest = np.where(decided, probabilities, 1).min(axis=1)
    return names[pattern], np.where(decided.any(axis=1), lowest, 1 - probabilities.max(axis=1))

"""CSV files that a spreadsheet shows as text and that the reader gets back unchanged."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.files import atomic
from tf_coalign.io.raw_table import RawTable, is_number, series

# Leading apostrophes count, so that a value which merely looks escaped is escaped once more.
FORMULA = r"^'*[=+\-@\t\r]"
SIGNED_NUMBER = r"^'*[+\-](\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?$"
# Semicolons and tabs split a bare cell in some spreadsheets, and its second half could be a formula.
NEEDS_QUOTES = r'[,;"\t\r\n]|^ '
BLOCK_ROWS = 1 << 15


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


def typed_text(sheet: RawTable, column: str) -> pd.Series:
    """A column's text, without the escapes that a delimited file may have."""
    return series(unescape(sheet.text(column)) if sheet.delimiter else sheet.text(column))


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Writes UTF-8 without the index. `path` holds either its old content or all of the new."""
    with atomic(Path(path)) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(_lines(frame))


def csv_text(frame: pd.DataFrame) -> str:
    """The text that `write_csv` would write, with its final line end."""
    return "".join(_lines(frame))


def _lines(frame: pd.DataFrame) -> Iterator[str]:
    """The header, and then blocks of rows. Arrow's own writer would put quotes around every string."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    yield ",".join(_spelled(pa.chunked_array([table.column_names], pa.string())).to_pylist()) + "\n"
    for start in range(0, len(table), BLOCK_ROWS):
        rows = pc.binary_join_element_wise(*map(_spelled, table.slice(start, BLOCK_ROWS).columns), ",")
        yield "\n".join(rows.to_pylist()) + "\n"


def _spelled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = cells.cast(pa.string()).fill_null("")
    if is_number(cells.type):
        return text
    text = escape(text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, NEEDS_QUOTES), quoted, text)

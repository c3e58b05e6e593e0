"""CSV, TSV and other delimited text, with every cell as a string."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.formats import edge_lists
from tf_coalign.io.formats.decoding import format_suffix, line_at, read_utf8
from tf_coalign.io.formats.dialect import Dialect, OddRow, row_lines, sniff
from tf_coalign.io.formats.header import SAMPLE_ROWS, Start, find_start, used_width
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import MAX_CELL_BYTES, MAX_COLUMNS, Cells, RawTable, check_width, name_columns

SAMPLE_BYTES = 1 << 16
MIN_SAMPLE_LINES = 8
MAX_LINE_BYTES = 1 << 24


def read_delimited(path: Path, request: Request) -> RawTable:
    data, notes = read_utf8(path, request.encoding)
    table = _read(path, data, request)
    return replace(table, notes=(*notes, *table.notes))


def _read(path: Path, data: bytes, request: Request) -> RawTable:
    name, suffix, lines = str(path), format_suffix(path), _first_lines(path, data)
    if request.edges and edge_lists.has_attribute_dicts(lines):
        return edge_lists.read_attribute_dicts(name, data)
    dialect, rows = (
        sniff(b"".join(lines), request, suffix in (".csv", ".tsv")) if lines else (Dialect(","), [])
    )
    if not rows:
        raise InputError(f"{name}: the file is empty.")
    if request.edges and (suffix == ".adjlist" or edge_lists.is_adjacency_list(rows, request)):
        return edge_lists.read_adjacency_list(name, data, dialect.delimiter)
    start = find_start(rows, request)
    where = f"{name}, line {start.line}"
    if len(start.cells) > MAX_COLUMNS:  # They are refused before they are parsed.
        check_width(where, lines[start.line - 1].count(dialect.delimiter.encode()) + 1)
    if (
        request.labels
        and len(start.cells) == 1
        and not start.header
        and not b"".join(lines[: start.line - 1]).strip()
    ):
        start = replace(start, line=1)  # In row order, a blank line is a node without a label.
    body = data[sum(map(len, lines[: start.line - 1])) :]
    if dialect.unpad(first_line := lines[start.line - 1]) != first_line:
        body = dialect.unpad(body)
    grid = _parse(name, body, dialect, start, request)
    first = [cells[0].as_py() for cells in grid.columns] if start.header else [""] * grid.num_columns
    names = name_columns(where, first, repeats=request.edges)

    skipped = np.zeros(len(grid), bool)
    if not request.labels or grid.num_columns > 1:
        skipped[_rows_like(grid, [""] * len(first))] = True
    notes = start.notes(name, request)
    if start.header and len(repeats := _rows_like(grid, first)[1:]):
        skipped[repeats] = True
        notes += (f"{name}: repeats of the header skipped: {len(repeats):,}.",)
    kept = (grid.filter(~skipped) if skipped.any() else grid).slice(int(start.header))

    def place(row: int) -> str:
        return f"line {start.line + row_lines(grid)[np.flatnonzero(~skipped)[row + start.header]]}"

    columns = {
        column: cells
        for column, typed, cells in zip(names, first, kept.columns, strict=True)
        if typed or not start.header or pc.max(pc.binary_length(cells)).as_py()
    }
    return RawTable(
        name,
        columns,
        place,
        header=start.header,
        delimiter=dialect.delimiter,
        notes=notes,
        header_assumed=start.assumed,
    )


def _first_lines(path: Path, data: bytes) -> list[bytes]:
    """Whole lines from the top of the file, enough to show its layout."""
    for size in (SAMPLE_BYTES, MAX_LINE_BYTES // 16, MAX_LINE_BYTES):
        lines = data[:size].splitlines(keepends=True)[: None if size >= len(data) else -1]
        filled = [
            position for position, line in enumerate(lines) if line.strip() and line[:2] not in (b"# ", b"% ")
        ]
        if len(filled) >= MIN_SAMPLE_LINES or size >= len(data):
            break
    if size < len(data) and not lines:
        raise InputError(f"{path}, line 1: a row is over the limit of {MAX_LINE_BYTES:,} bytes.")
    enough = filled[: SAMPLE_ROWS if size == SAMPLE_BYTES else MIN_SAMPLE_LINES]
    return lines[: enough[-1] + 1] if enough else lines[:SAMPLE_ROWS]


def _parse(name: str, body: bytes, dialect: Dialect, start: Start, request: Request) -> pa.Table:
    """Every row from the table's first on. Spare delimiters at a line's end pass; other faults are named."""
    dialect, body = dialect.standard_quotes(body)
    if (position := dialect.open_quote(body)) is not None:
        raise InputError(
            f"{name}, line {start.line + line_at(body, position) - 1}: a quote is not closed."
            " Put the cell in quotes, and double each quote inside it."
        )
    width, delimiter = len(start.cells), dialect.delimiter
    try:
        # Small blocks parse faster. A row that is longer than one goes to the second try.
        return dialect.parse(body, width, block=max(1 << 20, width << 17))
    except pa.ArrowInvalid:
        odd: list[OddRow] = []
    try:
        table = dialect.parse(dialect.unpad(body), width, odd.append)
    except pa.ArrowInvalid as error:
        line = start.line + int(np.argmax([len(line) for line in body.splitlines()]))
        raise InputError(
            f"{name}, line {line}: a row is over the limit of {MAX_LINE_BYTES:,} bytes,"
            f" or a cell over the limit of {MAX_CELL_BYTES:,}."
        ) from error
    needed = used_width(start.cells) if start.header else width
    mended: dict[int, str] = {}
    for row in odd:
        text = row.text.rstrip(delimiter + " \t")
        used = row.actual_columns - row.text.count(delimiter, len(text))
        if text and (row.actual_columns < needed or used > width):
            line = start.line + row_lines(dialect.merge(table, mended))[row.number - 1]
            fix = "Add the missing cells, or remove the line"
            if used > width:
                fix = f"Put quotes around a cell that contains {delimiter!r}"
            if request.edges and (start.assumed or not start.header):
                fix += (
                    ". If the file is an adjacency list, a node and its neighbours a line, name it *.adjlist"
                )
            raise InputError(
                f"{name}, line {line}: expected {needed} cells, as on line {start.line},"
                f" and found {row.actual_columns}. {fix}."
            )
        mended[row.number - 1] = text + delimiter * (width - used)
    return dialect.merge(table, mended)


def _rows_like(grid: pa.Table, pattern: list[str]) -> NDArray[np.intp]:
    """The rows with these cells, but for outer spaces and the byte-order mark of a file that was appended."""
    rows = np.flatnonzero(np.asarray(_is_like(grid[0], pattern[0])))
    for position in range(1, len(pattern)):
        if not len(rows) or (rows.tolist() == [0] and any(pattern)):
            break
        rows = rows[np.asarray(_is_like(grid[position].take(rows), pattern[position]))]
    return rows


def _is_like(cells: Cells, text: str) -> Cells:
    same = pc.equal(cells, text)
    return pc.or_(same, pc.equal(cells, "\ufeff" + text) if text else pc.ascii_is_space(cells))

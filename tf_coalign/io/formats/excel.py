"""Excel and OpenDocument workbooks."""

import datetime
import re
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotLoaded,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tf_coalign.errors import InputError
from tf_coalign.io.formats.frames import to_cells
from tf_coalign.io.formats.header import SAMPLE_ROWS, Row, find_start
from tf_coalign.io.formats.limits import allowed_bytes, check_archive
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import RawTable, name_columns

CELL_BYTES = 32  # what the library takes for each cell of a sheet's rectangle, filled or not
FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>')


def read_excel(path: Path, request: Request) -> RawTable:
    """The sheet that was asked for, or has a usual name, or alone has the expected columns."""
    has_merges = path.suffix.lower() != ".ods"
    if zipfile.is_zipfile(path):
        check_archive(path)
        _check_extent(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        sheets = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=has_merges)
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet
            and (about.visible == SheetVisibleEnum.Visible or request.part)
        }
    tops = {title: top for title, sheet in sheets.items() if (top := _sample(_rows(sheet, SAMPLE_ROWS)))}
    likely = [title for title, top in tops.items() if any(request.is_header(cells) for _, cells in top)]
    wide = [title for title in tops if sheets[title].width > 1]
    title = request.choose_part(str(path), tops, likely or wide)
    name = str(path) if len(tops) == 1 else f"{path}, sheet {title!r}"
    start = find_start(tops[title], request)
    rows = [(line, cells) for line, cells in _rows(sheets[title]) if line >= start.line]
    first = rows[0][1] if start.header else [None] * len(start.cells)
    keeps_blanks = request.labels and len(first) == 1
    rows = [
        row for row in rows if (not start.header or row[1] != first) and (keeps_blanks or _is_filled(row[1]))
    ]
    names = name_columns(f"{name}, row {start.line}", map(_text, first), repeats=request.edges)
    columns = {}
    for position, column in enumerate(names):
        values = pd.Series([cells[position] for _, cells in rows], dtype=object)
        if first[position] is not None or values.notna().any():
            columns[column] = to_cells(values)
    return RawTable(
        name,
        columns,
        lambda row: f"row {rows[row][0]}",
        header=start.header,
        notes=start.notes(name, request),
        header_assumed=start.assumed,
    )


def _rows(sheet: CalamineSheet, limit: int | None = None) -> list[tuple[int, list[Any]]]:
    """Rows with their numbers. A cell that is merged down several rows belongs to each of them."""
    top, left = sheet.start or (0, 0)
    rows = [list(map(_value, cells)) for cells in sheet.to_python(nrows=limit)]
    for (first, column), (last, _) in _merges(sheet):
        if first >= top and 0 <= column - left < sheet.width:
            for cells in filter(_is_filled, rows[first - top + 1 : last - top + 1]):
                cells[column - left] = rows[first - top][column - left]
    return list(enumerate(rows, top + 1))


def _merges(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotLoaded, MergedCellsNotSupported:  # OpenDocument
        return []


def _value(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**63 else cell
    if isinstance(cell, str):
        return cell if cell.strip() else None
    return str(cell) if isinstance(cell, datetime.date | datetime.time | datetime.timedelta) else cell


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell)


def _is_filled(cells: list[Any]) -> bool:
    return cells.count(None) < len(cells)


def _sample(rows: list[tuple[int, list[Any]]]) -> list[Row]:
    return [(line, list(map(_text, cells))) for line, cells in rows if _is_filled(cells)]


def _check_extent(path: Path) -> None:
    """Refuses a stray cell far from the table, for which the library would end the process out of memory."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if "worksheets/" in member and (cells := FILLED_CELL.findall(archive.read(member))):
                letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
                rows = max(int(row) for _, row in cells)
                if CELL_BYTES * rows * columns > max(allowed_bytes(path), 4 * CELL_BYTES * len(cells)):
                    raise InputError(
                        f"{path}: a sheet reaches column {letters.decode()} and row {rows:,}, which is over"
                        " the limit for a file of this size. Delete the cells that lie outside the table."
                    )

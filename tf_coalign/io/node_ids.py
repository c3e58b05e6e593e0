"""Finds a sheet's ids, and leaves one row for each."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tf_coalign.errors import InputError
from tf_coalign.io.columns.infer import IDENTIFIER_NAME
from tf_coalign.io.output import unescape
from tf_coalign.io.raw_table import RawTable, series


def default_id_column(sheet: RawTable) -> str:
    """The column called `id`, or Neo4j's `name:ID`, or else the first that is no saved index."""
    if not len(sheet):
        raise InputError(f"{sheet.name}: there are no nodes in it.")
    marked = (name for name in sheet.columns if name.endswith(":ID"))
    first = list(sheet.columns)[1 if _starts_with_saved_index(sheet) else 0]
    return sheet.find("id") or next(marked, first)


def _starts_with_saved_index(sheet: RawTable) -> bool:
    """Whether pandas's row numbers stand before ids such as `user_id`. Alone, they are the ids."""
    names = list(sheet.columns)[:2]
    if len(names) < 2 or not sheet.may_be_saved_index(names[0]):
        return False
    return bool(
        IDENTIFIER_NAME.search(names[1])
        and pc.all(pc.ascii_is_decimal(sheet.text(names[0]))).as_py()
        and pc.count_distinct(sheet.text(names[1])).as_py() == len(sheet)
    )


def unique_rows(sheet: RawTable, id_column: str, notes: list[str]) -> tuple[RawTable, pd.Index]:
    """The sheet with identical rows merged, and its ids. Two different rows for one id are refused."""
    cells = sheet.text(id_column)
    blank = pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))
    sheet.refuse(id_column, blank, "is not an id. Every node needs one; --id-column names another column.")
    ids = pd.Index(series(unescape(cells) if sheet.delimiter else cells))
    if ids[-1].strip(" :").lower() in ("total", "totals", "grand total", "sum"):
        notes.append(f"{sheet.name}: the last row, {ids[-1]!r}, is read as a node. Remove it if it is a sum.")
    codes, distinct = ids.factorize()
    if len(distinct) == len(ids):
        return sheet, ids
    firsts = np.unique(codes, return_index=True)[1]
    repeats = np.flatnonzero(firsts[codes] != np.arange(len(ids)))
    earlier, later = sheet.take(firsts[codes[repeats]]), sheet.take(repeats)
    for name in sheet.columns:
        differs = np.flatnonzero(np.asarray(pc.not_equal(earlier.text(name), later.text(name))))
        if len(differs):
            row = int(differs[0])
            raise InputError(
                f"{sheet.name}, {earlier.place(row)} and {later.place(row)}: two rows have the id"
                f" {ids[repeats[row]]!r} and differ in column {name!r}. Keep one of them, or pass --id-column"
                f" if {id_column!r} is not the id."
            )
    notes.append(f"{sheet.name}: identical rows merged: {len(repeats):,}.")
    return sheet.take(firsts), ids[firsts]

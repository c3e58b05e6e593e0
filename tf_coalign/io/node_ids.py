"""Finds a node table's ids, or numbers its rows, and leaves one row for each node."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.errors import InputError
from tf_coalign.io.columns.infer import IDENTIFIER_NAME, infer_kind
from tf_coalign.io.columns.numbers import read_numbers
from tf_coalign.io.edges.id_lookup import IdLookup
from tf_coalign.io.output import typed_text
from tf_coalign.io.raw_table import Cells, RawTable, as_cells, is_list, is_string, series
from tf_coalign.io.text_keys import repeated_keys, text_keys

ROW_NUMBER = "(row number)"  # the id column of a table that has none
SAMPLE_ROWS = 2000
TOTAL_WORDS = ("total", "totals", "grand total", "sum")
ROUNDING = 0.005  # how far a total may be from the sum of the rounded cells above it
MAX_REPEATS = 0.1  # the share of an id column's rows that may be mistakes


@dataclass(frozen=True)
class RawNodes:
    """The table of one node type, with one row for each id.

    Attributes:
        implied: Whether the type has no table of its own, and its ids come from edges or links.
    """

    sheet: RawTable
    lookup: IdLookup
    implied: bool = False

    @classmethod
    def of(cls, sheet: RawTable, id_column: str, notes: list[str], implied: bool = False) -> Self:
        sheet = _without_total(sheet, id_column, notes)
        if id_column == ROW_NUMBER:
            numbers = pa.chunked_array([np.arange(len(sheet))]).cast(pa.string())
            sheet = replace(sheet, columns={ROW_NUMBER: numbers, **sheet.columns})
            ids = pd.Index(series(numbers))
        else:
            sheet, ids = unique_rows(sheet, id_column, notes)
        return cls(sheet, IdLookup(sheet.name, id_column, ids, sheet.text(id_column)), implied)

    @property
    def ids(self) -> pd.Index:
        return self.lookup.ids

    @property
    def id_column(self) -> str:
        return self.lookup.column


def find_id_column(
    sheet: RawTable, taken: Collection[str] = (), mentioned: Callable[[Cells], bool] | None = None
) -> str:
    """The column called `id`; or the first, if it holds ids; or one such as `user_id`; or `ROW_NUMBER`.

    Args:
        taken: Columns that have another role.
        mentioned: Says whether other tables name some of these cells. None if there are no other tables.
    """
    if not len(sheet):
        raise InputError(f"{sheet.name}: there are no nodes in it.")
    marked = (name for name in sheet.columns if name.endswith(":ID"))
    if (named := sheet.find("id") or next(marked, None)) and named not in taken:
        return named
    first, *others = list(sheet.columns)[1 if _starts_with_saved_index(sheet) else 0 :]
    if first not in taken and _holds_ids(sheet, first, mentioned):
        return first
    for name in others:
        if name not in taken and IDENTIFIER_NAME.search(name) and _repeats(sheet.text(name)) == 0:
            return name
    return ROW_NUMBER


def _holds_ids(sheet: RawTable, column: str, mentioned: Callable[[Cells], bool] | None) -> bool:
    """Measurements, dates, prose and values that repeat are features, unless other tables use them as ids."""
    if is_list(sheet.columns[column].type):
        return False
    cells, named = sheet.text(column), bool(IDENTIFIER_NAME.search(column))
    sample = RawTable(sheet.name, {column: cells}).sample(SAMPLE_ROWS)
    text, kind = series(sample.columns[column]).str.strip(), infer_kind(sample, column)
    whole = kind == "number" and not text.str.contains(r"[.,]\d*[1-9]").any()
    if not named and not whole and (kind not in ("text", "category") or text.str.contains(" ").mean() > 0.5):
        signed = kind == "number" and text.str.startswith("-").any()  # which saves opening the other tables
        return mentioned is not None and not signed and mentioned(cells)
    if (repeats := _repeats(cells)) <= max(1, MAX_REPEATS * len(sheet)):
        if not repeats or named or mentioned is not None:
            return True
    elif mentioned is not None and (named or (not whole and mentioned(cells))):
        return True  # and `unique_rows` names two rows that differ
    rows = pa.table({name: sheet.text(name) for name in list(sheet.columns)[:20]})
    return len(rows.group_by(rows.column_names).aggregate([])) == len(sheet) - repeats > MAX_REPEATS * repeats


def _repeats(cells: Cells) -> int:
    return len(cells) - int(pc.count_distinct(cells).as_py()) if len(repeated_keys(text_keys(cells))) else 0


def _starts_with_saved_index(sheet: RawTable) -> bool:
    """Whether pandas's row numbers stand before ids such as `user_id`. Alone, they are the ids."""
    names = list(sheet.columns)[:2]
    if len(names) < 2 or not sheet.may_be_saved_index(names[0]):
        return False
    return bool(
        IDENTIFIER_NAME.search(names[1])
        and pc.all(pc.ascii_is_decimal(sheet.text(names[0]))).as_py()
        and not _repeats(sheet.text(names[1]))
    )


def _without_total(sheet: RawTable, id_column: str, notes: list[str]) -> RawTable:
    """Leaves out a last row that is called "Total", if half or more of its numbers sum their columns."""
    titles = (sheet.columns.get(name) for name in (id_column, *list(sheet.columns)[:2]))
    last = (cells[-1].as_py() or "" for cells in titles if cells and is_string(cells.type))
    if not (title := next((text for text in last if text.strip(" :").lower() in TOTAL_WORDS), "")):
        return sheet
    sums = []
    for name in sheet.columns:
        with suppress(InputError):
            if infer_kind(sheet, name) == "number":
                above, total = np.split(read_numbers(sheet, name, {}), [-1])
                if np.count_nonzero(np.nan_to_num(above)) > 1 and not np.isnan(total[0]):
                    sums.append(np.isclose(np.nansum(above), total[0], rtol=ROUNDING))
    if not sums or np.mean(sums) < 0.5:
        notes.append(f"{sheet.name}: the last row, {title!r}, is read as a node. Remove it if it is a sum.")
        return sheet
    notes.append(f"{sheet.name}: the last row, {title!r}, is left out, as it sums the others.")
    return sheet.take(np.arange(len(sheet) - 1))


def unique_rows(sheet: RawTable, id_column: str, notes: list[str]) -> tuple[RawTable, pd.Index]:
    """The table with identical rows merged, and its ids. Two different rows for one id are refused."""
    cells = sheet.text(id_column)
    blank = pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))
    sheet.refuse(id_column, blank, "is not an id. Every node needs one; --id-column names another column.")
    ids = pd.Index(typed_text(sheet, id_column))
    if not _repeats(as_cells(ids)):
        return sheet, ids
    codes = ids.factorize()[0]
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
                f' if {id_column!r} is not the id. --id-column "" numbers the rows.'
            )
    notes.append(f"{sheet.name}: identical rows merged: {len(repeats):,}.")
    return sheet.take(firsts), ids[firsts]

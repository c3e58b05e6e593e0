"""Finds a node table's ids, or numbers its rows, and leaves one row for each node."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.errors import InputError
from tf_coalign.io.columns.infer import IDENTIFIER_NAME, infer_kind
from tf_coalign.io.edges.id_lookup import IdLookup
from tf_coalign.io.output import unescape
from tf_coalign.io.raw_table import Cells, RawTable, is_list, series

ROW_NUMBER = "(row number)"  # the id column of a table that has none
SAMPLE_ROWS = 2000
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
    step = len(sheet) // SAMPLE_ROWS + 1
    sample = RawTable(sheet.name, {column: cells.take(np.arange(0, len(sheet), step))})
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
    return 0 if _surely_unique(cells) else len(cells) - int(pc.count_distinct(cells).as_py())


def _surely_unique(cells: Cells) -> bool:
    """Whether the cells differ in their first or last 8 bytes or their length.

    One sort of integers shows that, several times faster than a hash table of the strings does.
    """
    text = cells.cast(pa.large_string()).combine_chunks()
    offsets = np.frombuffer(text.buffers()[1], np.int64)[text.offset :][: len(text) + 1]
    data = np.append(np.frombuffer(text.buffers()[2] or b"", np.uint8), np.zeros(8, np.uint8))
    words = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))  # the 8 bytes from each position
    sizes = np.diff(offsets)
    unused = (8 * np.maximum(8 - sizes, 0)).astype(np.uint64)
    first, last = (words[at] << unused for at in (offsets[:-1], np.maximum(offsets[1:] - 8, offsets[:-1])))
    keys = np.sort((first ^ first >> 32) * np.uint64(0x9E3779B97F4A7C15) + last + sizes.astype(np.uint64))
    return bool((keys[1:] != keys[:-1]).all())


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
    """The table with identical rows merged, and its ids. Two different rows for one id are refused."""
    cells = sheet.text(id_column)
    blank = pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))
    sheet.refuse(id_column, blank, "is not an id. Every node needs one; --id-column names another column.")
    ids = pd.Index(series(unescape(cells) if sheet.delimiter else cells))
    if ids[-1].strip(" :").lower() in ("total", "totals", "grand total", "sum"):
        notes.append(f"{sheet.name}: the last row, {ids[-1]!r}, is read as a node. Remove it if it is a sum.")
    if _surely_unique(pa.table({"ids": ids.array})["ids"]):
        return sheet, ids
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
                f' if {id_column!r} is not the id. --id-column "" numbers the rows.'
            )
    notes.append(f"{sheet.name}: identical rows merged: {len(repeats):,}.")
    return sheet.take(firsts), ids[firsts]

"""Finds the rows of millions of ids."""

import unicodedata
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tf_coalign.io.output import is_formula
from tf_coalign.io.raw_table import WHOLE_FLOAT, Cells, as_cells, series
from tf_coalign.io.text_keys import text_keys

# Integer ids index a plain array if it needs at most this many slots for each node.
SPARE_SLOTS = 16


class IdLookup:
    """The ids of one node type, from the table called `name` and its `column`.

    Attributes:
        has_bare_formulas: Whether the table held both `=x` and `'=y`, so that its apostrophes are no escape.
    """

    def __init__(self, name: str, column: str, ids: pd.Index, typed: Cells) -> None:
        self.name, self.column, self.ids = name, column, ids
        self._cells = as_cells(ids)
        marked = pc.starts_with(typed, "'")
        self.has_bare_formulas = bool(
            pc.any(marked).as_py() and pc.any(pc.and_not(is_formula(typed), marked)).as_py()
        )

    def rows(self, cells: Cells) -> NDArray[np.int32]:
        """The row of each cell's id, or -1."""
        if not len(cells):
            return np.zeros(0, np.int32)
        numbers = None if self._numbers is None else _whole_numbers(cells)
        if numbers is not None and self._numbers is not None:
            largest = max(pc.max(numbers).as_py(), pc.max(self._numbers).as_py())
            if largest <= SPARE_SLOTS * len(self._cells):
                table = np.full(largest + 1, -1, np.int32)
                table[self._numbers.to_numpy()] = np.arange(len(self._cells))
                return np.concatenate([pc.take(table, chunk) for chunk in numbers.chunks])
        if not len(self._cells) or not self._keys.is_unique:
            return pc.index_in(cells, self._cells.cast(cells.type)).fill_null(-1).to_numpy().copy()
        rows = self._keys.get_indexer(text_keys(cells)).astype(np.int32)
        return np.where(pc.equal(self._cells.take(rows.clip(0)), cells), rows, np.int32(-1))

    def find(self, cells: Cells) -> NDArray[np.int32]:
        """`rows`, or else `rows_of_respelled`."""
        rows = self.rows(cells)
        if len(lost := np.flatnonzero(rows < 0)):
            rows[lost] = self.rows_of_respelled(cells.take(lost))
        return rows

    def rows_of_respelled(self, cells: Cells) -> NDArray[np.int32]:
        """Like `rows`, but ignores outer spaces, a float's ".0" and how accents are composed.

        Ids that only those tell apart are not found.
        """
        ids = composed(series(self._cells).str.strip()).drop_duplicates(keep=False)
        text = composed(series(cells).str.strip())
        found = pd.Index(ids).get_indexer(text)
        whole = text.str.replace(WHOLE_FLOAT, r"\1", regex=True)
        found = np.where(found < 0, pd.Index(ids).get_indexer(whole), found)
        return np.append(ids.index, -1)[found].astype(np.int32)

    @cached_property
    def _keys(self) -> pd.Index:
        return pd.Index(text_keys(self._cells))

    @cached_property
    def _numbers(self) -> Cells | None:
        return _whole_numbers(self._cells)


def composed(text: pd.Series) -> pd.Series:
    """The text with composed accents (NFC)."""
    if (plain := text.str.isascii()).all():
        return text
    odd = text[~plain]
    return text.mask(~plain, odd.map({cell: unicodedata.normalize("NFC", cell) for cell in odd.unique()}))


def _whole_numbers(cells: Cells) -> Cells | None:
    """The cells as integers, which are faster to find, if that loses nothing of their spelling."""
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        return None
    digits = pc.max(pc.binary_length(cells)).as_py()
    if digits > 18 or (pc.max(pc.binary_length(cells.filter(pc.starts_with(cells, "0")))).as_py() or 0) > 1:
        return None
    return cells.cast(pa.int32() if digits <= 9 else pa.int64())

"""The label columns of all node types, as one cell for each node."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.io.label_options import MATRIX_LABEL, LabelOptions
from tf_coalign.io.output import typed_text
from tf_coalign.io.raw_table import RawTable, is_list, series
from tf_coalign.tasks.raw_targets import ITEM_BREAK, NO, PLACEHOLDERS, YES, Cells, among

QUOTED = r"""('[^']*'|"[^"]*")"""
SAVED_LIST = rf"\[({QUOTED}(,?\s*{QUOTED})*)?\]"  # how pandas writes a list or an array of strings


def label_cells(
    sheets: Mapping[str, RawTable], options: LabelOptions, voters: NDArray[np.bool_], notes: list[str]
) -> Cells:
    """The cells in flat order. Several 0/1 columns give the names of those that hold 1."""
    columns, start = [], 0
    for node_type, sheet in sheets.items():
        names = options.labels.get(node_type, ())
        if len(names) > 1:
            own = voters[start : start + len(sheet)]
            columns.append(series(_flags(sheet, names, options.unlabelled, own, notes)))
        else:
            columns.append(_column(sheet, names[0]) if names else pd.Series("", range(len(sheet)), "str"))
        start += len(sheet)
    codes, values = pd.concat(columns, ignore_index=True).str.strip().factorize()
    if values.str.startswith("[").any():
        items = values.str.replace(r"""^\[['"]?|['"]?\]$""", "", regex=True)
        items = items.str.replace(r"""['"],?\s*['"]""", ITEM_BREAK, regex=True)
        values = values.where(~values.str.fullmatch(SAVED_LIST), items)
    return Cells(values, codes, voters).without(values == "")


def _column(sheet: RawTable, name: str) -> pd.Series:
    cells = sheet.columns[name]
    if name == MATRIX_LABEL:
        return series(_join(cells, empty=ITEM_BREAK))
    text = typed_text(sheet, name)  # refuses what cannot be read as text
    return series(_join(cells, empty="")) if is_list(cells.type) else text


def _join(lists: pa.ChunkedArray, empty: str) -> pa.ChunkedArray:
    joined = pc.binary_join(lists.cast(pa.list_(pa.string())), ITEM_BREAK)
    return pc.if_else(pc.equal(joined, ""), empty, joined).fill_null("")


def _flags(
    sheet: RawTable,
    names: Sequence[str],
    unlabelled: Sequence[str],
    voters: NDArray[np.bool_],
    notes: list[str],
) -> pa.ChunkedArray:
    """A 0 is a negative, and an empty cell leaves its node unlabelled.

    A column without any 0 holds ticks, so there an empty cell is a negative if the row has some other cell.
    """
    blanks = [word for word in PLACEHOLDERS if word != "-1"] + [w for w in unlabelled if w not in YES + NO]
    ones, filled, unknown = [], np.zeros(len(sheet), bool), np.zeros(len(sheet), bool)
    for name in names:
        codes, words = series(sheet.text(name)).factorize()
        yes, no, blank = (among(words.str.strip(), kind)[codes] for kind in (YES, NO, ["", *blanks]))
        sheet.refuse(
            name, ~(yes | no | blank), "is not 0 or 1, which each of several label columns must hold."
        )
        ones.append(np.flatnonzero(yes))
        filled |= ~blank
        unknown |= blank & (no & voters).any()
    if count := (filled & unknown).sum():
        notes.append(
            f"{sheet.name}: nodes left unlabelled, as some of their label cells are empty: {count:,}."
        )
    starts = np.cumsum([0, *map(len, ones)])
    matrix = sp.csc_array((np.ones(starts[-1], bool), np.concatenate(ones), starts), (len(sheet), len(names)))
    rows = matrix.tocsr()
    items = pa.array(names).take(rows.indices)
    lists = pa.ListArray.from_arrays(rows.indptr.astype(np.int32), items, mask=pa.array(~filled | unknown))
    return _join(pa.chunked_array([lists]), empty=ITEM_BREAK)

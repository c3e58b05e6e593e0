"""Reads the split that a table gives: a column of split names, mask columns, or a column of times."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tf_coalign.io.columns.dates import read_dates
from tf_coalign.io.columns.infer import infer_kind
from tf_coalign.io.columns.numbers import read_numbers
from tf_coalign.io.raw_table import RawTable, plain, series
from tf_coalign.io.splits import TEST, TRAIN, VAL
from tf_coalign.tasks.raw_targets import NO, YES, among

SPLIT_WORDS = {
    "": 0,
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}


def mask_split(name: str) -> int:
    """The split that a column called `train_mask`, `valMask` or `mask_test` marks, or else 0."""
    if "mask" not in name.lower():
        return 0
    return SPLIT_WORDS.get(re.sub(r"^mask_?|_?mask$", "", plain(name)), 0)


def mask_columns(sheet: RawTable, dropped: Sequence[str] = ()) -> list[str]:
    """The mask columns that DGL and PyTorch Geometric save, if one of them marks the training nodes."""
    masks = [name for name in sheet.columns if mask_split(name) and name not in dropped]
    return masks if TRAIN in map(mask_split, masks) else []


def read_split(sheet: RawTable, names: Sequence[str]) -> NDArray[np.float64]:
    """Each row's value of `SPLITS`, or NaN, from one column of split names or from masks."""
    split = np.zeros(len(sheet))
    for name in names:
        codes, words = series(sheet.text(name)).factorize()
        words = words.str.strip().str.lower()
        if mask_split(name):
            marked = among(words, YES)[codes]
            sheet.refuse(
                name, ~marked & ~among(words, (*NO, ""))[codes], "is not true or false, as a mask is."
            )
            sheet.refuse(name, marked & (split > 0), "puts a node in a second split. Keep it in one mask.")
            split[marked] = mask_split(name)
        else:
            split = words.map(SPLIT_WORDS).to_numpy(np.float64)[codes]
            cause = "is not a split. Write train, val or test, or leave the cell empty."
            sheet.refuse(name, np.isnan(split), cause)
    return np.where(split == 0, np.nan, split)


def read_times(sheet: RawTable, name: str) -> NDArray[np.float64]:
    """Each row's number or date as a float, or NaN."""
    if infer_kind(sheet, name) != "date":
        return read_numbers(sheet, name, {}, ": a time is a number or a date")
    moments = read_dates(sheet, name, {}).to_numpy(object).astype("datetime64[s]")
    return np.where(np.isnat(moments), np.nan, moments.astype(np.float64))

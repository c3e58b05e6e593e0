"""How the cells of a linked column hold their values: one each, or a list."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.io.columns.numbers import is_missing
from tf_coalign.io.raw_table import as_cells, series

SAMPLE_CELLS = 50_000
MOSTLY = 0.9
MIN_RECURRING = 0.1
NOWHERE = r"[^\s\S]"
BAR = r"\s*\|\s*"  # also how a list in a data frame or in Parquet is written as text


@dataclass(frozen=True)
class LinkCells:
    """Two regular expressions in RE2's syntax, which Arrow and TensorFlow share. Either may be empty.

    Attributes:
        column: The linked column.
        wrapping: What to remove from a cell's ends, such as brackets.
        separator: What stands between two values.
    """

    column: str
    wrapping: str = ""
    separator: str = ""

    @classmethod
    def infer(cls, column: str, text: pd.Series) -> Self:
        cells = text.iloc[:: len(text) // SAMPLE_CELLS + 1].str.strip()
        cells = cells[~is_missing(cells)]
        if cells.str.fullmatch(r"(?s)\[.*\]|\{.*\}").mean() >= MOSTLY:
            if cells.str.fullmatch(r"""(?s).\s*(['"].*['"])?\s*.""").mean() >= MOSTLY:
                return cls(column, r"""^\s*[\[{]\s*['"]?|['"]?\s*[\]}]\s*$""", r"""['"]\s*,?\s*['"]""")
            between = r"""['"]?\s*,\s*['"]?""" if cells.str.contains(",").any() else r"\s+"
            return cls(column, r"""^\s*[\[{]\s*['"]?|['"]?\s*[\]}]\s*$""", between)
        for mark in "|;,":
            if _separates(cells, mark):
                return cls(column, "", rf"\s*[{mark}|]\s*")
        return cls(column, "", "" if text.str.contains("|", regex=False).any() else BAR)

    def values(self, text: pd.Series) -> pd.Series:
        """The values in the cells, indexed by the position of their cell. Missing values are left out."""
        codes, distinct = text.factorize()
        cells = as_cells(distinct).combine_chunks()
        cells = pc.replace_substring_regex(cells, self.wrapping, "") if self.wrapping else cells
        lists = pc.split_pattern_regex(cells, self.separator or NOWHERE)
        values = series(pc.list_flatten(lists)).str.strip()
        missing = is_missing(values)
        if (others := values[~missing]).size and others.str.fullmatch("[A-Z]{2}").all():
            missing &= values != "NA"  # among two-letter codes it is one, as Namibia's is
        places = pa.LargeListArray.from_arrays(lists.offsets, np.arange(len(values))).take(codes)
        found, rows = (np.asarray(part(places)) for part in (pc.list_flatten, pc.list_parent_indices))
        kept = ~missing.to_numpy()[found]
        return pd.Series(values.array.take(found[kept]), rows[kept])


def _separates(cells: pd.Series, mark: str) -> bool:
    """Whether several cells have the mark. Names such as `Smith, Ann` and `Acme, Inc.` have commas too, so a
    comma counts only if what follows it is also found at the start of cells."""
    marked = cells[cells.str.contains(mark, regex=False)]
    if len(marked) < 2 or mark != ",":
        return len(marked) >= 2
    later = marked.drop_duplicates().str.split(re.compile(r"\s*,\s*")).str[1:].explode()
    return bool(later.isin(cells.str.replace(r"(?s)\s*,.*", "", regex=True)).mean() >= MIN_RECURRING)

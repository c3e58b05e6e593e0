"""Works out what a column holds."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.io.columns.dates import DATE
from tf_coalign.io.columns.numbers import SPELLINGS, is_missing, plain_numbers, tidy_numbers
from tf_coalign.io.raw_table import RawTable, is_list, is_number, series
from tf_coalign.io.tables import Kind

SAMPLE_ROWS = 20_000
# A column in which this share of the cells are numbers or dates is one, and its other cells are mistakes.
MOSTLY = 0.9
FEW_VALUES = 20
IMAGE = r"(?i).+\.(png|jpe?g|gif|bmp|webp|tiff?)"
VECTOR = r"(?i)\[\s*(([+-]?\.?\d[\d.e+-]*|nan|-?inf|\.\.\.)[\s,;]*)*\]"
# Scripts written without spaces, in which a word has about two characters.
UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
CODE = r"[A-Za-z0-9_.:/@#=?&%~+{}-]+"
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|serial|row|isbn|doi|unnamed: 0)(_?(no|number))?$)"
    r"|[a-z](Id|ID)$"
)


def infer_kind(sheet: RawTable, column: str) -> Kind | None:
    """The column's kind, or None if it is empty."""
    cells = sheet.columns[column]
    if is_list(cells.type) and is_number(cells.type.value_type):
        return "vector"
    if cells.type == pa.bool_():
        return "category"
    numbers = plain_numbers(sheet, column) if not pa.types.is_temporal(cells.type) else None
    if numbers is not None and np.isnan(numbers).all():
        return None
    if numbers is not None and (is_number(cells.type) or not _has_padded_digits(sheet, column)):
        return "number"
    text = _sample(sheet, column)
    if text.empty:
        return None
    tidy = tidy_numbers(text)
    numeric = tidy.str.fullmatch("|".join(SPELLINGS.values()))
    if numeric.mean() >= MOSTLY and not _has_padded_digits(sheet, column):
        return "number"
    if text.str.fullmatch(DATE).mean() >= MOSTLY:
        return "date"
    if text.str.fullmatch(VECTOR).mean() >= MOSTLY:
        return "vector"
    if text.str.fullmatch(IMAGE).mean() >= MOSTLY and any(
        is_file(sheet.folder / path) for path in text[:100]
    ):
        return "image"
    words = (text.str.count(r"[\s,;|]+") + np.maximum(1, text.str.count(UNSPACED) / 2)).mean()
    distinct = text.nunique()
    if distinct <= FEW_VALUES:
        return "category" if words == 1 or (words < 2.5 and distinct <= len(text) / 2) else "text"
    return "category" if words < 1.5 and distinct <= len(text) / 2 else "text"


def is_identifier(sheet: RawTable, column: str, kind: Kind, values: Any) -> bool:
    """Whether the values only tell rows apart: serial numbers, or codes that hardly repeat."""
    named = sheet.may_be_saved_index(column) or bool(IDENTIFIER_NAME.search(column))
    if kind == "number":
        if len(values) < 3 or not (values == np.floor(values)).all():
            return False
        enough = FEW_VALUES if values.min() in (0, 1) else 5 * FEW_VALUES
        counts_rows = len(values) >= enough and np.ptp(values) == len(values) - 1
        return bool(named or counts_rows) and pd.Index(values).is_unique
    if kind not in ("text", "category"):
        return False
    text = _sample(sheet, column)
    if (
        len(text) < (3 if named else 10)
        or text.nunique() < 0.95 * len(text)
        or not text.str.fullmatch(CODE).all()
    ):
        return False
    return named or bool((text.str.contains(r"\d|@|://") | text.str.isupper()).mean() >= MOSTLY)


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The name is too long, or its folder is closed.
        return False


def _sample(sheet: RawTable, column: str) -> pd.Series:
    """Filled cells from all over the column."""
    text = series(sheet.text(column))
    text = text[text != ""]
    text = text.iloc[:: len(text) // SAMPLE_ROWS + 1].str.strip()
    return text[~is_missing(text)]


def _has_padded_digits(sheet: RawTable, column: str) -> bool:
    """Whether the column has codes such as the postcode 01234."""
    return bool(pc.any(pc.match_substring_regex(sheet.text(column)[:SAMPLE_ROWS], r"^0\d\d+$")).as_py())

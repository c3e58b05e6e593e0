"""Works out what a column holds."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tf_coalign.io.columns.dates import DATE
from tf_coalign.io.columns.numbers import SPELLINGS, is_missing, plain_numbers, tidy_numbers
from tf_coalign.io.raw_table import RawTable, is_list, is_number, series, take_sorted
from tf_coalign.io.tables import Kind

SAMPLE_ROWS = 20_000
# A column in which this share of the cells are numbers or dates is one, and its other cells are mistakes.
MOSTLY = 0.9
PATTERN_ROWS = 2000
SAMPLE_BYTES = 2_000_000
FEW_VALUES = 20
IMAGE = r"(?i).+\.(png|jpe?g|gif|bmp|webp|tiff?)"
ITEM = r"([+-]?\.?\d[\d.e+-]*|nan|-?inf|\.\.\.)"
VECTOR = rf"(?i)\[\s*({ITEM}[\s,;]*)*\]"
DECIMAL = r"([+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan)"
BARE_VECTOR = rf"(?i)[({{]?\s*{DECIMAL}((\s*[,;|]\s*|\s+){DECIMAL})+\s*[)}}]?"
LIST_ITEM = r"[^\s,;|\[\](){}]+"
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
        return "text" if pa.types.is_integer(cells.type.value_type) and _is_bag(sheet, column) else "vector"
    if cells.type == pa.bool_():
        return "category"
    numbers = plain_numbers(sheet, column) if not pa.types.is_temporal(cells.type) else None
    if numbers is not None and np.isnan(numbers).all():
        return None
    if numbers is not None and (is_number(cells.type) or not _has_padded_digits(sheet, column, numbers)):
        return "number"
    text = _sample(sheet, column)
    if text.empty:
        return None
    if _mostly(text, "|".join(SPELLINGS.values()), tidy_numbers) and not _has_padded_digits(sheet, column):
        return "number"
    if _mostly(text, DATE):
        return "date"
    if _mostly(text, VECTOR):
        is_whole = not text.str.contains(r"[^\d\s,;\[\]-]").any()
        return "text" if is_whole and _is_bag(sheet, column) else "vector"
    if _mostly(text, BARE_VECTOR) and _are_bare_vectors(text):
        return "vector"
    if _mostly(text, IMAGE) and any(is_file(sheet.folder / path) for path in text[:100]):
        return "image"
    distinct = text.nunique()
    if distinct > max(FEW_VALUES, len(text) / 2):
        return "text"
    counts = text.value_counts()
    lengths = counts.index.str.count(r"[\s,;|]+") + np.maximum(1, counts.index.str.count(UNSPACED) / 2)
    words = np.average(lengths, weights=counts)
    if distinct <= FEW_VALUES:
        return "category" if words == 1 or (words < 2.5 and distinct <= len(text) / 2) else "text"
    return "category" if words < 1.5 else "text"


def is_identifier(sheet: RawTable, column: str, kind: Kind, values: Any) -> bool:
    """Whether the values only tell rows apart: serial numbers, or codes that hardly repeat."""
    named = sheet.may_be_saved_index(column) or bool(IDENTIFIER_NAME.search(column))
    if kind == "number":
        if len(values) < 3 or len(set(values[:50].tolist())) < len(values[:50]):
            return False
        if not (values == np.floor(values)).all():
            return False
        enough = FEW_VALUES if values.min() in (0, 1) else 5 * FEW_VALUES
        counts_rows = len(values) >= enough and np.ptp(values) == len(values) - 1
        return bool(named or counts_rows) and pd.Index(values).is_unique
    if kind not in ("text", "category"):
        return False
    text = _sample(sheet, column)
    if (
        len(text) < (3 if named else 10)
        or not text[:100].str.fullmatch(CODE).all()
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
    """Filled cells from all over the column: fewer if they are long."""
    if ("sample", column) not in sheet.cache:
        cells = sheet.text(column)
        sizes = np.asarray(pc.binary_length(cells))
        rows = np.flatnonzero(sizes > 0)
        step = max(len(rows) // SAMPLE_ROWS, min(int(sizes.sum()) // SAMPLE_BYTES, len(rows) // 1000)) + 1
        text = series(take_sorted(cells, rows[::step])).str.strip()
        sheet.cache["sample", column] = text[~is_missing(text)]
    return sheet.cache["sample", column]


def _mostly(
    text: pd.Series, pattern: str, tidy: Callable[[pd.Series], pd.Series] = lambda text: text
) -> bool:
    """Whether nine cells in ten match. Most columns are ruled out by a few of their cells."""
    for count, share in ((100, 0.5), (PATTERN_ROWS, MOSTLY)):
        cells = pa.array(tidy(text.iloc[:: len(text) // count + 1]))
        if np.mean(np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))) < share:
            return False
    return True


def _is_bag(sheet: RawTable, column: str) -> bool:
    """Whether lists of whole numbers are tokens, as their lengths differ, and not vectors.

    Counts repeat their values within a list. A few of another length among those are mistakes, to be refused.
    """
    cells = sheet.columns[column]
    sizes = pc.list_value_length(cells) if is_list(cells.type) else pc.count_substring_regex(cells, r"\d+")
    counts = np.bincount(np.asarray(sizes.fill_null(0)), minlength=2)[1:]
    if np.count_nonzero(counts) < 2:
        return False
    lists = _sample(sheet, column)[:100].str.findall(LIST_ITEM)
    has_repeats = lists.map(lambda items: len(set(items)) < len(items)).mean() > 0.5
    return not (counts.max() >= MOSTLY * counts.sum() and has_repeats)


def _are_bare_vectors(text: pd.Series) -> bool:
    """Whether lists without square brackets have one length, and hold fractions, or only 0 and 1."""
    sizes = text[:1000].str.count(LIST_ITEM)
    if sizes.value_counts().max() < MOSTLY * len(sizes):
        return False
    is_flags = sizes.max() > 2 and text.str.fullmatch(r"\W*[01](\W+[01])+\W*").all()
    return bool(is_flags or text.str.contains(r"\.\d|\de-").mean() > 0.5)


def _has_padded_digits(sheet: RawTable, column: str, numbers: NDArray[np.float64] | None = None) -> bool:
    """Whether the column has codes such as the postcode 01234. Its `numbers`, if known, may rule that out."""
    cells = sheet.text(column)[:SAMPLE_ROWS]
    if numbers is not None:
        head, sizes = numbers[:SAMPLE_ROWS], np.asarray(pc.binary_length(cells))
        if sizes.max() < 3:
            return False
        whole = np.flatnonzero((head == np.floor(head)) & (head >= 0) & (sizes > 2))
        longer = whole[np.log10(head[whole] + 0.5) < sizes[whole] - 1]  # than the number needs
        if not len(longer):
            return False
        cells = take_sorted(cells, longer)
    return bool(pc.any(pc.match_substring_regex(cells, r"^0\d\d+$")).as_py())

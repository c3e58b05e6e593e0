"""Cells to numbers and vectors, however the numbers are spelled."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.io.raw_table import MISSING, RawTable, is_list, is_number, series

LARGEST = float(np.finfo(np.float32).max)
SPARSE_BELOW = 0.25
# A number, by its decimal mark. Thousands are marked by the other one, a space or an apostrophe.
SPELLINGS = {
    ".": r"[+-]?((([0-9]+|[1-9][0-9]{0,2}([, '][0-9]{3})+)(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)",
    ",": r"[+-]?(([0-9]+|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]+)?(e[+-]?[0-9]+)?|inf|infinity)",
}


def is_missing(text: pd.Series) -> pd.Series:
    return text.str.strip().str.lower().isin(MISSING)


def tidy_numbers(text: pd.Series) -> pd.Series:
    """ASCII digits and a leading minus, without a currency or percent sign; "" if missing."""
    text = series(pc.utf8_normalize(pa.array(text), "NFKC")).str.lower().str.replace("−", "-")
    text = text.str.replace(r" ?[$€£¥%] ?", "", regex=True).str.strip()
    text = text.str.replace(r"^\(([0-9.,]+)\)$", r"-\1", regex=True).str.replace(
        r"^([0-9.,]+)-$", r"-\1", regex=True
    )
    return text.mask(text.isin(MISSING), "")


def plain_numbers(sheet: RawTable, column: str) -> NDArray[np.float64] | None:
    """The column's values if Arrow can read them all, which is the quick and common case."""
    cells = sheet.columns[column]
    if not is_number(cells.type) and cells.type != pa.bool_():
        cells = sheet.text(column)
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        cells[:100].cast(pa.float64(), safe=False)  # A cast that fails is slow, so it should fail early.
        return np.asarray(cells.cast(pa.float64(), safe=False)).copy()
    except pa.ArrowInvalid:
        return None


def read_numbers(
    sheet: RawTable, column: str, parse_options: dict[str, Any], fix: str = ""
) -> NDArray[np.float64]:
    """Floats, with NaN where one is missing.

    `parse_options["decimal"]` records the decimal mark, and settles `1,234` in later files. Until then, a
    file with semicolons has decimal commas, and `parse_options["assumed"]` says that nothing else showed it.
    """
    typed = is_number(sheet.columns[column].type)  # then it has no spelling
    values = plain_numbers(sheet, column) if typed or parse_options.get("decimal") != "," else None
    if values is None:
        text = tidy_numbers(series(sheet.text(column)))
        wrong = {mark: (text != "") & ~text.str.fullmatch(spelling) for mark, spelling in SPELLINGS.items()}
        usual = parse_options.get("decimal", "," if sheet.delimiter == ";" else ".")
        mark = min(wrong, key=lambda mark: (wrong[mark].sum(), mark != usual))
        sheet.refuse(column, wrong[mark], f"is not a number. Correct or empty it{fix}.")
        if "decimal" not in parse_options and text.str.contains("[.,]").any():
            parse_options.update(decimal=mark, assumed=not any(mask.any() for mask in wrong.values()))
        text = text.str.replace("[, ']" if mark == "." else "[. ']", "", regex=True).str.replace(",", ".")
        values = np.asarray(pa.array(text.mask(text == "")).cast(pa.float64())).copy()
    sheet.refuse(column, np.abs(values) > LARGEST, "is infinite or too large. Correct or empty it.")
    return values


def read_vectors(sheet: RawTable, column: str, width: int | None = None) -> NDArray[np.float32]:
    """Lists, or cells such as "[0.1, 0.2]", as `[rows, width]`. An empty cell is a row of NaN."""
    cells = sheet.columns[column]
    if not (is_list(cells.type) and is_number(cells.type.value_type)):
        text = series(sheet.text(column)).str.strip("[](){} \t\r\n")
        text = text.mask(is_missing(text)).str.replace(r"\s*[,;|]\s*|\s+", ",", regex=True)
        cells = pc.split_pattern(pa.array(text), ",")
    sizes = np.array(pc.list_value_length(cells).fill_null(0))
    width = width or int(np.bincount(sizes[sizes > 0], minlength=2)[1:].argmax()) + 1
    sheet.refuse(
        column, (sizes > 0) & (sizes != width), f"does not have {width:,} numbers, as this vector needs."
    )
    items = pc.list_flatten(cells)
    try:
        flat = np.array(items.cast(pa.float64(), safe=False))
    except pa.ArrowException:
        words = items.to_pandas().astype(str)
        flat = pd.to_numeric(words, errors="coerce").mask(is_missing(words)).to_numpy(np.float64, copy=True)
        flat[np.isnan(flat) & ~is_missing(words)] = np.inf
    bad = np.zeros(len(sizes), bool)
    bad[sizes > 0] = (np.abs(flat) > LARGEST).reshape(-1, width).any(axis=1)
    sheet.refuse(column, bad, "holds something that is not a finite number.")
    values = np.full((len(sizes), width), np.nan, np.float32)
    values[sizes > 0] = flat.reshape(-1, width)
    return values


def compact(matrix: NDArray[np.float32]) -> Any:
    """A `csr_array` if the matrix is complete and mostly zero."""
    sparse = np.count_nonzero(matrix) < SPARSE_BELOW * matrix.size and not np.isnan(matrix).any()
    return sp.csr_array(matrix) if sparse else matrix

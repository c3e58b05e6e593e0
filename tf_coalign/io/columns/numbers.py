"""Cells to numbers and vectors, however the numbers are spelled."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.io.raw_table import MISSING, RawTable, is_list, is_number, is_string, series

LARGEST = float(np.finfo(np.float32).max)
SPARSE_BELOW = 0.25
# A number, by its decimal mark. Thousands are marked by the other one, a space or an apostrophe.
SPELLINGS = {
    ".": r"[+-]?((([0-9]+|[1-9][0-9]{0,2}([, '][0-9]{3})+)(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)",
    ",": r"[+-]?(([0-9]+|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]+)?(e[+-]?[0-9]+)?|inf|infinity)",
}
# `2.188` and `654`, which are numbers under either decimal mark.
MAYBE_THOUSANDS = r"^([+-]?([1-9][0-9]{0,2}\.[0-9]{3}|[0-9]{1,3}))?$"
EVIDENCE_ROWS = 1000
EVIDENCE_COLUMNS = 100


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
    """The column's values if Arrow can read them all, which is the quick and common case.

    They are kept for the next `read_numbers` of the column, and must not be changed before that.
    """
    if ("numbers", column) not in sheet.cache:
        sheet.cache["numbers", column] = _cast(sheet, column)
    return sheet.cache["numbers", column]


def _cast(sheet: RawTable, column: str) -> NDArray[np.float64] | None:
    cells = sheet.columns[column]
    try:
        if not is_number(cells.type) and cells.type != pa.bool_():
            cells = sheet.text(column)
            for cell in cells[:10].to_pylist():
                float(cell or 0)  # A cast that fails is slow, so it should fail early.
            sizes = pc.binary_length(cells)
            if not np.asarray(sizes).all():
                cells = pc.if_else(sizes.cast(pa.bool_()), cells, None)
        return np.require(cells.cast(pa.float64(), safe=False).to_numpy(), requirements="W")
    except ValueError:
        return None


def read_numbers(
    sheet: RawTable, column: str, parse_options: dict[str, Any], fix: str = ""
) -> NDArray[np.float64]:
    """Floats, with NaN where one is missing.

    `parse_options["decimal"]` records the decimal mark, and settles `1,234` and `2.188` in later files.
    `parse_options["assumed"]` says that the column's own cells did not show it.
    """
    typed = is_number(sheet.columns[column].type)  # then it has no spelling
    values = plain_numbers(sheet, column)
    del sheet.cache["numbers", column]
    if values is not None and not typed:
        known = parse_options.get("decimal")
        if known == "," or (known is None and _may_mark_thousands(sheet, column, values)):
            values = None
    if values is None:
        values = _spelled_numbers(sheet, column, parse_options, fix)
    sheet.refuse(column, np.abs(values) > LARGEST, "is infinite or too large. Correct or empty it.")
    return values


def _may_mark_thousands(sheet: RawTable, column: str, values: NDArray[np.float64]) -> bool:
    """Whether every point could mark thousands, in a file that may come from where it does."""
    if not (values > np.floor(values)).any() or (np.abs(values) >= 1000).any():
        return False
    if not all(re.match(MAYBE_THOUSANDS, cell) for cell in sheet.text(column)[:10].to_pylist()):
        return False
    if sheet.delimiter != ";" and _file_mark(sheet) != ",":
        return False
    return bool(pc.all(pc.match_substring_regex(sheet.text(column), MAYBE_THOUSANDS)).as_py())


def _spelled_numbers(
    sheet: RawTable, column: str, parse_options: dict[str, Any], fix: str
) -> NDArray[np.float64]:
    codes, distinct = series(sheet.text(column)).factorize()
    text = tidy_numbers(pd.Series(distinct))
    wrong = _misspelled(text)
    errors = {mark: int(mask[codes].sum()) for mark, mask in wrong.items()}
    mark = min(errors, key=errors.__getitem__)
    if errors["."] == errors[","]:
        mark = parse_options.get("decimal") or _likely_mark(sheet, text)
    sheet.refuse(column, wrong[mark][codes], f"is not a number. Correct or empty it{fix}.")
    if "decimal" not in parse_options and text.str.contains("[.,]").any():
        parse_options.update(decimal=mark, assumed=not any(errors.values()))
    text = text.str.replace("[, ']" if mark == "." else "[. ']", "", regex=True).str.replace(",", ".")
    return np.asarray(pa.array(text.mask(text == "")).cast(pa.float64()))[codes]


def _misspelled(text: pd.Series) -> dict[str, NDArray[np.bool_]]:
    """For each decimal mark, the tidy cells that are no numbers with it."""
    return {
        mark: ~text.str.fullmatch(f"({spelling})?").to_numpy(bool) for mark, spelling in SPELLINGS.items()
    }


def _likely_mark(sheet: RawTable, text: pd.Series) -> str:
    """The decimal mark of a column that fits both: that of the other columns, or else of the delimiter."""
    shown = _file_mark(sheet)
    if not text.str.contains(".", regex=False).any():
        return shown or ("," if sheet.delimiter == ";" else ".")
    # A program that writes three decimals writes 654.000, so 2.188 beside 654 is more likely 2188.
    mixed = text.str.fullmatch(r"[+-]?[1-9][0-9]{0,2}").any()
    if shown == ",":
        return "," if mixed or sheet.delimiter != "," else "."
    return "," if mixed and sheet.delimiter == ";" and not shown else "."


def _file_mark(sheet: RawTable) -> str | None:
    """The decimal mark of the columns that fit only one, if they agree."""
    if "decimal" not in sheet.cache:
        marks: set[str] = set()
        for cells in list(sheet.columns.values())[:EVIDENCE_COLUMNS]:
            top = cells[:EVIDENCE_ROWS].drop_null().to_pylist() if is_string(cells.type) else []
            if re.search(r"\d[.,]\d", " ".join(top)):
                wrong = _misspelled(tidy_numbers(pd.Series(top, dtype="str")))
                fitting = [mark for mark, mask in wrong.items() if not mask.any()]
                marks.update(fitting if len(fitting) == 1 else ())
        sheet.cache["decimal"] = marks.pop() if len(marks) == 1 else None
    return sheet.cache["decimal"]


def read_vectors(sheet: RawTable, column: str, width: int | None = None) -> NDArray[np.float32]:
    """Lists, or cells such as "[0.1, 0.2]", as `[rows, width]`. An empty cell is a row of NaN."""
    cells = sheet.columns[column]
    if not (is_list(cells.type) and is_number(cells.type.value_type)):
        text = series(sheet.text(column)).str.strip("[](){} \t\r\n")
        text = text.mask(is_missing(text.str.slice(0, max(map(len, MISSING)) + 1)))
        if text.str.contains(r"[;|]|[^\s,]\s+[^\s,]").any():  # Commas alone need no slow rewriting.
            text = text.str.replace(r"\s*[,;|]\s*|\s+", ",", regex=True)
        cells = pc.split_pattern(pa.array(text), ",")
    sizes = np.array(pc.list_value_length(cells).fill_null(0))
    width = width or int(np.bincount(sizes[sizes > 0], minlength=2)[1:].argmax()) + 1
    sheet.refuse(
        column, (sizes > 0) & (sizes != width), f"does not have {width:,} numbers, as this vector needs."
    )
    items = pc.list_flatten(cells)
    items = pc.ascii_trim_whitespace(items) if is_string(items.type) else items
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

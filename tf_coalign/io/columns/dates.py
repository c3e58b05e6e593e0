"""Cells to dates in UTC. The order of day and month is never guessed."""

import re
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.io.columns.numbers import is_missing
from tf_coalign.io.raw_table import Cells, RawTable, series

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
TIME = r"(,?[ t]\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?)?"
YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
YEAR_LAST = r"\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}/\d{1,2}/\d\d|[0-3]\d\.[01]\d\.\d\d"
NAMED = rf"\d{{1,2}}[ -]{MONTH},?[ -](\d\d)?\d\d|{MONTH} \d{{1,2}},? \d{{4}}"
DATE = rf"(?i)({YEAR_FIRST}|{YEAR_LAST}|{NAMED}){TIME}|(19|20)\d\d-(0\d|1[0-2])"
LEADING_PAIR = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d+)"
SHORT_YEAR = r"^(\d{1,2}(?:/\d{1,2}/|[ -][A-Za-z]+\.?,?[ -]))(\d\d)(\D.*|)$"
MIDNIGHT = "0000-00-00T00:00:00"
YEARS_AHEAD = 10
BIRTH = re.compile(r"born|birth|(?<![a-z])dob(?![a-z])", re.IGNORECASE)


def read_dates(sheet: RawTable, column: str, parse_options: dict[str, Any], fix: str = "") -> pd.Series:
    """`YYYY-MM-DDTHH:MM:SS`, or "".

    For later files, `parse_options["day_first"]` records the order, and `parse_options["last_year"]` the
    latest year that two digits can mean.
    """
    if (spelled := _iso_dates(sheet.text(column))) is not None:
        return spelled
    # Models of format 1 were trained on the centuries that pandas chooses.
    keeps_centuries = "day_first" in parse_options and "last_year" not in parse_options
    codes, distinct = series(sheet.text(column)).str.strip().factorize()
    text = pd.Series(distinct)
    filled = ~is_missing(text)
    wrong = f"is not a date. Write it as YYYY-MM-DD{fix}."
    sheet.refuse(column, (filled & ~text.str.fullmatch(DATE + r"|\d{4}|\d{8}")).to_numpy()[codes], wrong)
    if text.str.match(YEAR_LAST).any():
        first, second, _ = text.str.extract(LEADING_PAIR).astype(float).to_numpy().T
        if (first > 12).any() or (second > 12).any():
            parse_options["day_first"] = bool((first > 12).sum() >= (second > 12).sum())
        elif "day_first" not in parse_options:
            unclear = f"could have the day or the month first. Write dates as YYYY-MM-DD{fix}."
            sheet.refuse(column, (np.abs(first - second) > 0)[codes], unclear)
        day_first = parse_options.get("day_first", False)
        sheet.refuse(
            column, ((second if day_first else first) > 12)[codes], f"has day and month swapped{fix}."
        )
        text = text.str.replace(LEADING_PAIR, r"\2/\1/\3" if day_first else r"\1/\2/\3", regex=True)
    if not keeps_centuries and ("day_first" in parse_options or text.str.match(SHORT_YEAR).any()):
        text = _with_centuries(text, column, parse_options)
    moments = pd.to_datetime(text.where(filled), format="ISO8601", utc=True, errors="coerce").dt.as_unit("s")
    if (others := filled & moments.isna()).any():
        parsed = pd.to_datetime(text[others], format="mixed", utc=True, errors="coerce")
        moments = moments.fillna(parsed.dt.as_unit("s"))
    sheet.refuse(column, (filled & moments.isna()).to_numpy()[codes], wrong)
    spelled = np.where(filled, np.datetime_as_string(moments.to_numpy("datetime64[s]")), "")
    return pd.Series(pd.array(spelled, dtype="str").take(codes))


def _iso_dates(cells: Cells) -> pd.Series | None:
    """The quick and common case: ISO dates of one length, without a time zone."""
    sizes = np.asarray(pc.binary_length(cells))
    size = int(sizes.max(initial=0))
    if size not in (10, 16, 19) or not ((sizes == size) | (sizes == 0)).all():
        return None
    filled = cells if sizes.all() else pc.if_else(sizes > 0, cells, None)
    try:
        filled[:10].cast(pa.timestamp("s"))  # A cast that fails is slow, so it should fail early.
        filled.cast(pa.timestamp("s"))
    except pa.ArrowInvalid:
        return None
    filled = pc.binary_replace_slice(filled, 10, 11, "T") if size > 10 else filled
    return series(pc.binary_replace_slice(filled, size, size, MIDNIGHT[size:]).fill_null(""))


def _with_centuries(text: pd.Series, column: str, parse_options: dict[str, Any]) -> pd.Series:
    """Two digits are a year at most `YEARS_AHEAD` from now, and for a birth not in the future."""
    short = text.str.match(SHORT_YEAR)
    before, digits, after = (text[short].str.replace(SHORT_YEAR, rf"\{k}", regex=True) for k in (1, 2, 3))
    years = digits.astype(int)
    if "last_year" not in parse_options:
        is_birth, used = bool(BIRTH.search(column)), set(years)
        last = date.today().year + (0 if is_birth else YEARS_AHEAD)
        # The border moves to the nearest gap, so that it does not cut a run of years in two.
        borders = (
            last + step * way for step in range(YEARS_AHEAD + 1) for way in (-1, -1 if is_birth else 1)
        )
        gaps = (year for year in borders if not {year % 100, (year + 1) % 100} <= used)
        parse_options["last_year"] = next(gaps, last)
    last = parse_options["last_year"]
    return text.mask(short, before + (last - (last - years) % 100).astype("str") + after)

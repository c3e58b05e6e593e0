"""Cells to dates in UTC. The order of day and month is never guessed."""

from typing import Any

import numpy as np
import pandas as pd

from tf_coalign.io.columns.numbers import is_missing
from tf_coalign.io.raw_table import RawTable, series

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
TIME = r"(,?[ t]\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?)?"
YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
YEAR_LAST = r"\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}/\d{1,2}/\d\d"
NAMED = rf"\d{{1,2}}[ -]{MONTH},?[ -](\d\d)?\d\d|{MONTH} \d{{1,2}},? \d{{4}}"
DATE = rf"(?i)({YEAR_FIRST}|{YEAR_LAST}|{NAMED}){TIME}|(19|20)\d\d-(0\d|1[0-2])"
LEADING_PAIR = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d+)"


def read_dates(sheet: RawTable, column: str, parse_options: dict[str, Any], fix: str = "") -> pd.Series:
    """`YYYY-MM-DDTHH:MM:SS`, or "". `parse_options["day_first"]` records the order for later files."""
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
    moments = pd.to_datetime(text.where(filled), format="ISO8601", utc=True, errors="coerce").dt.as_unit("s")
    if (others := filled & moments.isna()).any():
        parsed = pd.to_datetime(text[others], format="mixed", utc=True, errors="coerce")
        moments = moments.fillna(parsed.dt.as_unit("s"))
    sheet.refuse(column, (filled & moments.isna()).to_numpy()[codes], wrong)
    spelled = np.where(filled, np.datetime_as_string(moments.to_numpy("datetime64[s]")), "")
    return pd.Series(pd.array(spelled, dtype="str").take(codes))

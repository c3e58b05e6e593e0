"""Splits delimited text into cells, with Arrow's parser, and finds the delimiter by trying each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from tf_coalign.io.formats.header import COMMENT, Row, is_numeral, used_width, usual_width
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import MAX_COLUMNS

DELIMITERS = "\t;,|"  # The earlier wins a tie: `1,5;2,5` is two numbers.
BLOCK_BYTES = 1 << 24
# What stands between a cell's quotes: the standard doubles a quote, and Spark puts a backslash before it.
DOUBLED = rb'(?:[^"]++|"")*+'
BACKSLASHED = rb'(?:[^"\\]++|\\[\s\S])*+'

type OddRow = pyarrow.csv.InvalidRow


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True

    def parse(
        self,
        data: bytes,
        width: int,
        on_odd_row: Callable[[OddRow], object] | None = None,
        block: int = BLOCK_BYTES,
    ) -> pa.Table:
        """Every row as strings, blank ones too. One of another width goes to `on_odd_row`, or raises."""

        def skip(row: OddRow) -> str:
            return "skip" if on_odd_row and on_odd_row(row) is None else "error"

        keys = [str(position) for position in range(width)]
        quoted = self.quoted and b'"' in data
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # Rows have numbers only when one thread reads them.
            pyarrow.csv.ReadOptions(
                column_names=keys, block_size=min(block, BLOCK_BYTES), use_threads=not on_odd_row
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=skip if on_odd_row else None,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )

    def merge(self, table: pa.Table, mended: dict[int, str]) -> pa.Table:
        """Puts rows of text, by their position from 0, among the rows that were parsed."""
        if not mended:
            return table
        extra = self.parse("".join(text + "\n" for text in mended.values()).encode(), table.num_columns)
        is_extra = np.zeros(len(table) + len(extra), bool)
        is_extra[list(mended)] = True
        order = np.where(is_extra, len(table) + is_extra.cumsum(), (~is_extra).cumsum()) - 1
        return pa.concat_tables([table, extra]).take(order)

    def unpad(self, data: bytes) -> bytes:
        """Removes the spaces that follow a delimiter or start a line."""
        cell = rb'("%b")?' % DOUBLED if self.quoted else b"()"
        return re.sub(rb'([%b])(?=[ "]) *%b' % (self._breaks, cell), rb"\1\2", b"\n" + data)[1:]

    def standard_quotes(self, data: bytes) -> tuple[Dialect, bytes]:
        """Rewrites Spark's `\\"` as `""`. Many tab-separated files use no quoting: a quote is a character."""
        if b'"' not in data or (self.delimiter != "\t" and b'\\"' not in data):
            return self, data
        if self._first_bad_quote(data, DOUBLED) is None:
            return self, data
        if b'\\"' in data and self._first_bad_quote(data, BACKSLASHED) is None:
            cell = rb'"(?<![^%b]")%b"' % (self._breaks, BACKSLASHED)
            return self, re.sub(cell, _without_backslashes, data)
        return Dialect(self.delimiter, quoted=self.delimiter != "\t"), data

    def open_quote(self, data: bytes) -> int | None:
        """The position of a quote that would swallow later rows, which Arrow lets pass."""
        closed_early = rb'|"(?:[^"\r\n]++|"")*+"'
        return self._first_bad_quote(data, DOUBLED, closed_early) if self.quoted and b'"' in data else None

    def sample_rows(self, sample: bytes) -> list[Row]:
        """The rows that are not blank, whatever their widths. One that is too wide comes back empty."""
        dialect, sample = self.standard_quotes(self.unpad(sample) or b"\n")
        odd: list[OddRow] = []
        count = len(dialect.parse(sample, 1, odd.append)) + len(odd)
        widths = [1] * count
        for row in odd:
            widths[row.number - 1] = min(row.actual_columns, MAX_COLUMNS + 1)
        width, odd = min(max(widths), MAX_COLUMNS), []
        table = dialect.parse(sample, width, odd.append)
        padded = {
            row.number - 1: row.text + self.delimiter * (width - row.actual_columns)
            if row.actual_columns < width and dialect.open_quote(row.text.encode()) is None
            else "?" + self.delimiter * (width - 1)
            for row in odd
        }
        table = dialect.merge(table, padded)
        flat = pa.chunked_array([chunk for cells in table.columns for chunk in cells.chunks]).to_pylist()
        rows, line = [], 1
        for position, size in enumerate(widths):
            cells = flat[position::count][:size] + [""] * (size - width)
            if used := used_width(cells):
                rows.append((line, cells[:used] if self.delimiter == " " else cells))
            line += len(",".join([*cells, "."]).encode().splitlines())
        return rows

    @property
    def _breaks(self) -> bytes:
        return self.delimiter.encode() + rb"\r\n"

    def _first_bad_quote(self, data: bytes, inside: bytes, also: bytes = b"") -> int | None:
        """Where a cell opens with a quote that does not close at its end."""
        pattern = rb'(?:[^"]++|(?<=[^%b])"|"%b"(?![^%b])%b)*+' % (self._breaks, inside, self._breaks, also)
        match = re.match(pattern, data)
        return match.end() if match and match.end() < len(data) else None


def _without_backslashes(cell: re.Match[bytes]) -> bytes:
    return re.sub(rb'\\(["\\])', lambda escape: b'""' if escape[1] == b'"' else b"\\", cell[0])


def row_lines(table: pa.Table) -> NDArray[np.int64]:
    """The line, from 0, on which each row starts, and then the line after the last."""
    inner = sum(np.asarray(pc.count_substring_regex(cells, r"\r\n|\r|\n")) for cells in table.columns)
    return np.append(0, np.cumsum(inner + 1, dtype=np.int64))


def sniff(sample: bytes, request: Request, is_csv: bool) -> tuple[Dialect, list[Row]]:
    """The dialect that makes the most even table of the sample, and the sample's rows."""
    rows = {mark: Dialect(mark).sample_rows(sample) for mark in DELIMITERS if mark.encode() in sample}
    scores = {mark: _evenness(rows[mark], mark, request) for mark in rows}
    for mark in sorted(rows, key=lambda mark: -scores[mark]):
        if any(len(cells) > 1 and request.is_header(cells) for _, cells in rows[mark]):
            return Dialect(mark), rows[mark]
    whole = rows.get(",") or Dialect(",").sample_rows(sample)
    if not whole or (len(whole[0][1]) == 1 and request.is_header(whole[0][1])):
        return Dialect(","), whole[:1]
    if any(scores.values()):
        mark = max(scores, key=scores.__getitem__)
        return Dialect(mark), rows[mark]
    if b" " in sample:
        spaced = _without_comments(Dialect(" ").sample_rows(sample))
        if request.edges or _is_spaced_table([cells for _, cells in spaced], request, is_csv):
            return Dialect(" "), spaced
    return Dialect(","), [row for row in whole if len(row[1]) == 1] or whole


def _without_comments(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if not COMMENT.match(row[1][0])] or list(rows)


def _evenness(rows: Sequence[Row], delimiter: str, request: Request) -> int:
    """How many rows have the usual width, or 0 if the delimiter only occurs inside a few cells."""
    rows = _without_comments(rows)
    widths = [len(cells) for _, cells in rows]
    split = [width > 1 for width in widths]
    if not any(split) or (not split[0] and 2 * sum(split) <= len(split)):
        return 0
    if request.labels and delimiter in ";|":
        # It separates a row's labels if the first row lacks it, or if what would be ids repeat.
        has_title = len(rows) > 1 and rows[1][0] > rows[0][0] + 1
        if not (split[0] or has_title) or 2 * len({cells[0] for _, cells in rows}) <= len(rows):
            return 0
    return widths.count(usual_width(widths))


def _is_spaced_table(rows: Sequence[list[str]], request: Request, is_csv: bool) -> bool:
    """Whether spaces separate columns, and not the words of a single column."""
    if len(rows[0]) < 2 or any(len(cells) != len(rows[0]) for cells in rows[:2]):
        return False
    if request.is_header(rows[0]) or all(is_numeral(cell) for cells in rows[1:] or rows for cell in cells):
        return True
    starts_with_ids = len({cells[0] for cells in rows}) == len(rows)
    numbered = all(cells[0].isdecimal() for cells in rows[1:])
    return (numbered or not is_csv) and starts_with_ids and len(set(map(len, rows))) == 1

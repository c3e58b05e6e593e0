"""Asks DuckDB's sniffer how a delimited file is laid out."""

import csv
import io
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from tf_coalign.errors import InputError
from tf_coalign.io.raw_table import MAX_CELL_BYTES, MAX_COLUMNS, plain

SAMPLE_LINES = 100
SAMPLE_BYTES = 1 << 16
# The first skips a title; the second still finds the delimiter when a row is ragged.
SNIFF_MODES = ("strict_mode=true", "ignore_errors=true")


@dataclass(frozen=True)
class Dialect:
    """`start` counts the lines above the header, or above the first row if there is no header."""

    delimiter: str = ","
    quoted: bool = True
    start: int = 0
    header: bool = True

    def records(self, name: str, data: bytes, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with its line. Slow, so only for samples, refusals and untidy files."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
        reader = csv.reader(
            io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace", newline=""),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        line = 1
        try:
            for cells in reader:
                if line > self.start and any(map(str.strip, cells)):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            cause = "a quote is not closed. Put the cell in quotes, and double each quote inside it"
            if "limit" in str(error):
                cause = f"a cell is over the limit of {MAX_CELL_BYTES:,} bytes, or a quote is not closed"
            raise InputError(f"{name}, line {line}: {cause}.") from error


def sniff(name: str, data: bytes, header: bool | None, expected: Collection[str]) -> Dialect:
    """Finds the dialect of UTF-8 `data`. A row that holds all the `expected` names is the header."""
    lines = data[: 4 * MAX_CELL_BYTES].splitlines()[:SAMPLE_LINES]
    if lines and max(map(lines[0].count, b",;\t")) >= MAX_COLUMNS:
        return Dialect(chr(max(b",;\t", key=lines[0].count)))  # To be refused, and slow to sniff.
    while len(lines) > 5 and sum(map(len, lines)) > SAMPLE_BYTES:
        lines.pop()
    sample = b"\n".join([*lines, b""])
    wanted = set(map(plain, expected)) if header is not False else set()
    guesses = []
    for guess in _guesses(sample):
        rows = list(replace(guess, start=0).records(name, sample))
        for line, cells in rows:
            if wanted and len(cells) > 1 and wanted <= set(map(plain, cells)):
                return replace(guess, start=line - 1, header=True)
        guesses.append((guess, rows))
    if not guesses:
        return Dialect(header=header is not False)
    guess, rows = max(guesses, key=lambda option: any(len(cells) > 1 for _, cells in option[1]))
    above = sum(line <= guess.start and len(cells) > 1 for line, cells in rows)
    # A few long rows at the end are a fault to report, and do not make a title of everything above them.
    rows = rows if 2 * above >= len(rows) else [row for row in rows if row[0] > guess.start]
    if header is None:
        # Above numbers, a header such as `id,0,1` looks like data to the sniffer.
        header = guess.header or not rows or plain(rows[0][1][0]) in ("id", "")
    # A spreadsheet pads a title with empty cells, which hides it from the sniffer.
    start = next((line for line, cells in rows if (any(cells[1:]) if header else len(cells) > 1)), 1)
    return replace(guess, start=start - 1, header=header)


def _guesses(sample: bytes) -> Iterator[Dialect]:
    with tempfile.TemporaryDirectory() as folder, duckdb.cursor() as database:
        path = Path(folder, "sample.csv")
        path.write_text(sample.decode(errors="ignore"), encoding="utf-8", newline="")
        for mode in SNIFF_MODES:
            query = (
                "select Delimiter, Quote, SkipRows, HasHeader"
                f" from sniff_csv(?, {mode}, comment='', auto_type_candidates=['DOUBLE', 'VARCHAR'])"
            )
            try:
                [(delimiter, quote, start, header)] = database.execute(query, [str(path)]).fetchall()
            except duckdb.Error:
                continue
            # Many tab-separated files use no quoting, so that a quote in them is only a character.
            quoted = delimiter != "\t" or quote == '"' or b'"' not in sample
            yield Dialect(delimiter, quoted, start, header)

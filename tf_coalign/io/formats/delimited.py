"""CSV and TSV files to sheets of strings."""

import gzip
import zlib
from collections import deque
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tf_coalign.errors import InputError
from tf_coalign.io.formats.dialect import Dialect, sniff
from tf_coalign.io.raw_table import Cells, RawTable, name_columns

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BLOCK_BYTES = 1 << 23


def read_delimited(
    path: Path, *, encoding: str | None, header: bool | None, expected: Collection[str], pairs: bool
) -> RawTable:
    """Reads every cell as a string. In a file of `pairs`, a space may be the delimiter."""
    name = str(path)
    data, notes = _utf8(path, encoding)
    dialect = sniff(name, data, header, expected)
    line, first = next(dialect.records(name, data), (0, []))
    if pairs and len(first) == 1 and " " in first[0].strip():
        dialect = replace(sniff(name, data[: 1 << 16].replace(b" ", b"\t"), header, expected), delimiter=" ")
        line, first = next(dialect.records(name, data), (0, []))
    if not first:
        raise InputError(f"{name}: the file is empty.")
    dialect = replace(dialect, start=line - 1)
    names = name_columns(f"{name}, line {line}", first if dialect.header else [""] * len(first))
    columns = _parse_tidy(name, data, dialect, first) or _parse_untidy(name, data, dialect, first)
    if dialect.start:
        notes.append(f"{name}: lines skipped above the table: {dialect.start:,}.")
    if header is None and not dialect.header:
        notes.append(f"{name}: line {line} is data, so the columns are called column1, column2 and so on.")

    def place(row: int) -> str:
        return f"line {next(islice(dialect.records(name, data), row + dialect.header, None), ('?',))[0]}"

    filled = {
        column: cells[int(dialect.header) :]
        for column, cells in zip(names, columns, strict=True)
        if not dialect.header or pc.max(pc.binary_length(cells)).as_py()
    }
    return RawTable(name, filled, place, path.parent, None, dialect.header, dialect.delimiter, tuple(notes))


def _utf8(path: Path, encoding: str | None) -> tuple[bytes, list[str]]:
    """The file's text as UTF-8, and a note if its encoding was a guess."""
    data = path.read_bytes()
    try:
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is damaged: {error}.") from error
    notes = []
    if encoding is None and not data.isascii():
        # Any bytes that decode are accepted, however odd the text, and valid UTF-8 is UTF-8.
        matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=np.inf)
        encoding = min((match.encoding for match in matches), key=ENCODINGS.index, default="utf_8")
        if encoding == "cp1252":
            notes.append(f"{path}: read as Windows-1252. If it is in another encoding, pass --encoding.")
    try:
        data = data.decode(encoding).lstrip("\ufeff").encode() if encoding else data
    except LookupError as error:
        raise InputError(f"--encoding: {encoding!r} is not a known text encoding.") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}, line {line}: not {encoding} text. Name its encoding with --encoding."
        ) from error
    if (position := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, position) + 1
        raise InputError(f"{path}, line {line}: a NUL byte, so this is not text, or it needs --encoding.")
    return data, notes


def _parse_tidy(name: str, data: bytes, dialect: Dialect, first: list[str]) -> list[Cells] | None:
    """The columns, header included, from Arrow's parallel parser. None if the file needs a closer look."""
    keys = [str(position) for position in range(len(first))]
    quoted = dialect.quoted and b'"' in data
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=keys, skip_rows=dialect.start, block_size=BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, quote_char='"' if quoted else False, newlines_in_values=quoted
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if not len(table) or [cells[0].as_py() for cells in table.columns] != first:
        return None  # Spaces follow the delimiters.
    if quoted and any(pc.any(pc.match_substring_regex(cells, "[\r\n]")).as_py() for cells in table.columns):
        deque(dialect.records(name, data, strict=True), 0)  # Arrow lets an open quote swallow later rows.
    blank = _is_blank(table[0])
    for cells in table.columns[1:]:
        if not pc.any(blank).as_py():
            return table.columns
        blank = pc.and_(blank, _is_blank(cells))
    return table.filter(pc.invert(blank)).columns


def _is_blank(cells: Cells) -> Cells:
    return pc.or_(pc.invert(pc.binary_length(cells).cast(pa.bool_())), pc.ascii_is_space(cells))


def _parse_untidy(name: str, data: bytes, dialect: Dialect, first: list[str]) -> list[Cells]:
    """Accepts spaces after delimiters and spare delimiters at a line's end, and names any other fault."""
    width = len(first)
    needed = (
        max(position for position, cell in enumerate(first, 1) if cell.strip()) if dialect.header else width
    )
    rows = []
    for line, cells in dialect.records(name, data, strict=True):
        if len(cells) < needed or any(map(str.strip, cells[width:])):
            fix = "Add the missing cells, or remove the line"
            if len(cells) > width:
                fix = f"Put quotes around a cell that contains {dialect.delimiter!r}"
            raise InputError(
                f"{name}, line {line}: expected {needed} cells, as on line {dialect.start + 1},"
                f" and found {len(cells)}. {fix}."
            )
        rows.append((cells + [""] * width)[:width])
    return [pa.chunked_array([cells], pa.string()) for cells in zip(*rows, strict=True)]

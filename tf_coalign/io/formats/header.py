"""Finds where a table starts in a text file or a worksheet, and whether its first row names the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import MISSING, plain

SAMPLE_ROWS = 100
NUMBER = re.compile(r"[+-]?((\d[\d.,]*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
COMMENT = re.compile(r"[#%]([\s#%]|$)")

type Row = tuple[int, list[str]]
"""A row that is not blank: its line, from 1, and its cells."""


@dataclass(frozen=True)
class Start:
    """The table's first row. A header is `assumed` if nothing shows that it is not data."""

    line: int
    cells: list[str]
    header: bool
    assumed: bool = False

    def notes(self, name: str, request: Request) -> tuple[str, ...]:
        notes = [f"{name}: lines skipped above the table: {self.line - 1:,}."] if self.line > 1 else []
        if request.header is None and not self.header:
            notes.append(f"{name}: line {self.line} is data, so the columns are column1, column2 and so on.")
        return tuple(notes)


def find_start(rows: Sequence[Row], request: Request) -> Start:
    """Skips titles and comments. A row that holds all the expected names is the header."""
    width = usual_width([len(cells) for _, cells in rows])
    named = [row for row in rows if (len(row[1]) > 1 or width == 1) and request.is_header(row[1])]
    if named:
        return Start(*next((row for row in named if len(row[1]) >= width), named[0]), header=True)
    needed = max(used_width(cells) for _, cells in rows if len(cells) == width)
    first = next((k for k in range(len(rows)) if not _is_title(rows[k:], width, needed, request)), 0)
    line, cells = rows[first]
    shown = _shows_header(rows[first:], request) if request.header is None else request.header
    return Start(line, cells, shown is not False, assumed=shown is None)


def usual_width(widths: Sequence[int]) -> int:
    """The commonest number of cells above 1, if there is one. On a tie, the last row's."""
    counts = Counter(width for width in reversed(widths) if width > 1)
    return max(counts, key=counts.__getitem__, default=1)


def used_width(cells: Sequence[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((k for k in range(len(cells), 0, -1) if cells[k - 1].strip()), 0)


def is_numeral(cell: str) -> bool:
    return bool(NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).strip()))


def _is_title(rows: Sequence[Row], width: int, needed: int, request: Request) -> bool:
    """Whether the first of the rows stands above the table, which uses `needed` of its `width` columns."""
    (line, cells), below = rows[0], rows[1:]
    used = used_width(cells)
    if not below:
        return False
    if COMMENT.match(cells[0]) and (cells[0] != "#" or used == 1):
        # A commented row of names, as NumPy writes it, is the header unless another follows.
        return len(cells) != width or width == 1 or bool(_shows_header(below, request))
    if all(map(is_numeral, cells[:used])) and (used > 1 or below[0][0] == line + 1):
        return False
    if request.edges and any(cell.strip() and cell in other for cell in cells[:3] for _, other in below):
        return False  # It names a node.
    if len(cells) != width and not used <= width < len(cells):
        return used != needed
    # A spreadsheet pads a title with empty cells.
    if used == 1 < needed:
        return request.edges or (request.header is not False and _shows_header(rows, request) is not False)
    # Details of an export, padded too, end with a blank row.
    block = next((k for k in range(1, len(rows)) if rows[k][0] > rows[k - 1][0] + 1), 0)
    return (
        block > 0
        and all(used_width(other) < used_width(rows[block][1]) for _, other in rows[:block])
        and (bool(_shows_header(rows[block:], request)))
    )


def _shows_header(rows: Sequence[Row], request: Request) -> bool | None:
    """True for words above numbers, False for numbers above numbers, and None if all columns are words."""
    first = rows[0][1]
    if plain(first[0]) in ("id", ""):
        return True
    below = [cells for _, cells in rows[1:] if cells != first] or [first]
    if not request.edges and len(first) > 2 and first == [str(k) for k in range(len(first))]:
        # pandas numbers the columns of a matrix.
        return not all(cells[0].isdigit() for cells in below)
    numeric = False
    for position, name in enumerate(first):
        column = {cells[position].strip().lower() for cells in below if position < len(cells)} - set(MISSING)
        if column and all(map(is_numeral, column)):
            if not is_numeral(name) and name.strip().lower() not in MISSING:
                return True
            numeric = True
    recurs = len(first) == 1 and any(cells == first for _, cells in rows[1:])
    return False if numeric or recurs else None

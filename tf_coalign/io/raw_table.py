"""One table as the user gave it, which knows where each of its rows came from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tf_coalign.errors import InputError

MAX_CELL_BYTES = 1_000_000
MAX_COLUMNS = 20_000
LIST_SEPARATOR = "|"
WHOLE_FLOAT = r"^(-?\d+)\.0+$"  # how a whole number is saved once its column has a gap
MISSING = ("", "na", "n/a", "nan", "null", "none", "nat", "<na>", "#n/a", "-", "–", "—", "?", ".", "\\n")
# Neo4j marks a column's role, as in `personId:ID(Person)` and `:START_ID(Person)`.
ROLE = re.compile(r":((?:start_|end_)?id)(?:\([^()]*\))?(?:\{[^{}]*\})?$", re.IGNORECASE)
# Neptune and Neo4j write `~id`, `:TYPE` and `country:string`, and NumPy writes `# id`.
DECORATION = re.compile(
    r"^[~:]|^#\s*(?=.)|(?<=.):(string|char|int|long|short|byte|float|double|bool|boolean|(local)?date(time)?)"
    r"(\[\])?$"
)

type Cells = pa.ChunkedArray


@dataclass(frozen=True)
class RawTable:
    """Columns of cells: strings from a delimited file, and any Arrow type from other sources.

    Attributes:
        name: What messages call the table.
        place: Turns a row into "line 7" or "row 5". It may be slow, as only a refusal calls it.
        folder: Where relative image paths start.
        matrix: The features, when the source was an array.
        delimiter: Empty unless the source was a delimited file.
        header_assumed: Whether the first row was taken for the header though nothing showed that it is one.
        adjacency_shape: The shape of the matrix, when the edges' ends are its row and column numbers.
        cache: What readers of columns have worked out, and would otherwise work out again.
    """

    name: str
    columns: dict[str, Cells]
    place: Callable[[int], str] = "row {}".format
    folder: Path = field(default_factory=Path)
    matrix: Any = None
    header: bool = True
    delimiter: str = ""
    notes: tuple[str, ...] = ()
    header_assumed: bool = False
    adjacency_shape: tuple[int, int] | None = None
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def empty(cls, name: str, *columns: str) -> RawTable:
        return cls(name, {column: pa.chunked_array([[]], pa.string()) for column in columns})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @cached_property
    def _by_plain_name(self) -> dict[str, str]:
        roles = {role[1].lower(): name for name in reversed(self.columns) if (role := ROLE.search(name))}
        return {plain(name): name for name in reversed(self.columns)} | roles

    def may_be_saved_index(self, column: str) -> bool:
        """Whether the first column alone has no name, like the index that pandas saves, and this is it."""
        return self.header and column in ("column1", "Unnamed: 0") and "column2" not in self.columns

    def find(self, *names: str) -> str | None:
        """The first of `names` that the table has, in any letter case or an export's spelling."""
        for name in names:
            found = name if name in self.columns else self._by_plain_name.get(plain(name))
            if found is not None:
                return found
            if name == "last" and not self.header:
                return list(self.columns)[-1]
        return None

    def require(self, name: str, purpose: str) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.name}: no column {name!r} {purpose}. It has {listing(self.columns)}.")
        return found

    def text(self, column: str) -> Cells:
        """The column as strings, with "" for a missing cell."""
        try:
            return as_text(self.columns[column])
        except pa.ArrowException as error:
            kind = self.columns[column].type
            raise InputError(f"{self.name}: column {column!r} holds {kind}, which cannot be read.") from error

    def take(self, rows: NDArray[np.intp]) -> RawTable:
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, place=lambda row: self.place(int(rows[row])))

    def sample(self, count: int) -> RawTable:
        """At most `count` rows, from all over the table, for a look at its contents."""
        rows = np.arange(0, len(self), len(self) // count + 1)
        return RawTable(self.name, {name: take_sorted(cells, rows) for name, cells in self.columns.items()})

    def refuse(self, column: str, bad: Any, cause: str) -> None:
        """Raises, naming the first row where the mask `bad` is true, if there is one."""
        rows = np.flatnonzero(np.asarray(bad))
        if len(rows):
            row = int(rows[0])
            value = as_text(self.columns[column].slice(row, 1))[0].as_py()
            shown = repr(value if len(value) <= 60 else value[:60] + "...") if value else "an empty cell"
            count = f" (the first of {len(rows):,})" if len(rows) > 1 else ""
            raise InputError(f"{self.name}, {self.place(row)}, column {column!r}: {shown}{count} {cause}")


@lru_cache(2 * MAX_COLUMNS)
def plain(name: str) -> str:
    """A column's name without what people vary: case, spacing and an export's decoration."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    if role := ROLE.search(name):
        name = name[: role.start()] or role[1]
    name = DECORATION.sub("", name)
    return re.sub(r"[\s_-]+", "_", name)


def listing(names: Iterable[str], limit: int = 20) -> str:
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown if len(shown) <= limit else [*shown[: limit - 2], "...", shown[-1]]) or "none"


def check_width(table: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{table}: {columns:,} columns, and the limit is {MAX_COLUMNS:,}."
            " Pass wide features as a sparse matrix or as one vector column."
        )


def name_columns(table: str, names: Iterable[str], repeats: bool = False) -> list[str]:
    """Checks a header, and calls a column without a name `column1`, `column2` and so on by its position.

    With `repeats`, a name may come again, as both ends of an edge are `paper`. The second is `paper.1`.
    """
    named = [name.strip() or f"column{position}" for position, name in enumerate(names, 1)]
    check_width(table, len(named))
    if repeats:
        seen: Counter[str] = Counter()
        for position, name in enumerate(named):
            named[position] = f"{name}.{seen[name]}" if seen[name] else name
            seen[name] += 1
    repeated = pd.Index(named).duplicated()
    if repeated.any():
        raise InputError(
            f"{table}: two columns are called {named[repeated.argmax()]!r}."
            " Rename one, or pass --no-header if the first row is data."
        )
    return named


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def as_text(cells: Cells) -> Cells:
    if is_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), LIST_SEPARATOR)
    elif pa.types.is_floating(cells.type):
        # pandas stores whole numbers as floats as soon as one is missing.
        cells = cells.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        digits = pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.string())
        cells = pc.coalesce(digits, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))
    cells = cells if is_string(cells.type) else cells.cast(pa.string())
    return cells.fill_null("") if cells.null_count else cells


def take_sorted(cells: Cells, rows: NDArray[np.intp]) -> Cells:
    """The cells of ascending `rows`. Arrow's own `take` would first copy the whole column into one piece."""
    starts = np.cumsum([0, *map(len, cells.chunks)])
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    pieces = zip(cells.chunks, parts, starts, strict=False)
    taken = [chunk.take(part - start) for chunk, part, start in pieces if len(part)]
    return pa.chunked_array([pa.concat_arrays(taken)] if taken else [], cells.type)


def take_text(text: pd.Series, rows: NDArray[np.intp]) -> pd.Series:
    """`take_sorted` for a few `rows` in any order."""
    ordered, places = np.unique(rows, return_inverse=True)
    return series(take_sorted(as_cells(text), ordered).take(places))


def stripped(text: pd.Series) -> pd.Series:
    """The text without outer spaces. Pieces that have none are not held twice."""
    cells = as_cells(text)
    pieces = (old if old.equals(new := pc.utf8_trim_whitespace(old)) else new for old in cells.chunks)
    return series(pa.chunked_array(list(pieces), cells.type))


def as_cells(text: pd.Series | pd.Index) -> Cells:
    return pa.table({"cells": text.astype("str").array})["cells"]


def series(cells: Cells) -> pd.Series:
    return pd.Series(cells, dtype="str")

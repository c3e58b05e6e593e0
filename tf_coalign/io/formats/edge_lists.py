"""Edge files that are no tables: adjacency lists, and NetworkX's `a b {'weight': 2}`."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.errors import InputError
from tf_coalign.io.formats.frames import from_records
from tf_coalign.io.formats.header import COMMENT, Row, is_numeral
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import MAX_CELL_BYTES, RawTable, as_cells

WITH_DICT = r"^(?P<source>[^\s,;]+)[\s,;]+(?P<target>[^\s,;]+)[\s,;]+(?P<data>\{(?:'.*)?\})$"
NUMPY_SCALAR = re.compile(r"np\.(?:float|u?int|str_)\d*\(([^()]*)\)")


def has_attribute_dicts(lines: Sequence[bytes]) -> bool:
    first = next((line.strip() for line in lines if line.strip() and not line.startswith(b"#")), b"")
    return bool(re.match(WITH_DICT, first.decode()))


def read_attribute_dicts(name: str, data: bytes) -> RawTable:
    """What `networkx.write_edgelist` writes by default. Each attribute becomes a column."""
    lines = _filled_lines(data)
    parts = pc.extract_regex(pa.array(lines), WITH_DICT)
    if parts.null_count:
        line = lines.index[np.asarray(parts.is_null()).argmax()]
        raise InputError(f"{name}, line {line}: expected two ids and a dictionary, as on the first line.")
    codes, distinct = pc.struct_field(parts, "data").to_pandas().factorize()
    records = [_attributes(text) for text in distinct]
    if None in records:
        line = lines.index[(codes == records.index(None)).argmax()]
        raise InputError(f"{name}, line {line}: the attributes are not a dictionary of plain values.")
    attributes = from_records(name, [record or {} for record in records]).take(codes).columns
    ends = {end: pa.chunked_array([pc.struct_field(parts, end)]) for end in ("source", "target")}
    return RawTable(name, ends | attributes | ends, lambda row: f"line {lines.index[row]}")


def is_adjacency_list(rows: Sequence[Row], request: Request) -> bool:
    """Whether each row starts with a node of its own, and rows vary too much in length to be a table's."""
    lists = [cells for _, cells in rows if not COMMENT.match(cells[0])]
    widths = Counter(map(len, lists))
    return (
        len(widths) > 2
        and max(widths) > 3
        and max(widths.values()) < 0.8 * len(lists)
        and len({cells[0] for cells in lists}) == len(lists)
        and not any(request.is_header(cells) for cells in lists)
        # Titles above a short table vary in length too, but their words never come again.
        and (
            all(is_numeral(cell.rstrip(":")) for cells in lists[1:] for cell in cells)
            or not set(lists[0]).isdisjoint(cell for cells in lists[1:] for cell in cells)
        )
    )


def read_adjacency_list(name: str, data: bytes, delimiter: str) -> RawTable:
    """Each line is a node, perhaps with a colon, and then its neighbours."""
    lines = _filled_lines(data)
    text = as_cells(lines).combine_chunks()
    lists = pc.ascii_split_whitespace(text) if delimiter in " \t" else pc.split_pattern(text, delimiter)
    cells, rows = pc.utf8_trim(pc.list_flatten(lists), ' "'), np.asarray(pc.list_parent_indices(lists))
    starts = np.searchsorted(rows, rows)
    is_neighbour = (starts != np.arange(len(rows))) & np.asarray(pc.not_equal(cells, ""))
    numeric = np.asarray(pc.ascii_is_decimal(cells))
    if numeric[is_neighbour & (rows > 0)].all() and not numeric[rows == 0].any() and len(lines) > 1:
        is_neighbour &= rows > 0  # Words above numbers are a header.
    columns = {
        "source": pa.chunked_array([pc.utf8_rtrim(cells.take(starts[is_neighbour]), ":")]),
        "target": pa.chunked_array([cells.filter(is_neighbour)]),
    }
    table = RawTable(name, columns, lambda row: f"line {lines.index[rows[is_neighbour][row]]}")
    return replace(table, notes=(f"{name}: read as an adjacency list: a node, and then its neighbours.",))


def _filled_lines(data: bytes) -> pd.Series:
    """The lines that are neither blank nor comments, indexed by their numbers."""
    lines = pd.Series(pa.array(data.splitlines(), pa.large_string()), dtype="str").str.strip()
    lines.index += 1
    return lines[(lines != "") & ~lines.str.match(COMMENT.pattern + r"|#\S*\.py\b|#-")]


def _attributes(text: str) -> dict[Any, Any] | None:
    try:
        value = ast.literal_eval(NUMPY_SCALAR.sub(r"\1", text[:MAX_CELL_BYTES]))
    except ValueError, TypeError, SyntaxError, MemoryError, RecursionError:
        return None
    return value if isinstance(value, dict) else None

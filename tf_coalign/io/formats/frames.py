"""Data frames, and lists of records."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from tf_coalign.errors import InputError
from tf_coalign.io.formats.limits import FREE_BYTES, MAX_GROWTH
from tf_coalign.io.raw_table import Cells, RawTable, name_columns


def from_frame(frame: pd.DataFrame, name: str, edges: bool = False) -> RawTable:
    """A named or non-numeric index becomes a column of a node table."""
    index = frame.index
    named = any(level is not None and level not in frame.columns for level in index.names)
    if named and (index.nlevels > 1 or not edges):
        frame = frame.reset_index(allow_duplicates=True)
    elif not (edges or "id" in frame.columns or pd.api.types.is_numeric_dtype(index.dtype) or index.name):
        frame = frame.set_axis(index.to_flat_index()).reset_index(names="id")
    names = name_columns(name, map(str, frame.columns), repeats=edges)
    return RawTable(
        name, {column: to_cells(values) for column, (_, values) in zip(names, frame.items(), strict=True)}
    )


def from_records(name: str, records: Sequence[Mapping[Any, Any]]) -> RawTable:
    """Each key is a column, and a key inside a nested mapping is the column `outer.inner`."""
    flat = [dict(_flatten(record)) if dict in map(type, record.values()) else record for record in records]
    keys = list(dict.fromkeys(key for record in flat for key in record))
    names = name_columns(name, map(str, keys))
    if 8 * len(flat) * len(keys) > max(FREE_BYTES, 8 * MAX_GROWTH * sum(map(len, flat))):
        raise InputError(
            f"{name}: {len(keys):,} different keys, of which a record has fewer than 1 in {MAX_GROWTH}, the"
            " limit for a table of this size. Put such keys in a list, which is read as a bag of tokens."
        )
    values = (pd.Series([record.get(key) for record in flat], dtype=object) for key in keys)
    return RawTable(name, dict(zip(names, map(to_cells, values), strict=True)))


def to_cells(values: pd.Series) -> Cells:
    try:
        cells = pa.table({"cells": pa.array(values, from_pandas=True)})["cells"]
    except pa.ArrowException, OverflowError, TypeError:  # Cells of mixed types.
        return pa.chunked_array([values.map(str).where(values.notna(), "").tolist()], pa.string())
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _flatten(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value

"""A folder of parts, as Spark, BigQuery, Hive and Dask write one table."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from tf_coalign.errors import InputError
from tf_coalign.io.formats.decoding import format_suffix, read_bytes
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import Cells, RawTable, listing

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
EMPTY_BYTES = 64  # an empty part that is compressed is smaller than this


def read_folder(folder: Path, request: Request, read_file: Callable[[Path, Request], RawTable]) -> RawTable:
    """The rows of all parts, in their names' order. A subfolder `key=value` adds the column `key`."""
    paths = _parts(folder)
    parts = [read_file(path, request) for path in paths]
    first = next((part for part in parts if len(part)), parts[0])
    differ = first.header_assumed and any(list(part.columns) != list(first.columns) for part in parts)
    if request.edges and differ and all(re.match(r"part\W|\d", path.name) for path in paths):
        # Spark writes no header by default.
        return read_folder(folder, replace(request, header=False), read_file)
    parts = [
        _with_partition(_conformed(part, first), path.relative_to(folder))
        for part, path in zip(parts, paths, strict=True)
        if len(part) or part is first
    ]
    names = dict.fromkeys(name for part in parts for name in part.columns)
    starts = np.cumsum([0, *map(len, parts)])

    def place(row: int) -> str:
        which = int(np.searchsorted(starts, row, "right")) - 1
        return (
            f"{Path(parts[which].name).relative_to(folder)}, {parts[which].place(row - int(starts[which]))}"
        )

    columns = {name: _joined(parts, name) for name in names}
    notes = (*first.notes, f"{folder}: parts read as one table: {len(paths):,}.")
    return replace(first, name=str(folder), columns=columns, place=place, notes=notes)


def _parts(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
        raise InputError(
            f"{folder}: a Delta or Hudi table keeps deleted rows in its files. Export it as Parquet."
        )
    paths = [
        path
        for path in folder.rglob("*")
        if not any(name.startswith((".", "_")) and "=" not in name for name in path.relative_to(folder).parts)
        and path.suffix.lower() not in (".crc", ".md")
        and path.is_file()
        and (path.stat().st_size > EMPTY_BYTES or read_bytes(path).strip())
    ]
    if not paths:
        raise InputError(f"{folder}: the folder holds no table.")
    if len(suffixes := {re.sub(r"[\d_-].*", "", format_suffix(path)) for path in paths}) > 1:
        raise InputError(
            f"{folder}: a table's parts share one format, and these are {listing(sorted(suffixes))}."
        )
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _conformed(part: RawTable, first: RawTable) -> RawTable:
    """The part with the columns of the `first`, which alone may have the header."""
    if part.matrix is not None or part.adjacency_shape:
        raise InputError(f"{part.name}: a matrix cannot be a part of a table. Name the file itself.")
    if set(part.columns) == set(first.columns):
        return part
    if not part.header and len(part.columns) == len(first.columns):
        return replace(part, columns=dict(zip(first.columns, part.columns.values(), strict=True)))
    if "json" in format_suffix(Path(part.name)):  # Spark leaves out the keys of missing values.
        return part
    hint = " If they have no header, pass --no-header." if first.header_assumed else ""
    raise InputError(
        f"{part.name} has the columns {listing(part.columns, 6)}, and {first.name} has"
        f" {listing(first.columns, 6)}. A folder must hold the parts of one table.{hint}"
    )


def _with_partition(part: RawTable, path: Path) -> RawTable:
    pairs = (map(unquote, name.split("=", 1)) for name in path.parent.parts if "=" in name)
    values = {key: "" if value == NO_VALUE else value for key, value in pairs if key not in part.columns}
    added = {key: pa.chunked_array([pa.repeat(value, len(part))]) for key, value in values.items()}
    return replace(part, columns=part.columns | added)


def _joined(parts: list[RawTable], name: str) -> Cells:
    tables = [pa.table({name: part.columns.get(name, pa.nulls(len(part)))}) for part in parts]
    try:
        return pa.concat_tables(tables, promote_options="permissive")[name]
    except pa.ArrowException:  # Numbers in one part, and strings in another.
        texts = (
            RawTable(part.name, {name: table[name]}).text(name)
            for part, table in zip(parts, tables, strict=True)
        )
        return pa.chunked_array(
            [chunk for text in texts for chunk in text.cast(pa.string()).chunks], pa.string()
        )

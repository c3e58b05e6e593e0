"""`--splits`: a folder of id lists, turned into a split column."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from tf_coalign.errors import InputError
from tf_coalign.io.formats.sources import open_table
from tf_coalign.io.node_ids import RawNodes
from tf_coalign.io.output import typed_text
from tf_coalign.io.raw_table import RawTable, as_cells, listing, series
from tf_coalign.io.shapes.label_file import owners

SPLIT_COLUMN = "(split)"
FILE_NAMES = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def with_split_column(
    folder: str | os.PathLike[str],
    sheets: Mapping[str, RawTable],
    nodes: Mapping[str, RawNodes],
    encoding: str | None,
) -> dict[str, RawTable]:
    """The labelled types' `sheets`, each with `SPLIT_COLUMN`."""
    splits = {t: np.full(len(sheet), "", "U5") for t, sheet in sheets.items()}
    for split, path in _files(Path(folder).expanduser()).items():
        sheet = _id_list(path, {t: nodes[t] for t in sheets}, encoding)
        if not len(sheet):
            continue
        ((column, cells),) = sheet.columns.items()
        found = owners(cells, {t: nodes[t] for t in sheets}, sheet.name)
        unlisted = ~np.any([rows >= 0 for rows in found.values()], axis=0)
        sheet.refuse(column, unlisted, "is not the id of a node of a labelled type.")
        for t, rows in found.items():
            sheet.refuse(column, (rows >= 0) & (splits[t][rows] != ""), "is in another split too.")
            splits[t][rows[rows >= 0]] = split
    return {
        t: replace(sheet, columns={**sheet.columns, SPLIT_COLUMN: pa.chunked_array([splits[t]], pa.string())})
        for t, sheet in sheets.items()
    }


def _files(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"--splits takes a folder, and {folder} is none.")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if split := FILE_NAMES.get(path.name.partition(".")[0].lower()):
            if split in files:
                raise InputError(
                    f"{folder}: both {files[split].name} and {path.name} give the {split} nodes."
                )
            files[split] = path
    if "train" not in files:
        raise InputError(
            f"{folder}: --splits needs files of ids called train, val or valid, and test."
            f" It has {listing(sorted(path.name for path in folder.iterdir()))}."
        )
    return files


def _id_list(path: Path, nodes: Mapping[str, RawNodes], encoding: str | None) -> RawTable:
    """One column of ids, without blank lines, and without a first line that is a name and no id."""
    if path.is_file() and not path.stat().st_size:
        return RawTable.empty(str(path), "id")
    sheet = open_table(path, path.name, labels=True, encoding=encoding, header=False)
    if len(sheet.columns) > 1 and not sheet.find("id"):
        raise InputError(
            f"{path}: a split's file must be one column of ids, and it has {len(sheet.columns)}."
        )
    column = sheet.find("id") or next(iter(sheet.columns))
    sheet = replace(sheet, columns={column: as_cells(typed_text(sheet, column))})
    text = series(sheet.columns[column]).str.strip()
    rows = np.flatnonzero(text != "")
    if len(rows) and not text[rows[0]].isdigit():
        first = sheet.columns[column].slice(rows[0], 1)
        rows = rows if any(raw.lookup.find(first)[0] >= 0 for raw in nodes.values()) else rows[1:]
    return sheet.take(rows)

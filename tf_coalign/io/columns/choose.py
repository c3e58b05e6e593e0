"""A sheet's columns to the attributes that a model learns from."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.arrays import row_blocks
from tf_coalign.io.columns.dates import read_dates
from tf_coalign.io.columns.infer import infer_kind, is_file, is_identifier
from tf_coalign.io.columns.kinds import column_kind
from tf_coalign.io.columns.leaks import LeakCheck
from tf_coalign.io.columns.numbers import compact, read_numbers, read_vectors
from tf_coalign.io.columns.vector_groups import vector_groups
from tf_coalign.io.output import typed_text
from tf_coalign.io.raw_table import RawTable, listing, stripped
from tf_coalign.io.split_columns import SPLIT_WORDS, mask_split
from tf_coalign.io.tables import Column, Kind

VECTOR_NAME = "features"


def read_column(
    sheet: RawTable, name: str, kind: Kind, parse_options: dict[str, Any], fix: str = ""
) -> Column:
    """Reads a column as `kind`. `parse_options` holds how its values are spelled; `fix` ends a refusal."""
    cells = column_kind(kind).cells
    if cells == "numbers":
        return Column(kind, read_numbers(sheet, name, parse_options, fix))
    if cells == "dates":
        return Column(kind, read_dates(sheet, name, parse_options, fix))
    if cells == "vectors":
        return Column(kind, compact(read_vectors(sheet, name)))
    text = stripped(typed_text(sheet, name))
    if kind == "category":
        # pandas and spreadsheets change the case of booleans when they save. The first spelling is kept.
        distinct = pd.Series(text.unique())
        for word in ("true", "false"):
            if len(same := distinct[distinct.str.lower() == word]):
                text = text.mask(text.isin(same), parse_options.setdefault(word, same.iloc[0]))
    elif cells == "paths":
        paths = {path: (sheet.folder / path).absolute() for path in text.unique() if path}
        absent = [path for path in paths if not is_file(paths[path])]
        sheet.refuse(
            name, text.isin(absent), f"is not a file in {sheet.folder.absolute()}. Correct or empty it."
        )
        text = text.map({"": "", **{path: str(found) for path, found in paths.items()}}).astype(str)
    return Column(kind, text)


def join_numbers(parts: Collection[NDArray[np.float64]]) -> NDArray[np.float32]:
    return np.stack(list(parts), axis=1, dtype=np.float32)


def choose_columns(
    sheet: RawTable,
    names: Collection[str],
    kinds: Mapping[str, Kind],
    leaks: LeakCheck | None,
    prefix: str,
    parse_options: dict[str, dict[str, Any]],
    notes: list[str],
) -> dict[str, Column]:
    """Reads `names`, leaving out those that should not be learned from unless `kinds` asks for them.

    `prefix` is the "type." that an option needs before a column's name.
    """

    def leave_out(name: str, column: Column, reason: str) -> None:
        parse_options.pop(name, None)
        keep = f"--kind {prefix}{name}={column.kind} keeps it"
        notes.append(f"{sheet.name}: column {name!r} left out, as {reason}. {keep}.")

    columns, empty = {}, []
    for name in names:
        kind = kinds.get(name) or infer_kind(sheet, name)
        if kind is None:
            empty.append(name)
            continue
        habit: dict[str, Any] = {}
        fix = f", or pass --kind {prefix}{name}=category or --drop {prefix}{name}"
        column = read_column(sheet, name, kind, habit, fix)
        if habit.pop("assumed", False):
            notes.append(f"{sheet.name}: column {name!r} read with {habit['decimal']!r} as its decimal mark.")
        if habit:
            parse_options[name] = habit
        if name not in kinds and (reason := _objection(sheet, name, column)):
            leave_out(name, column, reason)
        else:
            columns[name] = column
    if empty:
        notes.append(f"{sheet.name}: empty columns left out: {listing(empty)}.")
    matrix = {}
    if (values := sheet.matrix) is not None and values.shape[1]:
        matrix[VECTOR_NAME] = Column("vector", compact(values) if isinstance(values, np.ndarray) else values)
    if leaks:
        for name, reason in leaks.review(columns | matrix, {*kinds, *matrix}, prefix, notes).items():
            leave_out(name, columns.pop(name), reason)
    numbers = {name: c.values for name, c in columns.items() if c.kind == "number" and name not in kinds}
    for parts in vector_groups(numbers):
        joined = compact(join_numbers([columns.pop(name).values for name in parts]))
        name = VECTOR_NAME
        while name in columns:
            name += "_"
        columns[name] = Column("vector", joined, tuple(parts))
    columns |= matrix
    notes.extend(missing_values(sheet, columns))
    return columns


def missing_values(sheet: RawTable, columns: Mapping[str, Column]) -> list[str]:
    counts = {}
    for name, column in columns.items():
        if column.cells == "dates":
            counts[name] = int((column.values == "").sum())
        elif column.cells in ("numbers", "vectors"):
            values = column.values if isinstance(column.values, np.ndarray) else column.values.data
            counts[name] = sum(int(np.isnan(part).sum()) for part in row_blocks(values))
    found = ", ".join(f"{count:,} in {name!r}" for name, count in counts.items() if count)
    return [f"{sheet.name}: missing values, to be filled from fitted statistics: {found}."] if found else []


def _objection(sheet: RawTable, name: str, column: Column) -> str | None:
    if is_identifier(sheet, name, column.kind, column.values):
        return "it looks like a second identifier"
    if column.kind == "category":
        words = set(pd.Series(column.values.unique()).str.lower())
        if "train" in words and words <= set(SPLIT_WORDS):
            return "it looks like a split, which --split-column would use"
    if mask_split(name):
        return "it looks like the mask of a split that is not used"
    return None

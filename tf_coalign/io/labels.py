"""Label, split and time columns to `Labels`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.dates import read_dates
from tf_coalign.io.columns.infer import infer_kind
from tf_coalign.io.columns.numbers import is_missing, read_numbers
from tf_coalign.io.label_options import LabelOptions
from tf_coalign.io.output import unescape
from tf_coalign.io.raw_table import LIST_SEPARATOR, WHOLE_FLOAT, RawTable, listing, series
from tf_coalign.io.splits import TEST, TRAIN, VAL, build_labels, stratified_split, time_split
from tf_coalign.io.tables import Labels

MAX_CLASSES = 10_000
SHORTEST_WORD = 4  # in a shorter label, such as the genotype "Aa", letter case may be meant
SPLIT_WORDS = {
    "": 0,
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}
YES, NO = ("1", "true", "yes"), ("0", "false", "no", "")


def read_labels(
    sheets: Mapping[str, RawTable], ids: pd.Index, target: LabelOptions, notes: list[str]
) -> tuple[Labels, LabelOptions]:
    """Reads the labels of all nodes, whose `ids` are in flat order, and splits them."""
    where = ", ".join(f"{sheets[t].name}, column {listing(names, 4)}" for t, names in target.labels.items())
    starts = dict(zip(sheets, np.cumsum([0, *map(len, sheets.values())]), strict=False))
    cells = pd.concat(_shift(_cells(sheets[t], names), starts[t]) for t, names in target.labels.items())
    if cells.empty:
        raise InputError(f"{where}: no node has a label.")
    labelled = np.zeros(len(ids), bool)
    labelled[cells.index] = True
    split = _given_split(sheets, labelled, starts, target, notes)
    known = cells if split is None else cells[np.isin(split[cells.index], (TRAIN, VAL))]
    flags = any(len(names) > 1 for names in target.labels.values())
    separator = LIST_SEPARATOR if target.separator is None else target.separator
    listed = (
        bool(separator)
        and not flags
        and (bool(target.separator) or known.str.contains(separator, regex=False).any())
    )
    if listed:
        parts = pc.split_pattern(pa.table({"cells": cells})["cells"].combine_chunks(), separator)
        cells = _tidy(
            series(pc.list_flatten(parts)).set_axis(cells.index[pc.list_parent_indices(parts).to_numpy()])
        )
        cells = cells[cells != ""]
    if not flags:
        cells = _one_spelling(cells, known.index, where, notes)
    codes, distinct = cells.factorize(sort=True)
    if len(distinct) > MAX_CLASSES:
        raise InputError(
            f"{where}: {len(distinct):,} different labels, and the limit is {MAX_CLASSES:,} classes."
        )
    matrix = sp.csr_array((np.ones(len(codes), bool), (cells.index, codes)), shape=(len(ids), len(distinct)))
    try:
        split = _complete(split, ids, matrix, target, notes)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    labels = build_labels(list(target.labels), distinct.tolist(), matrix, split, bool(flags or listed))
    if len(labels.classes) < 2:
        raise InputError(f"{where}: training needs two classes or more, and found {listing(labels.classes)}.")
    notes.extend(f"{where}: {remark}" for remark in _remarks(labels))
    return labels, target


def _shift(cells: pd.Series, start: int) -> pd.Series:
    return cells.set_axis(cells.index + start)


def _tidy(text: pd.Series) -> pd.Series:
    """Removes differences that nobody meant: outer spaces, composed accents and the ".0" of a float."""
    codes, distinct = text.factorize()
    names = distinct.str.normalize("NFC").str.strip().str.replace(WHOLE_FLOAT, r"\1", regex=True)
    return pd.Series(names.take(codes), text.index, dtype="str")


def _one_spelling(cells: pd.Series, voters: pd.Index, where: str, notes: list[str]) -> pd.Series:
    """Words that differ only in letter case or width take the spelling that most of the `voters` have."""
    codes, distinct = cells.factorize(sort=True)
    keys = distinct.where(distinct.str.len() < SHORTEST_WORD, distinct.str.normalize("NFKC").str.casefold())
    if keys.is_unique:
        return cells
    votes = pd.Series(np.bincount(codes, cells.index.isin(voters)))
    spelled = distinct.take(votes.groupby(keys).transform("idxmax"))
    changed = [f"{old} as {new}" for old, new in zip(distinct, spelled, strict=True) if old != new]
    notes.append(f"{where}: labels read in their usual spelling: {listing(changed, 6)}.")
    return pd.Series(spelled.take(codes), cells.index, dtype="str")


def _cells(sheet: RawTable, names: Sequence[str]) -> pd.Series:
    """Label cells, indexed by row. Of several 0/1 columns, each 1 gives its column's name."""
    if len(names) == 1:
        cells = sheet.text(names[0])
        text = _tidy(series(unescape(cells) if sheet.delimiter else cells))
        return text[text != ""]
    found = []
    for name in names:
        text = _tidy(series(sheet.text(name))).str.lower()
        sheet.refuse(
            name, ~text.isin(YES + NO), "is not 0 or 1, which each of several label columns must hold."
        )
        found.append(pd.Series(name, text.index[text.isin(YES)], dtype="str"))
    return pd.concat(found)


def _given_split(
    sheets: Mapping[str, RawTable],
    labelled: NDArray[np.bool_],
    starts: Mapping[str, int],
    target: LabelOptions,
    notes: list[str],
) -> NDArray[np.int8] | None:
    """The split that a split or time column sets, for labelled nodes only."""
    columns = {t: names[0] for t, names in target.split.items()} or target.time
    if not columns:
        return None
    where = ", ".join(f"{sheets[t].name}, column {name!r}" for t, name in columns.items())
    values = np.full(len(labelled), np.nan)
    for node_type, name in columns.items():
        read = _split_codes if target.split else _times
        values[starts[node_type] :][: len(sheets[node_type])] = read(sheets[node_type], name)
    placed = ~np.isnan(values)
    split = np.zeros(len(labelled), np.int8)
    used = placed & labelled
    try:
        split[used] = values[used] if target.split else time_split(values[used], target.fractions)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if not (split == TRAIN).any():
        raise InputError(f"{where}: no labelled node is marked 'train'.")
    if count := (labelled & ~placed).sum():
        notes.append(f"{where}: labelled nodes left out of every split, as the cell is empty: {count:,}.")
    if target.split and (count := (placed & ~labelled).sum()):
        notes.append(f"{where}: nodes left out of their split, as they have no label: {count:,}.")
    return split


def _split_codes(sheet: RawTable, name: str) -> NDArray[np.float64]:
    codes = series(sheet.text(name)).str.strip().str.lower().map(SPLIT_WORDS)
    sheet.refuse(name, codes.isna(), "is not a split. Write train, val or test, or leave the cell empty.")
    return codes.mask(codes == 0).to_numpy(np.float64)


def _times(sheet: RawTable, name: str) -> NDArray[np.float64]:
    if infer_kind(sheet, name) != "date":
        return read_numbers(sheet, name, {}, ": a time is a number or a date")
    moments = read_dates(sheet, name, {}).to_numpy(object).astype("datetime64[s]")
    return np.where(np.isnat(moments), np.nan, moments.astype(np.float64))


def _complete(
    split: NDArray[np.int8] | None,
    ids: pd.Index,
    matrix: sp.csr_array,
    target: LabelOptions,
    notes: list[str],
) -> NDArray[np.int8]:
    """Draws what was not given: the whole split, or its validation nodes."""
    if split is None:
        return stratified_split(ids, matrix, target.fractions, target.seed)
    split[np.diff(matrix.indptr) == 0] = 0
    if not (split == VAL).any():
        train = np.flatnonzero(split == TRAIN)
        share = target.fractions[1] / sum(target.fractions[:2])
        split[train] = stratified_split(ids[train], matrix[train], (1 - share, share, 0), target.seed)
        notes.append(f"No node is marked 'val', so {(split == VAL).sum():,} of the training nodes validate.")
    return split


def _remarks(labels: Labels) -> list[str]:
    classes = pd.Series(labels.classes)
    doubts = {
        "classes that no training or validation node has, which cannot be predicted": labels.unseen,
        "read as classes, as only an empty cell means no label": classes[
            is_missing(classes) | (classes == "-1")
        ],
        "classes that differ only in letter case": classes[classes.str.lower().duplicated(keep=False)],
    }
    return [f"{doubt}: {listing(names, 6)}." for doubt, names in doubts.items() if len(names)]

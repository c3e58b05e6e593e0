"""Label, split and time columns to `Labels`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.label_cells import label_cells
from tf_coalign.io.label_options import LabelOptions
from tf_coalign.io.raw_table import RawTable, listing
from tf_coalign.io.split_columns import read_split, read_times
from tf_coalign.io.splits import TRAIN, VAL, build_labels, stratified_split, time_split
from tf_coalign.io.tables import Labels
from tf_coalign.io.targets import ParsedTargets, TargetReader
from tf_coalign.tasks import MultiLabel, Regression
from tf_coalign.tasks.detect_task import MAX_CLASSES


def read_labels(
    sheets: Mapping[str, RawTable], ids: pd.Index, options: LabelOptions, notes: list[str]
) -> tuple[Labels, LabelOptions]:
    """Reads the labels of all nodes, whose `ids` are in flat order, and splits them.

    Returns:
        The labels, and the options with what was inferred.
    """
    reader, given = TargetReader(sheets, options, notes), given_values(sheets, options)
    voters = np.isin(given, (TRAIN, VAL)) if options.split else np.ones(len(ids), bool)
    cells = label_cells(sheets, options, voters, notes)
    if options.time:
        timed = cells.holding(~reader.may_be_blank(cells)) & ~np.isnan(given)
        with suppress(InputError):  # Too few times are refused below, once it is known who has a label.
            early = time_split(given[timed], options.fractions) <= VAL
            cells = replace(cells, voters=given <= given[timed][early].max())
    parsed = reader.read(cells)
    if not parsed.labelled.any():
        raise reader.refusal("no node has a label.")
    split = _given_split(sheets, options, given, parsed.labelled, notes)
    try:
        return _build(parsed, _complete(split, ids, parsed, notes), reader), parsed.options
    except InputError as error:
        raise reader.refusal(str(error)) from None


def given_values(sheets: Mapping[str, RawTable], options: LabelOptions) -> NDArray[np.float64]:
    """Each node's time, or its value of `SPLITS`, in flat order. NaN where the tables give none."""
    parts = [
        read_times(sheet, options.time[t])
        if t in options.time
        else read_split(sheet, options.split.get(t, ()))
        for t, sheet in sheets.items()
    ]
    return np.concatenate(parts)


def _given_split(
    sheets: Mapping[str, RawTable],
    options: LabelOptions,
    given: NDArray[np.float64],
    labelled: NDArray[np.bool_],
    notes: list[str],
) -> NDArray[np.int8] | None:
    """The split that a split or time column sets, for labelled nodes only."""
    columns = options.split or {t: [name] for t, name in options.time.items()}
    if not columns:
        return None
    where = ", ".join(f"{sheets[t].name}, column {listing(names)}" for t, names in columns.items())
    placed = ~np.isnan(given)
    split = np.zeros(len(labelled), np.int8)
    used = placed & labelled
    try:
        split[used] = given[used] if options.split else time_split(given[used], options.fractions)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if not (split == TRAIN).any():
        raise InputError(f"{where}: no labelled node is marked 'train'.")
    if any(len(names) > 1 for names in columns.values()):
        notes.append(f"{where}: these masks are the split.")
    if count := (labelled & ~placed).sum():
        notes.append(f"{where}: labelled nodes left out of every split, as none is given: {count:,}.")
    if options.split and (count := (placed & ~labelled).sum()):
        notes.append(f"{where}: nodes left out of their split, as they have no label: {count:,}.")
    return split


def _complete(
    split: NDArray[np.int8] | None, ids: pd.Index, parsed: ParsedTargets, notes: list[str]
) -> NDArray[np.int8]:
    """Draws what was not given: the whole split, or its validation nodes."""
    fractions, seed = parsed.options.fractions, parsed.options.seed
    if parsed.task != Regression.name:
        known = parsed.matrix if split is None else parsed.matrix[np.isin(split, (TRAIN, VAL))]
        if (count := np.count_nonzero(np.bincount(known.indices))) > MAX_CLASSES:
            raise InputError(f"{count:,} different labels, and the limit is {MAX_CLASSES:,} classes.")
    if split is None:
        return stratified_split(ids, parsed.matrix, fractions, seed, labelled=parsed.labelled)
    if not (split == VAL).any():
        share, train = fractions[1] / sum(fractions[:2]), split == TRAIN
        split[train] = stratified_split(ids, parsed.matrix, (1 - share, share, 0), seed, labelled=train)[
            train
        ]
        notes.append(f"No node is marked 'val', so {(split == VAL).sum():,} of the training nodes validate.")
    return split


def _build(parsed: ParsedTargets, split: NDArray[np.int8], reader: TargetReader) -> Labels:
    types, blanks = tuple(parsed.options.labels), parsed.options.unlabelled
    if parsed.task == Regression.name:
        if np.ptp(parsed.matrix[(split == TRAIN) | (split == VAL)]) == 0:
            raise InputError("training needs two different numbers or more, and all are equal.")
        return Labels(types, Regression(), parsed.matrix, split)
    labels = build_labels(types, parsed.classes, parsed.matrix, split, parsed.task == MultiLabel.name)
    if len(labels.classes) < 2:
        hint = f" If {blanks[0]!r} is a class, pass --keep-class={blanks[0]}." if blanks else ""
        raise InputError(f"training needs two classes or more, and found {listing(labels.classes)}.{hint}")
    classes = pd.Series(labels.classes)
    doubts = {
        "classes that no training or validation node has, which cannot be predicted": labels.unseen,
        "classes that differ only in letter case": classes[classes.str.lower().duplicated(keep=False)],
    }
    for doubt, names in doubts.items():
        if len(names):
            reader.note(f"{doubt}: {listing(names, 6)}.")
    return labels

"""The labels and the split of a newer copy of a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.numbers import read_numbers
from tf_coalign.io.duplicates import duplicate_groups
from tf_coalign.io.edges.id_lookup import composed
from tf_coalign.io.label_cells import label_cells
from tf_coalign.io.label_options import LabelOptions, find_labels, find_split
from tf_coalign.io.labels import given_values
from tf_coalign.io.options import Names
from tf_coalign.io.raw_table import RawTable, listing, series
from tf_coalign.io.split_columns import SPLIT_WORDS, mask_columns
from tf_coalign.io.splits import TEST, TRAIN, VAL, flat_ids, share_out
from tf_coalign.io.tables import Labels, NodeTable, Tables
from tf_coalign.io.targets import TargetReader
from tf_coalign.tasks.strata import has_target

SAMPLE_ROWS = 200
RECOGNISED = 0.8  # the share of its cells that a column has in common with the old labels, or the old split


def newer_labels(
    old: Tables,
    tables: Mapping[str, NodeTable],
    sheets: Mapping[str, RawTable],
    label: Any,
    split_column: Names,
    use_labels: bool,
    notes: list[str],
) -> tuple[Labels, dict[str, Any]]:
    """The labels of `tables`, and their layout. The options are `read_newer`'s.

    A node takes its label from `sheets`, or from `old` if its cell is empty, and keeps its split.
    """
    newer = Tables(dict(tables), (), old.labels)
    carried, kept = _carry(old, newer)
    newer = replace(newer, labels=carried)
    labels, layout, sheets = carried, old.layout, dict(sheets)
    options = _find_options(old, newer, sheets, label, split_column, notes)
    if options.labels and use_labels:
        labels = _take(newer, sheets, options, notes)[0]
        labels = _extend_split(replace(newer, labels=labels), carried, sheets, options, notes)
        if label is not None or "labels" not in layout:
            layout = {**layout, "labels": options.layout()["labels"]}
    elif options.labels:
        try:
            changed = _take(newer, sheets, options, [])[1]
        except InputError as error:
            notes.append(f"The labels in the newer tables are not used, and could not be read: {error}")
        else:
            if changed:
                notes.append(f"New or changed labels that are not used, as nothing is trained: {changed:,}.")
    notes.append(
        f"Nodes kept: {kept:,}; added: {newer.node_count - kept:,}; removed: {old.node_count - kept:,}."
    )
    return labels, layout


def _carry(old: Tables, newer: Tables) -> tuple[Labels, int]:
    """The old label and split of each newer node, by id, and the number of nodes that were found."""
    found = {t: _old_rows(old.nodes[t].ids, table.ids) for t, table in newer.nodes.items()}
    rows = np.concatenate([np.where(row < 0, -1, row + old.span(t).start) for t, row in found.items()])
    labels = old.labels
    matrix = _pick(labels.matrix, rows)
    return replace(labels, matrix=matrix, split=np.append(labels.split, np.int8(0))[rows]), int(
        (rows >= 0).sum()
    )


def _old_rows(old: pd.Index, new: pd.Index) -> NDArray[np.intp]:
    """Each new id's row in `old`, or -1. Ids without an exact match are compared with composed accents."""
    rows = old.get_indexer(new)
    gone = composed(pd.Series(old, dtype="str").drop(rows[rows >= 0])).drop_duplicates(keep=False)
    found = pd.Index(gone).get_indexer(composed(pd.Series(new[rows < 0], dtype="str")))
    rows[rows < 0] = np.append(gone.index, -1)[found]
    return rows


def _pick(matrix: Any, rows: NDArray[np.intp], *more: Any) -> Any:
    """Rows of `matrix` followed by `more`. Row -1 has no target."""
    if sp.issparse(matrix):
        return sp.vstack([matrix, *more, sp.csr_array((1, matrix.shape[1]), dtype=bool)], format="csr")[rows]
    return np.vstack([matrix, *more, [[np.nan]]])[rows]


def _labelled(labels: Labels) -> NDArray[np.bool_]:
    return (labels.split > 0) | has_target(labels.matrix)


def _find_options(
    old: Tables, newer: Tables, sheets: dict[str, RawTable], label: Any, split_column: Names, notes: list[str]
) -> LabelOptions:
    """The options that `old` was read with, for those of their columns that `sheets` have."""
    types = old.labels.types
    stored = {"labels": {}, **old.layout.get("labels", {}), **old.layout.get("drawn_split", {})}
    if "labels" not in old.layout:
        stored["labels"] = {
            t: _recognise_labels(newer, t, sheets[t], old, notes) for t in types if label is None
        }
        if "drawn_split" not in old.layout:
            stored["split"] = {t: _recognise_split(newer, t, sheets[t]) for t in types}

    def present(columns: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        found = {t: [sheets[t].find(name) or "" for name in names] for t, names in columns.items()}
        return {t: names for t, names in found.items() if names and all(names)}

    options = LabelOptions(**stored)
    labels = present(options.labels) if label is None else find_labels(label, sheets)
    if others := [t for t in labels if t not in types]:
        raise InputError(f"The model predicts {listing(types)}, and has no labels for {listing(others)}.")
    if split_column:
        split, time = find_split({t: sheets[t] for t in types}, split_column, None)
    else:
        split = present(options.split)
        time = {t: name for t, (name,) in present({t: [name] for t, name in options.time.items()}).items()}
    return replace(options, labels=labels, split=split, time=time)


def _unused_cells(newer: Tables, node_type: str, sheet: RawTable) -> tuple[NDArray[np.intp], RawTable]:
    """Some nodes that have a split, by flat index, and their rows in the columns that are not features."""
    span, columns = newer.span(node_type), newer.nodes[node_type].columns
    rows = np.flatnonzero(newer.labels.split[span])
    rows = rows[:: len(rows) // SAMPLE_ROWS + 1]
    features = {sheet.find(part) for name, column in columns.items() for part in column.parts or [name]}
    unused = {name: cells for name, cells in sheet.columns.items() if name not in features and len(rows)}
    return rows + span.start, replace(sheet, columns=unused).take(rows)


def _recognise_labels(
    newer: Tables, node_type: str, sheet: RawTable, old: Tables, notes: list[str]
) -> list[str]:
    """For a graph that does not record its label columns: those that mostly hold its labels."""
    labels = newer.labels
    nodes, unused = _unused_cells(newer, node_type, sheet)
    if not labels.task.exclusive and labels.classes and all(map(unused.find, labels.classes)):
        return [name for name in (*labels.classes, *labels.unseen) if unused.find(name)]
    left_out = " ".join(note for note in old.notes if "left out" in note)
    found = []
    for name in unused.columns:
        if f"column {name!r} left out" in left_out:
            continue
        try:
            if labels.classes:
                truth = pd.Series(labels.task.spell(labels.matrix[nodes], labels.unseen))
                same = _words(series(unused.text(name))) == _words(truth)
            else:
                same = np.isclose(read_numbers(unused, name, {}), labels.matrix[nodes, 0])
        except InputError:
            continue
        if same.mean() >= RECOGNISED:
            found.append(name)
    if len(found) > 1:
        notes.append(f"{sheet.name}: {listing(found)} could each be the label, so none is read. Pass label=.")
    return found if len(found) == 1 else []


def _words(text: pd.Series) -> pd.Series:
    return text.str.lower().str.removesuffix(".0").str.findall(r"\w+").map(sorted).str.join(" ")


def _recognise_split(newer: Tables, node_type: str, sheet: RawTable) -> list[str]:
    """For a graph that does not record its split column: the one that agrees with it on who is tested."""
    nodes, unused = _unused_cells(newer, node_type, sheet)
    for name, cells in unused.columns.items():
        if "string" in str(cells.type):
            split = series(unused.text(name)).str.strip().str.lower().map(SPLIT_WORDS)
            if ((split > 0) & ((split == TEST) == (newer.labels.split[nodes] == TEST))).mean() >= RECOGNISED:
                return [name]
    return mask_columns(unused)


def _take(
    newer: Tables, sheets: Mapping[str, RawTable], options: LabelOptions, notes: list[str]
) -> tuple[Labels, int]:
    """The carried labels with those of `sheets` in their place, and the number that are new or changed.

    The split marks each newly labelled node with -1.
    """
    carried, count = newer.labels, newer.node_count
    known = (*carried.classes, *carried.unseen)
    reader = TargetReader(sheets, options, notes)
    parsed = reader.read(label_cells(sheets, options, np.ones(count, bool), notes), carried.task.name, known)
    before = carried.matrix
    if known:
        before = sp.csr_array((before.data, before.indices, before.indptr), parsed.matrix.shape)
        differs = has_target(before != parsed.matrix)
    else:
        differs = ~np.isclose(before, parsed.matrix, rtol=1e-7, atol=0)[:, 0]
    had = _labelled(carried)
    added, corrected = parsed.labelled & ~had, parsed.labelled & had & differs
    if (added | corrected).any():
        reader.note(f"labels added: {added.sum():,}; corrected: {corrected.sum():,}.")
    read = np.repeat([t in options.labels for t in sheets], list(map(len, sheets.values())))
    if emptied := (read & had & ~parsed.labelled).sum():
        reader.note(f"nodes that keep their earlier label, as their cell has none: {emptied:,}.")
    if unseen := parsed.classes[len(known) :]:
        reader.note(
            f"classes that the model lacks, which it cannot predict: {listing(unseen, 6)}. To learn them,"
            " read the tables without like= and train again."
        )
    matrix = _pick(before, np.arange(count) + count * (added | corrected), parsed.matrix)
    split = np.where(added, np.int8(-1), carried.split)
    labels = replace(carried, matrix=matrix, split=split, unseen=(*carried.unseen, *unseen))
    return labels, int((added | corrected).sum())


def _extend_split(
    newer: Tables, carried: Labels, sheets: Mapping[str, RawTable], options: LabelOptions, notes: list[str]
) -> Labels:
    """Gives a split to the nodes that `_take` marked. Those that had one keep it."""
    labels, added = newer.labels, newer.labels.split < 0
    split, given = carried.split.copy(), given_values(sheets, options)
    placed = _labelled(replace(labels, split=np.abs(labels.split))) & ~np.isnan(given)
    if options.split:
        if moved := (placed & (split > 0) & ((given == TEST) != (split == TEST))).sum():
            notes.append(f"Nodes that keep their earlier split, although the tables give another: {moved:,}.")
        split[placed & (split == 0)] = given[placed & (split == 0)]
    elif options.time:
        ends = [np.max(given, where=placed & (split == part), initial=-np.inf) for part in (TRAIN, VAL)]
        latest = TEST if options.fractions[2] else VAL
        later = np.select([given <= ends[0], given <= ends[1]], [TRAIN, VAL], latest)
        split[placed & (split == 0)] = later[placed & (split == 0)]
    elif added.any():
        groups = duplicate_groups(newer, added | (split > 0))
        if groups is not None:  # The copy of a node that has a split joins it there.
            of_group = np.zeros(groups.max() + 1, np.int8)
            np.maximum.at(of_group, groups, split)
            split[added] = of_group[groups[added]]
        rest, ids = added & (split == 0), flat_ids(newer.nodes)
        split += share_out(ids, labels.matrix, rest, options.fractions, options.seed, groups, least_val=0)
    if added.any():
        counts = np.bincount(split[added], minlength=4)
        notes.append(
            "Newly labelled nodes, split {}: {:,} train, {:,} val, {:,} test, {:,} in no split.".format(
                "as the tables say" if options.split else "by time" if options.time else "at random",
                *counts[[TRAIN, VAL, TEST, 0]],
            )
        )
    return replace(labels, split=split)

"""Draws train, validation and test nodes. A draw depends on ids and the seed, never on row order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.duplicates import duplicate_groups
from tf_coalign.io.raw_table import as_cells
from tf_coalign.io.tables import SPLITS, Labels, NodeTable, Tables
from tf_coalign.tasks import Classification, MultiLabel
from tf_coalign.tasks.base import Targets
from tf_coalign.tasks.strata import has_target, strata

FRACTIONS = (0.6, 0.2, 0.2)
TRAIN, VAL, TEST = SPLITS["train"], SPLITS["val"], SPLITS["test"]


def flat_ids(nodes: Mapping[str, NodeTable]) -> pd.Index:
    """Every node's id, by flat index. Ids of different types may repeat."""
    first, *rest = (table.ids for table in nodes.values())
    return first.append(rest)


def check_fractions(fractions: Sequence[float]) -> None:
    if (
        len(fractions) != 3
        or min(fractions[:2]) <= 0
        or fractions[2] < 0
        or not np.isclose(sum(fractions), 1)
    ):
        raise InputError(
            "fractions must be the shares of train, val and test, adding up to 1, with the first two above 0."
            f" Received: {tuple(fractions)}."
        )


def shuffled(ids: pd.Index, seed: int) -> NDArray[np.uint64]:
    """A random sort key for each id, the same wherever the id stands."""
    text = as_cells(ids).cast(pa.large_binary()).to_numpy()  # pandas would encode each string again
    return pd.util.hash_array(text, hash_key=f"{seed % 2**64:016x}", categorize=False)


def stratified_split(
    ids: pd.Index,
    matrix: Targets,
    fractions: Sequence[float] = FRACTIONS,
    seed: int = 0,
    *,
    labelled: NDArray[np.bool_] | None = None,
    groups: NDArray[np.intp] | None = None,
) -> NDArray[np.int8]:
    """Gives each `labelled` row, by default each that has a target, a value of `SPLITS`, and the others 0.

    Each class, or each tenth of a range of numbers, is shared out by `fractions` and always has a node in
    train. scikit-learn's splitters refuse a class of one and depend on row order.
    """
    check_fractions(fractions)
    labelled = has_target(matrix) if labelled is None else labelled
    split = share_out(ids, matrix, labelled, fractions, seed, groups)
    if not (split == VAL).any():
        raise InputError(
            f"No class has two nodes to share between training and validation ({labelled.sum():,} labelled)."
            " Label more nodes, or check that the label column holds classes."
        )
    return split


def share_out(
    ids: pd.Index,
    matrix: Targets,
    chosen: NDArray[np.bool_],
    fractions: Sequence[float],
    seed: int,
    groups: NDArray[np.intp] | None = None,
    least_val: int = 1,
) -> NDArray[np.int8]:
    """Splits the `chosen` rows. Rows of one of `groups` count as one row, of their rarest stratum."""
    rows = np.flatnonzero(chosen)
    if len(rows) < len(chosen):
        ids, matrix = ids[rows], matrix[rows]
    stratum, order = strata(matrix), np.argsort(shuffled(ids, seed))
    if groups is not None:
        by_rarity = order[np.argsort(np.bincount(stratum)[stratum[order]], kind="stable")]
        leads = np.zeros(len(rows), bool)
        leads[by_rarity[np.unique(groups[rows[by_rarity]], return_index=True)[1]]] = True
        order = order[leads[order]]
    size = np.bincount(stratum[order])
    order = order[np.argsort(stratum[order].astype(np.min_scalar_type(len(size))), kind="stable")]
    val = np.minimum(np.maximum(np.rint(size * fractions[1]), least_val), size - 1)
    test = np.minimum(np.rint(size * fractions[2]), size - 1 - val)
    shares = np.column_stack([val, test, size - val - test]).astype(np.intp)[size > 0]
    split = np.zeros(len(chosen), np.int8)
    split[rows[order]] = np.repeat(
        np.tile(np.array([VAL, TEST, TRAIN], np.int8), len(shares)), shares.ravel()
    )
    if groups is not None:
        of_group = np.zeros(groups.max() + 1, np.int8)
        of_group[groups[rows[order]]] = split[rows[order]]
        split[rows] = of_group[groups[rows]]
    return split


def time_split(times: NDArray[Any], fractions: Sequence[float] = FRACTIONS) -> NDArray[np.int8]:
    """Trains on the earliest nodes and tests on the latest. Nodes of equal time stay in one split."""
    check_fractions(fractions)
    _, moment, counts = np.unique(times, return_inverse=True, return_counts=True)
    parts = 3 if fractions[2] else 2
    if len(counts) < parts:
        raise InputError(f"a split by time needs {parts} different times, and there are {len(counts)}.")
    middle = (np.cumsum(counts) - counts / 2) / len(times)
    val_start = np.clip(np.searchsorted(middle, fractions[0]), 1, len(counts) - parts + 1)
    test_start = np.clip(np.searchsorted(middle, sum(fractions[:2])), val_start + 1, len(counts) - parts + 2)
    return np.select([moment < val_start, moment < test_start], [TRAIN, VAL], TEST).astype(np.int8)


def build_labels(
    types: Sequence[str],
    names: Sequence[str],
    matrix: sp.csr_array,
    split: NDArray[np.int8],
    multi_label: bool,
) -> Labels:
    """Sorts the columns of `matrix`, named by `names`: first the classes of train and val, then the rest."""
    seen = matrix[np.flatnonzero((split == TRAIN) | (split == VAL))].sum(axis=0) > 0
    order = sorted(
        np.flatnonzero(matrix.sum(axis=0)).tolist(), key=lambda column: (not seen[column], names[column])
    )
    ordered, known = tuple(names[column] for column in order), int(seen.sum())
    matrix = sp.csr_array(matrix[:, order], dtype=bool).sorted_indices()
    return Labels(
        tuple(types),
        (MultiLabel if multi_label else Classification)(ordered[:known]),
        matrix,
        split,
        ordered[known:],
    )


def resplit(tables: Tables, seed: int) -> Tables:
    """Draws the split again if `layout["drawn_split"]` holds the `fractions` that it was drawn with."""
    drawn = tables.layout.get("drawn_split")
    if not drawn:
        return tables
    tables = replace(tables, layout={**tables.layout, "drawn_split": {**drawn, "seed": seed}})
    return _redraw(tables, duplicate_groups(tables, tables.labels.split > 0))


def keep_duplicates_together(tables: Tables) -> Tables:
    """Draws the split again if it was drawn, and some labelled nodes are copies of each other."""
    drawn = "drawn_split" in tables.layout
    if not drawn or (groups := duplicate_groups(tables, tables.labels.split > 0)) is None:
        return tables
    count = (np.bincount(groups)[groups] > 1).sum()
    note = f"Labelled nodes that have another's long text, image or vector, and share its split: {count:,}."
    return replace(_redraw(tables, groups), notes=(*tables.notes, note))


def _redraw(tables: Tables, groups: NDArray[np.intp] | None) -> Tables:
    labels, drawn = tables.labels, tables.layout["drawn_split"]
    draw = partial(
        share_out, flat_ids(tables.nodes), labels.matrix, labels.split > 0, drawn["fractions"], drawn["seed"]
    )
    split = draw(groups)
    if not (split == VAL).any():  # Each class is one group, and something has to validate.
        split = draw()
    if not labels.classes:
        return replace(tables, labels=replace(labels, split=split))
    names = labels.classes + labels.unseen
    return replace(
        tables, labels=build_labels(labels.types, names, labels.matrix, split, not labels.task.exclusive)
    )

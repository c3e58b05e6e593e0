"""Draws train, validation and test nodes. A draw depends on ids and the seed, never on row order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.tables import SPLITS, Labels, NodeTable, Tables
from tf_coalign.tasks import Classification, MultiLabel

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
    text = ids.astype(str).to_numpy(object)
    return pd.util.hash_array(text, hash_key=f"{seed % 2**64:016x}", categorize=False)


def stratified_split(
    ids: pd.Index, matrix: sp.csr_array, fractions: Sequence[float] = FRACTIONS, seed: int = 0
) -> NDArray[np.int8]:
    """Gives each row of the label `matrix` a value of `SPLITS`, or 0 if the row is empty.

    Each class is shared out by `fractions` and always has a node in train. A node with several labels counts
    towards its rarest. scikit-learn's splitters refuse a class of one and depend on row order.
    """
    check_fractions(fractions)
    rows, strata = matrix.nonzero()
    if (rows[1:] == rows[:-1]).any():
        by_rarity = np.lexsort((strata, np.bincount(strata)[strata], rows))
        rows, first = np.unique(rows[by_rarity], return_index=True)
        strata = strata[by_rarity][first]
    order = np.argsort(shuffled(ids[rows], seed))
    order = order[np.argsort(strata[order].astype(np.min_scalar_type(matrix.shape[1])), kind="stable")]
    nodes, size = rows[order], np.bincount(strata)
    val = np.minimum(np.maximum(np.rint(size * fractions[1]), 1), size - 1)
    test = np.minimum(np.rint(size * fractions[2]), size - 1 - val)
    split = np.zeros(matrix.shape[0], np.int8)
    shares = np.column_stack([val, test, size - val - test]).astype(np.intp)[size > 0]
    split[nodes] = np.repeat(np.tile(np.array([VAL, TEST, TRAIN], np.int8), len(shares)), shares.ravel())
    if not (split == VAL).any():
        raise InputError(
            f"No class has two nodes to share between training and validation ({len(nodes):,} labelled)."
            " Label more nodes, or check that the label column holds classes."
        )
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
    labels = tables.labels
    split = stratified_split(flat_ids(tables.nodes), labels.matrix, drawn["fractions"], seed)
    return replace(
        tables,
        labels=build_labels(
            labels.types, labels.classes + labels.unseen, labels.matrix, split, labels.multi_label
        ),
        layout={**tables.layout, "drawn_split": {**drawn, "seed": seed}},
    )


def keep_duplicates_together(tables: Tables) -> Tables:
    """The last step of reading, once the columns are known."""
    return tables

"""Arrays from a public data set to the parts of `Tables`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from tf_coalign.io.edges.relation import build_relation
from tf_coalign.io.splits import build_labels
from tf_coalign.io.tables import DEFAULT_RELATION, DEFAULT_TYPE, SPLITS, Column, NodeTable, Relation, Tables


def one_hot(classes: NDArray[np.integer]) -> NDArray[np.bool_]:
    return classes[:, None] == np.arange(classes.max() + 1)


def split_of(count: int, train: ArrayLike, val: ArrayLike, test: ArrayLike) -> NDArray[np.int8]:
    """A value of `SPLITS` for each of `count` nodes, from three arrays of indices or three masks."""
    split = np.zeros(count, np.int8)
    for value, nodes in zip(SPLITS.values(), (train, val, test), strict=True):
        split[np.asarray(nodes)] = value
    return split


def relation_of(
    key: str, edges: ArrayLike, weight: ArrayLike | None = None, notes: list[str] | None = None
) -> Relation:
    """The undirected relation "source:name:target" from `[edges, 2]` rows."""
    source_type, name, target_type = key.split(":")
    source, target = np.reshape(edges, (-1, 2)).T
    return build_relation(source_type, name, target_type, source, target, weight, notes=notes)


def plain_tables(
    columns: dict[str, Column],
    edges: ArrayLike,
    targets: NDArray[Any],
    split: NDArray[np.int8],
    *,
    ids: ArrayLike | None = None,
    notes: Sequence[str] = (),
) -> Tables:
    """A graph of one node type whose classes are named by their column in the 0/1 matrix `targets`."""
    count, width = targets.shape
    index = pd.Index(np.arange(count) if ids is None else ids).astype("str")
    names = [str(number).zfill(len(str(width - 1))) for number in range(width)]  # padded, to sort as numbers
    multi_label = bool(targets.sum(axis=1).max() > 1)
    return Tables(
        {DEFAULT_TYPE: NodeTable(index, columns)},
        (relation_of(f"{DEFAULT_TYPE}:{DEFAULT_RELATION}:{DEFAULT_TYPE}", edges),),
        build_labels([DEFAULT_TYPE], names, sp.csr_array(targets, dtype=bool), split, multi_label),
        tuple(notes),
    )

"""Reads a job's tables with pandas, for the baseline and the tuned peers."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

MOST_CATEGORIES = 50  # a column of strings with more distinct values is text


class JobTables(NamedTuple):
    """A job as arrays.

    Attributes:
        numbers: The standardised number columns, and the one-hot categories.
        text: Each node's text columns joined, or None.
        adjacency: Ones, symmetric and without self-loops.
        parts: The rows of "train", "val" and "test".
    """

    numbers: np.ndarray
    text: pd.Series | None
    adjacency: sp.csr_array
    target: np.ndarray
    parts: dict[str, np.ndarray]


def read_job(folder: Path, label: str) -> JobTables:
    nodes = pd.read_csv(folder / "nodes.csv.gz", index_col="id", keep_default_na=False, na_values={label: ""})
    edges = pd.read_csv(folder / "edges.csv.gz")
    target, part = nodes.pop(label).to_numpy(), nodes.pop("part")
    numbers, strings = nodes.select_dtypes("number"), nodes.select_dtypes(exclude="number")
    texts = [name for name in strings if strings[name].nunique() > MOST_CATEGORIES]
    columns = [(numbers - numbers.mean()) / numbers.std().replace(0, 1)]
    columns += [pd.get_dummies(strings[name]) for name in strings if name not in texts]
    ends = np.array([nodes.index.get_indexer(edges[end]) for end in ("source", "target")], np.int32)
    ends = ends[:, ends[0] != ends[1]]
    adjacency = sp.csr_array((np.ones(ends.shape[1], np.float32), tuple(ends)), (len(nodes),) * 2)
    return JobTables(
        np.hstack([frame.to_numpy(np.float32) for frame in columns]),
        (strings[texts] + " ").sum(axis=1) if texts else None,
        (adjacency + adjacency.T).sign(),
        target,
        {name: np.flatnonzero(part == name) for name in ("train", "val", "test")},
    )


def row_means(adjacency: sp.csr_array) -> sp.csr_array:
    """The matrix that averages over each node's neighbours."""
    return sp.csr_array(sp.diags_array(1 / adjacency.sum(axis=1).clip(1)) @ adjacency, dtype=np.float32)

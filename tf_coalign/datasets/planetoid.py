"""Cora, Citeseer and Pubmed with the public split of Yang, Cohen and Salakhutdinov (2016)."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy._core.multiarray import _reconstruct

from tf_coalign.datasets.assembly import plain_tables, split_of
from tf_coalign.datasets.downloads import SOURCES, fetch
from tf_coalign.errors import InputError
from tf_coalign.io.tables import Column, Tables

VALIDATION_NODES = 500

# All that the files name, as Python 2 spelled it. Nothing is ever imported on a pickle's word.
_ADMITTED = {
    ("__builtin__", "list"): list,
    ("collections", "defaultdict"): defaultdict,
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): _reconstruct,
    ("scipy.sparse.csr", "csr_matrix"): sp.csr_array,
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ADMITTED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return _ADMITTED[module, name]


def read_pickle(path: Path) -> Any:
    """Loads a Python 2 pickle of arrays, CSR matrices and containers, and refuses anything else."""
    try:
        with path.open("rb") as stream:
            return _ArraysOnly(stream, encoding="latin1").load()
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{path}: not a Planetoid file: {error}.") from error


def load_planetoid(name: str) -> Tables:
    """Loads "cora", "citeseer" or "pubmed". A node's id is its index, and a class's name its number."""

    def file(part: str) -> Path:
        return fetch(SOURCES[f"planetoid/ind.{name}.{part}"])

    y, allx, ally, tx, ty, graph = (
        read_pickle(file(part)) for part in ("y", "allx", "ally", "tx", "ty", "graph")
    )
    test = np.loadtxt(file("test.index"), dtype=np.int64)

    # Row i of `allx` and `tx`, stacked, is node `nodes[i]`. Citeseer's 15 nodes with no row stay empty.
    nodes = np.concatenate([np.arange(len(ally)), test])
    count = len(graph)
    place = sp.csr_array(
        (np.ones(len(nodes), np.float32), (nodes, np.arange(len(nodes)))), (count, len(nodes))
    )
    words = (place @ sp.vstack([allx, tx])).astype(np.float32).sorted_indices()
    targets = place @ np.vstack([ally, ty])

    edges = np.array([(node, other) for node, others in graph.items() for other in others])
    train, val = np.arange(len(y)), np.arange(len(y), len(y) + VALIDATION_NODES)
    return plain_tables({"words": Column("vector", words)}, edges, targets, split_of(count, train, val, test))

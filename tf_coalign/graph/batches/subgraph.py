"""A whole graph or a sampled part of one, in NumPy, before it is padded into a GraphTensor."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

type Matrix = Any  # a float32 array or csr_array, [nodes, width]


@dataclass(frozen=True)
class EdgeMatrix:
    """One edge set.

    Attributes:
        matrix: The weights, `[targets, sources]`.
        rank: For each stored entry, where its ends' content cosine falls among random pairs, from 0 to 1.
    """

    source_type: str
    target_type: str
    matrix: sp.csr_array
    rank: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Readout:
    """The nodes that a step scores.

    Attributes:
        node: Flat indices, ascending.
        target: Their targets, from `Task.pack`.
        weight: Each node's weight in the loss.
    """

    node: NDArray[Any]
    target: NDArray[Any]
    weight: NDArray[Any]

    def take(self, at: NDArray[Any]) -> Readout:
        return Readout(self.node[at], self.target[at], self.weight[at])


@dataclass(frozen=True)
class Subgraph:
    """Nodes by type, and edge sets by name.

    Attributes:
        labels: The targets of training nodes, as in `Readout.target`, and NaN for all others.
        content: Each node's nearest neighbours by content, by type. None when the model reads none.
        omitted: The total weight of the edges into each node that sampling left out.
        rows: For a sampled subgraph, each node's row within its type in the whole graph.
        hop_sizes: For a sampled subgraph, how many nodes of each type are at most 0, 1, ... hops from a seed.
    """

    features: dict[str, Matrix]
    labels: dict[str, NDArray[Any]]
    edges: dict[str, EdgeMatrix]
    content: dict[str, EdgeMatrix] | None = None
    omitted: dict[str, NDArray[Any]] = field(default_factory=dict)
    rows: dict[str, NDArray[Any]] = field(default_factory=dict)
    hop_sizes: tuple[dict[str, int], ...] = ()

    @property
    def sizes(self) -> dict[str, int]:
        return {name: matrix.shape[0] for name, matrix in self.features.items()}


def entry_rows(matrix: sp.csr_array) -> NDArray[np.int32]:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))

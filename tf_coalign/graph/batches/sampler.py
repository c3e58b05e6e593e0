"""GraphSAGE's neighbour sampling, vectorised over CSR matrices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.graph.batches.subgraph import EdgeMatrix, Subgraph

Index = NDArray[Any]
Key = tuple[bool, str]  # whether an edge set is a content one, and its name

CONTENT_HOPS = 2  # further hops follow the given edges alone


def sample_entries(indptr: Index, nodes: Index, fanout: int, rng: np.random.Generator) -> tuple[Index, Index]:
    """At most `fanout` different entries of each node's row, and how many each node got.

    A longer row is cut into `fanout` runs, starting at a random place, and one entry is drawn from each. So
    every entry is equally likely, and the work does not grow with a hub's degree.
    """
    degree = (indptr[nodes + 1] - indptr[nodes]).astype(np.int64)
    taken = np.minimum(degree, fanout)
    place = np.arange(taken.sum()) - np.repeat(np.cumsum(taken) - taken, taken)
    length = np.repeat(degree, taken)
    cut = length > fanout
    low, high = place[cut] * length[cut] // fanout, (place[cut] + 1) * length[cut] // fanout
    turn = np.repeat(rng.integers(degree[degree > fanout]), fanout)
    place[cut] = (rng.integers(low, high) + turn) % length[cut]
    return np.repeat(indptr[nodes], taken) + place, taken


class Sampler:
    """Cuts the neighbourhood of some seeds out of a whole graph.

    A node appears once, however often it is reached. Sampled edges weigh more, so that they stand for their
    node's whole edge set; a node that was not expanded reports its edges' weight as `omitted`.
    """

    def __init__(self, whole: Subgraph) -> None:
        self.whole = whole
        self.edges: dict[Key, EdgeMatrix] = {(False, name): edges for name, edges in whole.edges.items()}
        self.edges |= {(True, name): edges for name, edges in (whole.content or {}).items()}
        self.degree = {name: np.zeros(size, np.float32) for name, size in whole.sizes.items()}
        for edges in whole.edges.values():
            self.degree[edges.target_type] += edges.matrix.sum(axis=1)

    def sample(self, seeds: Mapping[str, Index], fanout: Sequence[int], rng: np.random.Generator) -> Subgraph:
        """The seeds of each type, which must be unique, come first in it, in the order given."""
        sizes = self.whole.sizes
        nodes = {name: seeds.get(name, np.zeros(0, np.int64)) for name in sizes}
        expanded, hop_sizes = dict.fromkeys(sizes, 0), []
        drawn: dict[Key, list[tuple[Index, Index]]] = {key: [] for key in self.edges}
        for hop, count in enumerate(fanout):
            reached = {name: [np.zeros(0, np.int64)] for name in sizes}
            for key, edges in self.edges.items():
                frontier = nodes[edges.target_type][expanded[edges.target_type] :]
                wanted = 0 if key[0] and hop >= CONTENT_HOPS else count
                drawn[key].append(sample_entries(edges.matrix.indptr, frontier, wanted, rng))
                reached[edges.source_type].append(edges.matrix.indices[drawn[key][-1][0]])
            for name, found in reached.items():
                fresh = np.zeros(sizes[name], bool)
                fresh[np.concatenate(found)] = True
                fresh[nodes[name]] = False
                expanded[name], nodes[name] = len(nodes[name]), np.r_[nodes[name], np.flatnonzero(fresh)]
            hop_sizes.append(dict(expanded))
        local = {name: np.empty(size, np.int32) for name, size in sizes.items()}
        for name, kept in nodes.items():
            local[name][kept] = np.arange(len(kept))
        cut = {key: _cut(edges, drawn[key], nodes, local) for key, edges in self.edges.items()}
        content = {name: edges for (is_content, name), edges in cut.items() if is_content}
        return Subgraph(
            features={name: self.whole.features[name][kept] for name, kept in nodes.items()},
            labels={name: self.whole.labels[name][kept] for name, kept in nodes.items()},
            edges={name: edges for (is_content, name), edges in cut.items() if not is_content},
            content=None if self.whole.content is None else content,
            omitted={
                name: self.degree[name][kept] * (np.arange(len(kept)) >= expanded[name])
                for name, kept in nodes.items()
            },
            rows=nodes,
            hop_sizes=tuple(hop_sizes),
        )


def _cut(
    edges: EdgeMatrix, drawn: list[tuple[Index, Index]], nodes: dict[str, Index], local: dict[str, Index]
) -> EdgeMatrix:
    """The drawn entries as an edge set among the sampled nodes."""
    whole, targets = edges.matrix, nodes[edges.target_type]
    entries, taken = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
    expanded = targets[: len(taken)]
    stands_for = (whole.indptr[expanded + 1] - whole.indptr[expanded]) / np.maximum(taken, 1)
    weight = whole.data[entries] * np.repeat(stands_for.astype(np.float32), taken)
    indptr = np.full(len(targets) + 1, len(entries), np.int32)
    indptr[: len(taken)] = np.cumsum(taken) - taken
    shape = len(targets), len(nodes[edges.source_type])
    matrix = sp.csr_array((weight, local[edges.source_type][whole.indices[entries]], indptr), shape=shape)
    return EdgeMatrix(
        edges.source_type, edges.target_type, matrix, None if edges.rank is None else edges.rank[entries]
    )

"""The peer of `benchmarks.serving latency`: a two-layer GCN that finds neighbours in a CSR index.

`python serving_gcn.py FOLDER NEW_NODES WAY` answers each input line "SIZE COUNT" with the times of as many
requests. The new nodes are the last ones. They are already encoded and in the index, which is not timed.
The way "subgraph" computes both layers on two hops. "cached" stores both layers' inputs for all nodes, as our
exports do, and reads one hop.
"""

import json
import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from timing import turn
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_scipy_sparse_matrix

type Bags = tuple[np.ndarray, np.ndarray, np.ndarray]  # columns, each row's first entry, values


def rows_of(matrix: sp.csr_array, rows: np.ndarray) -> Bags:
    """Some rows of a CSR matrix. SciPy's own indexing spends longer on checks than one row takes."""
    starts = matrix.indptr[rows]
    lengths = matrix.indptr[rows + 1] - starts
    offsets = lengths.cumsum() - lengths
    entries = np.arange(lengths.sum()) + np.repeat(starts - offsets, lengths)
    return matrix.indices[entries].astype(np.int64), offsets, matrix.data[entries]


def product(bags: Bags, table: torch.Tensor) -> torch.Tensor:
    columns, offsets, values = map(torch.from_numpy, bags)
    return torch.nn.functional.embedding_bag(columns, table, offsets, mode="sum", per_sample_weights=values)


@torch.inference_mode()
def main(folder: Path, new_count: int, way: str) -> None:
    torch.set_num_threads(1)
    features = sp.csr_array(sp.load_npz(folder / "features_0.npz"))
    count, width = features.shape
    dense = torch.from_numpy(features.toarray()) if features.nnz > count * width / 2 else None
    edges = gcn_norm(torch.from_numpy(np.load(folder / "graph.npz")["edges"]), num_nodes=count)
    index = sp.csr_array(to_scipy_sparse_matrix(*edges, count))
    first, second = GCNConv(width, 32), GCNConv(32, 8)
    kernel = first.lin.weight.T.contiguous()

    def project(nodes: np.ndarray) -> torch.Tensor:
        return product(rows_of(features, nodes), kernel) if dense is None else dense[nodes] @ kernel

    def hidden(pooled: torch.Tensor) -> torch.Tensor:
        return second.lin((pooled + first.bias).relu())

    def subgraph(nodes: np.ndarray) -> torch.Tensor:
        near, *outer = rows_of(index, nodes)
        near, near_places = np.unique(near, return_inverse=True)
        far, *inner = rows_of(index, near)
        far, far_places = np.unique(far, return_inverse=True)
        return product((near_places, *outer), hidden(product((far_places, *inner), project(far))))

    projected = project(np.arange(count))
    states = hidden(product(rows_of(index, np.arange(count)), projected))

    def cached(nodes: np.ndarray) -> torch.Tensor:
        near, own = rows_of(index, nodes), torch.from_numpy(nodes)
        projected[own] = project(nodes)
        states[own] = hidden(product(near, projected))
        return product(near, states)

    new, logits = np.arange(count - new_count, count), {"subgraph": subgraph, "cached": cached}[way]
    torch.testing.assert_close(subgraph(new), cached(new))
    for line in sys.stdin:
        size, repeats = map(int, line.split())
        requests = new.reshape(-1, size)
        times = turn(lambda nodes: (logits(nodes) + second.bias).softmax(1).numpy(), requests, repeats)
        print(json.dumps(times), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])

"""The PyTorch Geometric side of the benchmarks: `python pyg.py JOB FOLDER [OPTIONS]` prints JSON."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from timing import seconds
from torch.nn import functional
from torch_geometric import nn, utils
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn.conv.gcn_conv import gcn_norm

Graph = SimpleNamespace


def load(folder: Path) -> Graph:
    with np.load(folder / "graph.npz") as arrays:
        graph = Graph(**{name: torch.from_numpy(arrays[name]) for name in arrays})
    graph.parts = [sp.load_npz(path) for path in sorted(folder.glob("features_*.npz"))]
    graph.count, graph.classes = len(graph.label), int(graph.label.max()) + 1
    return graph


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def gcn(graph: Graph, hidden: str) -> dict[str, float]:
    """Seconds per update, with a validation pass every ten, for each set-up that fits in memory."""
    x = sp.block_diag(graph.parts, format="csr", dtype=np.float32)
    index, weight = gcn_norm(graph.edges, num_nodes=graph.count)
    adjacencies = {"edge list": (index, weight), "CSR": (utils.to_torch_csr_tensor(index, weight),)}
    pointers, columns, values = (torch.from_numpy(part) for part in (x.indptr, x.indices, x.data))
    bags = pointers[:-1].long(), columns.long()

    def sparse(kernel: torch.Tensor, training: bool) -> torch.Tensor:
        return (
            torch.sparse_csr_tensor(pointers, columns, functional.dropout(values, 0.5, training), x.shape)
            @ kernel
        )

    def bag(kernel: torch.Tensor, training: bool) -> torch.Tensor:
        kept = functional.dropout(values, 0.5, training)
        return functional.embedding_bag(bags[1], kernel, bags[0], mode="sum", per_sample_weights=kept)

    projections = {"sparse": sparse, "embedding bag": bag}
    if x.nnz > 0.05 * np.prod(x.shape, dtype=float):
        whole = torch.from_numpy(x.toarray())
        projections["dense"] = lambda kernel, training: functional.dropout(whole, 0.5, training) @ kernel

    def time_one(project: Callable[..., torch.Tensor], adjacency: tuple[torch.Tensor, ...]) -> float:
        kernel = torch.nn.init.xavier_uniform_(torch.nn.Parameter(torch.empty(x.shape[1], int(hidden))))
        pool, second = nn.SimpleConv(), nn.GCNConv(int(hidden), graph.classes, normalize=False)
        optimizer = torch.optim.Adam([kernel, *second.parameters()], 0.01, weight_decay=5e-4, fused=True)

        def forward(training: bool) -> torch.Tensor:
            states = pool(project(kernel, training), *adjacency).relu()
            return second(functional.dropout(states, 0.5, training), *adjacency)

        def epoch() -> None:
            for _ in range(10):
                descend(
                    optimizer, functional.cross_entropy(forward(True)[graph.train], graph.label[graph.train])
                )
            with torch.no_grad():
                (forward(False)[graph.val].argmax(1) == graph.label[graph.val]).float().mean().item()

        return seconds(epoch, 5 if graph.count < 50_000 else 1) / 10

    return {f"{p}, {a}": time_one(projections[p], adjacencies[a]) for p in projections for a in adjacencies}


def gat(graph: Graph) -> dict[str, float]:
    """The fit of PyTorch Geometric's examples/gat.py: 200 epochs on dense features, each with its scores."""
    start = time.process_time()
    x = functional.normalize(torch.from_numpy(graph.parts[0].toarray()), p=1)
    first, second = nn.GATConv(x.shape[1], 8, 8, dropout=0.6), nn.GATConv(64, graph.classes, dropout=0.6)
    layers = torch.nn.ModuleList([first, second])
    optimizer = torch.optim.Adam(layers.parameters(), 0.005, weight_decay=5e-4)

    def forward(training: bool) -> torch.Tensor:
        layers.train(training)
        states = functional.elu(first(functional.dropout(x, 0.6, training), graph.edges))
        return second(functional.dropout(states, 0.6, training), graph.edges)

    scores = []
    for _ in range(200):
        descend(optimizer, functional.cross_entropy(forward(True)[graph.train], graph.label[graph.train]))
        with torch.no_grad():
            right = (forward(False).argmax(1) == graph.label).float()
        scores.append([right[nodes].mean().item() for nodes in (graph.train, graph.val, graph.test)])
    return {"fit": time.process_time() - start, "accuracy": max(scores, key=lambda epoch: epoch[1])[2]}


def all_pairs(graph: Graph) -> dict[str, float]:
    """Seconds for CoGL's Eq. 3 and Eq. 4, forward and backward."""
    x = torch.from_numpy(graph.parts[0].toarray())
    shapes = [(x.shape[1], 70), (70, 1), (x.shape[1], 30), (30, graph.classes)]
    w_p, w_c, w_1, w_2 = weights = [
        torch.nn.init.xavier_uniform_(torch.empty(shape)).requires_grad_() for shape in shapes
    ]

    def broadcast(p: torch.Tensor) -> torch.Tensor:
        return ((p[:, None] - p[None]).abs() @ w_c)[..., 0]

    def cdist(p: torch.Tensor) -> torch.Tensor:
        scaled, positive = p * w_c[:, 0], w_c[:, 0] > 0
        return torch.cdist(scaled[:, positive], scaled[:, positive], 1) - torch.cdist(
            scaled[:, ~positive], scaled[:, ~positive], 1
        )

    def step(form: Callable[[torch.Tensor], torch.Tensor]) -> None:
        a = form(x @ w_p).relu().softmax(1)
        torch.autograd.grad((a @ ((a @ (x @ w_1)).relu() @ w_2)).square().sum(), weights)

    return {form.__name__: seconds(lambda form=form: step(form), 2) for form in (broadcast, cdist)}


def hane(graph: Graph) -> dict[str, float]:
    """Seconds for a sampled epoch of a model of HANE's shape, with 25 and 10 neighbours in each relation."""
    data, sizes = HeteroData(), torch.tensor([part.shape[0] for part in graph.parts])
    starts, kind = sizes.cumsum(0) - sizes, torch.repeat_interleave(sizes)
    for number, part in enumerate(graph.parts):
        data[f"t{number}"].x = torch.from_numpy(part.toarray())
    for key in (
        torch.stack([kind[graph.edges[0]], graph.relation, kind[graph.edges[1]]]).unique(dim=1).T.tolist()
    ):
        chosen = (graph.relation == key[1]) & (kind[graph.edges[0]] == key[0])
        data[f"t{key[0]}", f"r{key[1]}", f"t{key[2]}"].edge_index = (
            graph.edges[:, chosen] - starts[[key[0], key[2]], None]
        )
    loader = NeighborLoader(data, [25, 10], input_nodes=("t0", graph.train), batch_size=512, shuffle=True)
    widths = [[part.shape[1] for part in graph.parts], [256] * len(graph.parts)]
    layers = torch.nn.ModuleList(
        torch.nn.ModuleList(torch.nn.Linear(w, 128, False) for w in ws) for ws in widths
    )
    head = torch.nn.Linear(256, graph.classes)
    optimizer = torch.optim.Adam([*layers.parameters(), *head.parameters()], 0.005, fused=True)

    def epoch(trim: bool) -> None:
        for batch in loader:
            parts, seeds = [batch[name].x for name in data.node_types], batch["t0"].batch_size
            counts = torch.tensor([len(part) for part in parts])
            start = dict(zip(data.node_types, (counts.cumsum(0) - counts).tolist(), strict=True))
            flat = [
                index + torch.tensor([[start[s]], [start[t]]])
                for (s, _, t), index in batch.edge_index_dict.items()
            ]
            (source, target), kinds = torch.cat(flat, 1), torch.repeat_interleave(counts)
            for layer in layers:
                own = g = torch.cat(
                    [linear(functional.dropout(part, 0.3)) for linear, part in zip(layer, parts, strict=True)]
                )
                if trim:  # computes only the nodes that the seeds still need
                    needed = torch.arange(len(g)) < seeds
                    if layer is layers[0]:
                        needed[source[target < seeds]] = True
                    place, kept = needed.cumsum(0) - 1, needed[target]
                    own, kinds, source, target = g[needed], kinds[needed], source[kept], place[target[kept]]
                sent = g.index_select(0, source)
                share = utils.softmax((own.index_select(0, target) * sent).sum(1), target, num_nodes=len(own))
                states = torch.cat([own, utils.scatter(share[:, None] * sent, target, dim_size=len(own))], 1)
                parts = states.relu().split(kinds.bincount(minlength=len(counts)).tolist())
                if trim:
                    source, target = place[source[target < seeds]], target[target < seeds]
            logits = head(functional.dropout(parts[0][:seeds], 0.3))
            descend(optimizer, functional.cross_entropy(logits, graph.label[batch["t0"].n_id[:seeds]]))

    return {
        "NeighborLoader": seconds(lambda: epoch(False), 2),
        "NeighborLoader, layers trimmed": seconds(lambda: epoch(True), 2),
    }


def sage(graph: Graph, seed: str, updates: str) -> dict[str, Any]:
    """GraphSAGE's test scores at its best validation epoch. It sees one node type and one relation."""
    from sklearn.metrics import f1_score  # here, so that the other jobs' commands do not pay for it

    torch.manual_seed(int(seed))
    data = Data(x=torch.from_numpy(sp.vstack(graph.parts).toarray()), edge_index=graph.edges, y=graph.label)
    model = nn.GraphSAGE(data.num_features, 128, 2, graph.classes, dropout=0.3)
    loader = NeighborLoader(data, [25, 10], input_nodes=graph.train, batch_size=512, shuffle=True)
    optimizer, adjacency = (
        torch.optim.Adam(model.parameters(), 0.005),
        utils.to_torch_csr_tensor(graph.edges, size=graph.count),
    )
    epochs = []
    for _ in range(-(-int(updates) // len(loader))):
        model.train()
        for batch in loader:
            logits = model(functional.dropout(batch.x, 0.3), batch.edge_index)[: batch.batch_size]
            descend(optimizer, functional.cross_entropy(logits, batch.y[: batch.batch_size]))
        with torch.no_grad():
            epochs.append(model.eval()(data.x, adjacency).argmax(1))
    best = max(epochs, key=lambda predicted: (predicted[graph.val] == graph.label[graph.val]).sum())
    scores = {
        f"{mean}_f1": f1_score(graph.label[graph.test], best[graph.test], average=mean)
        for mean in ("macro", "micro")
    }
    return {"test": scores}


if __name__ == "__main__":
    job = {job.__name__: job for job in (gcn, gat, all_pairs, hane, sage)}[sys.argv[1]]
    print(json.dumps(job(load(Path(sys.argv[2])), *sys.argv[3:])))

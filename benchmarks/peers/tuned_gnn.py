"""A tuned GraphSAGE: `python tuned_gnn.py FOLDER LABEL SCORE SEED BUDGET SETTINGS` prints JSON.

The model is that of Luo, Shi and Wu 2024, "Classic GNNs are strong baselines". Each layer is
`dropout(relu(norm(SAGEConv(x) + Linear(x))))`, and each full-batch update is followed by a validation pass.
It is arranged for a CPU, with the same function and gradients: the adjacency and its transpose are in CSR
form, a layer's two products with x are one, and the neighbours' mean of the features is computed once.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from job_tables import read_job, row_means
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from torch.nn import functional
from torch_geometric.nn import SAGEConv


class Pool(torch.autograd.Function):
    """A sparse product whose gradient reads a stored transpose. PyTorch's own transposes at each step."""

    @staticmethod
    def forward(context: Any, states: torch.Tensor, mean: torch.Tensor, transposed: torch.Tensor) -> Any:
        context.transposed = transposed
        return mean @ states

    @staticmethod
    def backward(context: Any, up: torch.Tensor) -> Any:
        return context.transposed @ up.contiguous(), None, None


class Layer(torch.nn.Module):
    def __init__(self, inputs: int, hidden: int, norm: str, dropout: float) -> None:
        super().__init__()
        self.conv, self.skip = SAGEConv(inputs, hidden), torch.nn.Linear(inputs, hidden)
        self.norm, self.dropout = getattr(torch.nn, norm)(hidden), dropout

    def forward(self, own: torch.Tensor, near: torch.Tensor) -> torch.Tensor:
        conv, skip = self.conv, self.skip
        states = functional.linear(own, conv.lin_r.weight + skip.weight, conv.lin_l.bias + skip.bias)
        states = self.norm(states.addmm_(near, conv.lin_l.weight.T)).relu_()
        if not self.training:
            return states
        # Several times quicker on a CPU than `functional.dropout`
        return states * torch.rand_like(states).ge_(self.dropout).div_(1 - self.dropout)


def _csr(matrix: sp.csr_array) -> torch.Tensor:
    matrix = matrix.sorted_indices()
    return torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data, matrix.shape)


def main(folder: str, label: str, score: str, seed: str, budget: str, settings: str) -> dict[str, Any]:
    """`curve` has the CPU seconds since the process began, and the scores, at each new best on validation."""
    job, given = read_job(Path(folder), label), json.loads(settings)
    torch.manual_seed(int(seed))
    x = job.numbers
    if job.text is not None:
        x = np.hstack([x, CountVectorizer(binary=True, dtype=np.float32).fit_transform(job.text).toarray()])
    classes, target = np.unique(job.target, return_inverse=True)
    mean = row_means(job.adjacency + sp.eye_array(len(x), dtype=np.float32))
    adjacency, inputs = (_csr(mean), _csr(mean.T.tocsr())), (torch.tensor(x), torch.tensor(mean @ x))
    widths = [x.shape[1], *[given["hidden"]] * given["layers"]]
    layers = [Layer(width, given["hidden"], given["norm"], given["dropout"]) for width in widths[:-1]]
    model = torch.nn.ModuleList([*layers, head := torch.nn.Linear(widths[-1], len(classes))])
    optimizer = torch.optim.Adam(model.parameters(), given["rate"], weight_decay=given["decay"], fused=True)

    def logits(*, training: bool) -> torch.Tensor:
        model.train(training)
        states = layers[0](*inputs)
        for layer in layers[1:]:
            states = layer(states, Pool.apply(states, *adjacency))
        return head(states)

    def measure(outputs: np.ndarray, split: str) -> float:
        truth, outputs = target[job.parts[split]], outputs[job.parts[split]]
        if score == "roc_auc":
            return float(roc_auc_score(truth, outputs[:, 1] - outputs[:, 0]))
        return float(np.mean(outputs.argmax(axis=1) == truth))

    curve, epochs, train = [], 0, job.parts["train"]
    while not epochs or (epochs < given["epochs"] and time.process_time() < float(budget)):
        optimizer.zero_grad()
        functional.cross_entropy(logits(training=True)[train], torch.tensor(target[train])).backward()
        optimizer.step()
        with torch.no_grad():
            outputs = logits(training=False).numpy()
        epochs, val = epochs + 1, measure(outputs, "val")
        if not curve or val > curve[-1]["val"]:
            curve.append({"cpu": time.process_time(), "val": val, "test": measure(outputs, "test")})
    return {"curve": curve, "epochs": epochs, "cpu": time.process_time()}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))

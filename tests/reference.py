"""The papers' equations as printed, on dense float64 matrices. It shares no code with the package."""

import numpy as np
import scipy.sparse as sp
from scipy.special import log_softmax, softmax


def dense(matrix):
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, np.float64)


def relu(x):
    return np.maximum(x, 0)


def adjacency(tables):
    """Every relation in both directions, with weights in units of the relation's median."""
    a = np.zeros((tables.node_count,) * 2)
    for r in tables.relations:
        if len(r.weight):
            source, target = (
                r.source + tables.span(r.source_type).start,
                r.target + tables.span(r.target_type).start,
            )
            np.add.at(a, (target, source), r.weight / np.median(r.weight))
            np.add.at(a, (source, target), r.weight / np.median(r.weight))
    return a


def normalised(a):
    looped = np.eye(len(a)) + a
    scale = np.diag(looped.sum(axis=1) ** -0.5)
    return scale @ looped @ scale


def row_means(a):
    """The matrix that takes each row's weighted mean. An empty row stays zero."""
    return a / np.maximum(a.sum(axis=1, keepdims=True), 1e-300)


def content_network(x, w_p, w_c, allowed):
    """CoGL's Eq. 3, over the allowed pairs."""
    p = x @ w_p
    return softmax(np.where(allowed, relu(np.abs(p[:, None] - p[None]) @ w_c), -np.inf), axis=1)


def two_layers(a, x, w_1, w_2):
    """CoGL's Eq. 4 and 6."""
    return a @ relu(a @ x @ w_1) @ w_2


def reconstruction(x, z):
    """CoGL's Eq. 5 over N squared, less the part that no weight changes."""
    return (np.sum((x @ x.T - z @ z.T) ** 2) - np.sum((x @ x.T) ** 2)) / len(x) ** 2


def cross_entropy(logits, labels):
    return -(labels * log_softmax(logits, axis=1)).sum(axis=1).mean()


def discriminate(x, w_1, b_1, w_2, b_2):
    return 1 / (1 + np.exp(-(relu(x @ w_1 + b_1) @ w_2 + b_2)[:, 0]))


def hane_layer(a, parts, kernels, attend):
    """HANE's Eq. 1 to 4, node by node."""
    g = np.vstack([f @ w for f, w in zip(parts, kernels, strict=True)])
    pooled = np.zeros_like(g)
    for i in range(len(g)):
        neighbours = np.flatnonzero(a[i])
        if len(neighbours):
            c = a[i, neighbours] * np.exp(attend * g[neighbours] @ g[i])
            pooled[i] = c / c.sum() @ g[neighbours]
    return relu(np.hstack([g, pooled]))


def slopes(function, weights, directions, step=1e-6):
    """The derivative along one direction for each weight, by central differences."""

    def moved(i, by):
        return function([w + by * directions[i] if j == i else w for j, w in enumerate(weights)])

    return np.array([(moved(i, step) - moved(i, -step)) / (2 * step) for i in range(len(weights))])

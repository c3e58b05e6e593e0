"""Exact t-SNE (van der Maaten and Hinton, 2008). For a few hundred points it beats Barnes-Hut by far."""

import numpy as np

from tf_coalign.tasks.base import Array

PERPLEXITY = 30
BISECTIONS = 16
STEPS = 200
EARLY_STEPS = 50  # in which attraction is exaggerated, so that clusters form
EXAGGERATION = 8


def affinities(vectors: Array) -> Array:
    """The symmetric `P`, from a Gaussian over each point's nearest neighbours of the set perplexity."""
    count, squares = len(vectors), np.einsum("ij,ij->i", vectors, vectors)
    distances = squares[:, None] + squares - 2 * vectors @ vectors.T
    np.fill_diagonal(distances, np.inf)
    near = np.argsort(distances, axis=1)[:, : min(3 * PERPLEXITY, count - 1)]
    gaps = np.take_along_axis(distances, near, axis=1).astype(float)
    gaps -= gaps[:, :1]
    log_precision, wanted = np.zeros((count, 1)), np.log(min(PERPLEXITY, count / 3))
    for step in range(BISECTIONS):
        scaled = gaps * np.exp(log_precision)
        weights = np.exp(-np.minimum(scaled, 60))
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * scaled).sum(axis=1, keepdims=True) / total
        log_precision += np.sign(entropy - wanted) * 10 / 2**step
    conditional = np.zeros((count, count), np.float32)
    np.put_along_axis(conditional, near, weights / total, axis=1)
    return (conditional + conditional.T) / (2 * count)


def tsne(vectors: Array) -> Array:
    """`[points, 2]` within the unit square, by gradient descent with momentum and adaptive gains."""
    count = len(vectors)
    if count < 2:
        return np.full((count, 2), 0.5)
    attraction, ones = affinities(vectors), np.ones((count, 1), np.float32)
    points = np.random.default_rng(0).normal(0, 0.01, (count, 2)).astype(np.float32)
    velocity, gains = np.zeros_like(points), np.ones_like(points)
    kernel, forces = np.empty((2, count, count), np.float32)
    for step in range(STEPS):
        exaggeration, momentum = (EXAGGERATION, 0.5) if step < EARLY_STEPS else (1, 0.8)
        squares = np.square(points).sum(axis=1, keepdims=True)
        left, right = np.hstack([-2 * points, squares + 1, ones]), np.hstack([points, ones, squares])
        np.reciprocal(np.matmul(left, right.T, out=kernel), out=kernel)  # 1 / (1 + distance ** 2)
        np.fill_diagonal(kernel, 0)
        np.multiply(kernel, -1 / (exaggeration * (kernel @ ones).sum()), out=forces)
        forces += attraction
        forces *= kernel
        pulled = forces @ np.hstack([points, ones])
        gradient = pulled[:, 2:] * points - pulled[:, :2]
        gains = np.where(gradient * velocity < 0, gains + 0.2, np.maximum(0.8 * gains, 0.01))
        velocity = momentum * velocity - count / 2 * gains * gradient
        points += velocity
    return (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)

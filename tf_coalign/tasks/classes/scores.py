"""Metrics of classes. Those that run after every epoch are NumPy, since scikit-learn's checks cost more."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_coalign.tasks.base import Array

CALIBRATION_BINS = 15


def ranking_counts(truth: Array, scores: Array) -> tuple[Array, Array, Array]:
    """For each distinct score from the highest: itself, and the true and false positives that reach it."""
    order = np.argsort(-scores)
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(truth[order], dtype=np.float64)[last]
    return scores[order][last], hits, last + 1 - hits


def roc_auc(truth: Array, scores: Array) -> float:
    """The chance that a positive node outranks a negative one. It is one half if either kind is absent."""
    _, hits, false = ranking_counts(truth, scores)
    pairs = hits[-1] * false[-1]
    return float(np.trapezoid(np.r_[0, hits], np.r_[0, false]) / pairs) if pairs else 0.5


def average_precision(truth: Array, scores: Array) -> float:
    """The mean of the precision at each positive node, or zero without any."""
    _, hits, false = ranking_counts(truth, scores)
    return float(np.diff(hits, prepend=0) @ (hits / (hits + false)) / max(hits[-1], 1))


def mean_average_precision(truth: Array, scores: Array) -> float:
    """The mean of `average_precision` over the columns that have a positive node."""
    found = [average_precision(truth[:, k], scores[:, k]) for k in np.flatnonzero(truth.any(axis=0))]
    return float(np.mean(found)) if found else 0.0


def calibration_error(confidence: Array, correct: Array) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins.ravel(), (confidence - correct).ravel())).sum() / confidence.size)


def decision_scores(truth: sp.csr_array, chosen: Any, names: Sequence[str] = ()) -> dict[str, Any]:
    """Accuracy, which counts exact matches, and F1. With `names`, also each class's own scores.

    Args:
        truth: Boolean `[nodes, classes]`. It may have further columns than `chosen`, which are missed.
    """
    chosen = sp.csr_array(chosen)
    chosen.resize(truth.shape)
    hits, support, given = (part.sum(axis=0) for part in (truth * chosen, truth, chosen))
    precision, recall = hits / np.maximum(given, 1), hits / np.maximum(support, 1)
    f1, occurring = 2 * hits / np.maximum(support + given, 1), support + given > 0
    scores = {
        "accuracy": float(np.mean(np.diff((truth != chosen).indptr) == 0)),
        "balanced_accuracy": float(recall.sum() / max(np.count_nonzero(support), 1)),
        "macro_f1": float(f1.sum() / max(occurring.sum(), 1)),
        "micro_f1": float(2 * hits.sum() / max(support.sum() + given.sum(), 1)),
    }
    by_class = {
        name: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(n)}
        for name, p, r, f, n in zip(names, precision, recall, f1, support, strict=False)
    }
    return {**scores, "nodes": truth.shape[0], "classes": by_class} if names else scores


def one_hot(numbers: Array, classes: int) -> sp.csr_array:
    """Class numbers as boolean sparse rows."""
    rows = np.arange(len(numbers) + 1)
    return sp.csr_array((np.ones(len(numbers), bool), numbers, rows), shape=(len(numbers), classes))

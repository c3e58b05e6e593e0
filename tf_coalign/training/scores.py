"""How good predictions are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn import metrics

Array = NDArray[Any]

CALIBRATION_BINS = 15
SCALES = 2.0 ** np.arange(-2, 5.1, 0.5)
LOSS_WEIGHT = 0.5


def calibration_error(confidence: Array, correct: Array) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins.ravel(), (confidence - correct).ravel())).sum() / confidence.size)


def average_precision(truth: Array, scores: Array) -> float:
    """The mean over the labels that occur."""
    found = [
        metrics.average_precision_score(truth[:, i], scores[:, i]) for i in np.flatnonzero(truth.any(axis=0))
    ]
    return float(np.mean(found)) if found else 0.0


def score_split(
    truth: Array, probabilities: Array, decided: Array, names: Sequence[str], *, multi_label: bool
) -> dict[str, Any]:
    """All scores of one split, as fractions. For multi-label targets, accuracy counts exact matches.

    Args:
        truth: Boolean `[nodes, len(names)]`. It may have further classes than the model, which are missed.
    """
    missing = [(0, 0), (0, truth.shape[1] - decided.shape[1])]
    probabilities, decided = np.pad(probabilities, missing), np.pad(decided, missing)
    pair = sp.csr_array(truth), sp.csr_array(decided)  # scikit-learn is slow to check dense ones
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        *pair, average=None, zero_division=0
    )
    occurring, correct = (truth | decided).any(axis=0), (truth == decided).all(axis=1)
    scores = {
        "accuracy": float(correct.mean()),
        "macro_f1": float(f1[occurring].mean()) if occurring.any() else 0.0,
        "micro_f1": float(metrics.f1_score(*pair, average="micro", zero_division=0)),
        "calibration_error": calibration_error(
            *((probabilities, truth) if multi_label else (probabilities.max(axis=1), correct))
        ),
        "nodes": len(truth),
        "classes": {
            name: {
                "precision": float(precision[i]),
                "recall": float(recall[i]),
                "f1": float(f1[i]),
                "support": int(support[i]),
            }
            for i, name in enumerate(names)
        },
    }
    return {**scores, "average_precision": average_precision(truth, probabilities)} if multi_label else scores


def validation_scores(truth: Array, logits: Array, *, multi_label: bool) -> dict[str, float]:
    """What training goes by. `score` picks the best step and recipe; `quality` is its plain part.

    Accuracy on a few hundred nodes is noisy, so `score` also subtracts the cross-entropy, which is steadier.
    That is taken at the best temperature, since being under-confident is a virtue of some recipes.
    """
    if multi_label:
        quality = average_precision(truth, logits)
        loss = float((np.logaddexp(0, logits) - truth * logits).mean())
    else:
        quality = float(truth[np.arange(len(truth)), logits.argmax(axis=1)].mean())
        loss = min(
            float(-(log_softmax(logits * scale, axis=1) * truth).sum(axis=1).mean()) for scale in SCALES
        )
    return {"quality": quality, "loss": loss, "score": quality - LOSS_WEIGHT * loss}

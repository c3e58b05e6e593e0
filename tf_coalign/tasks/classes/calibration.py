"""Fits the weights of the `Calibration` layer to the validation nodes."""

import numpy as np
from scipy.special import expit, log_softmax, softmax

from tf_coalign.tasks.base import Array
from tf_coalign.tasks.classes.scores import ranking_counts

SCALE_PRIOR = 0.25  # precision of the log scale; it keeps a perfect validation score from meaning certainty
SHIFT_PRIOR = 4.0  # precision of a class's shift; a handful of nodes hardly moves it
MOST_DOUBT = 0.2
LEAST_POSITIVES = 10  # a label with fewer in validation shares one threshold with the others


def fit_scale_and_shift(truth: Array, logits: Array, *, multi_label: bool) -> tuple[float, Array]:
    """One temperature and a shift for each class, by penalised maximum likelihood."""
    from scipy.optimize import minimize  # slow to load, and reading tables does not need it

    counted = np.ones(len(truth), bool) if multi_label else truth.any(axis=1)
    truth, logits = truth[counted].astype(float), logits[counted].astype(float)
    priors = np.r_[SCALE_PRIOR, np.full(truth.shape[1], SHIFT_PRIOR)]

    def loss(values: Array) -> tuple[float, Array]:
        scaled = np.exp(values[0]) * logits
        shifted = scaled + values[1:]
        if multi_label:
            total, error = (np.logaddexp(0, shifted) - truth * shifted).sum(), expit(shifted) - truth
        else:
            logs = log_softmax(shifted, axis=1)
            total, error = -(truth * logs).sum(), np.exp(logs) - truth
        return total + priors @ values**2 / 2, np.r_[
            (error * scaled).sum(), error.sum(axis=0)
        ] + priors * values

    best = minimize(loss, np.zeros(len(priors)), jac=True, method="L-BFGS-B").x
    return float(np.exp(best[0])), best[1:]


def fit_doubt(truth: Array, logits: Array) -> tuple[float, float]:
    """A further scale, and the share of labels that are as good as random. Neither changes a decision.

    Some labels are wrong however clear the evidence, which no temperature can express.
    """
    from scipy.optimize import minimize

    logits = logits.astype(float)

    def loss(values: Array) -> float:
        given = softmax(np.exp(values[0]) * logits, axis=1)[truth]
        return (
            SCALE_PRIOR * values[0] ** 2 / 2
            - np.log((1 - values[1]) * given + values[1] / truth.shape[1]).sum()
        )

    best = minimize(loss, [0.0, 0.01], bounds=[(0, 1), (1e-6, MOST_DOUBT)]).x
    return float(np.exp(best[0])), float(best[1])


def fit_thresholds(truth: Array, probabilities: Array) -> Array:
    """For each label, the threshold of best F1, drawn halfway toward the one that is best for all labels."""
    shared = best_threshold(truth.ravel(), probabilities.ravel(), "f1")[0]
    own = [
        best_threshold(is_true, column, "f1")[0] if is_true.sum() >= LEAST_POSITIVES else shared
        for is_true, column in zip(truth.T, probabilities.T, strict=True)
    ]
    return (np.array(own) + shared) / 2


def best_threshold(truth: Array, probabilities: Array, metric: str) -> tuple[float, float]:
    """The threshold that is best for a metric of one class against the rest, and the metric's value there.

    It lies halfway between the last probability that is accepted and the next.
    """
    if not truth.any():
        return 0.5, 0.0
    levels, hits, false = ranking_counts(truth, probabilities)
    positives, negatives = hits[-1], false[-1]
    f1, rejected = 2 * hits / (hits + false + positives), negatives - false
    values = {
        "f1": f1,
        "macro_f1": f1 / 2 + rejected / np.maximum(rejected + positives - hits + negatives, 1),
        "balanced_accuracy": (hits / positives + rejected / max(negatives, 1)) / 2,
    }[metric]
    last = int(values.argmax())
    return float(np.r_[levels, 0.0][last : last + 2].mean()), float(values[last])

"""Small linear models in NumPy. Importing scikit-learn's would take longer than the whole report."""

import numpy as np
from scipy.special import expit
from threadpoolctl import ThreadpoolController

from tf_coalign.tasks.base import Array

PENALTY = 3.0  # suits blocks of features whose rows have length one
NEWTON_STEPS = 25

# For functions of many small products. On a busy machine, BLAS threads that wait for each other take 20 times
# as long over them.
one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


def unit_length(rows: Array) -> Array:
    """Each row scaled to length one. Rows of zeros stay."""
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12)[:, None]


def _inverse_gram(features: Array) -> Array:
    return np.linalg.inv(features.T @ features + PENALTY * np.eye(features.shape[1])).astype(features.dtype)


def ridge(features: Array, targets: Array) -> Array:
    """The coefficients of ridge regression, `[features, targets]`."""
    return _inverse_gram(features) @ (features.T @ targets)


def leave_one_out(features: Array, targets: Array) -> Array:
    """What ridge regression on all other rows predicts for each row, in closed form."""
    solved = features @ _inverse_gram(features)
    leverage = np.einsum("ij,ij->i", solved, features)[:, None]
    return (solved @ (features.T @ targets) - leverage * targets) / (1 - leverage)


def logistic_regression(features: Array, positive: Array) -> tuple[Array, float]:
    """The coefficients and the intercept, by Newton's method.

    Both classes weigh the same, and the coefficients of the standardised features have a unit normal prior.
    """
    mean, deviation = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
    deviation[deviation < 1e-9] = 1
    rows = np.c_[(features - mean) / deviation, np.ones(len(features))]
    weights = 0.5 / np.where(positive, positive.mean(), 1 - positive.mean())
    prior, fit = np.r_[np.ones(len(mean)), 0], np.zeros(rows.shape[1])
    for _ in range(NEWTON_STEPS):
        predicted = expit(rows @ fit)
        gradient = (weights * (predicted - positive)) @ rows + prior * fit
        hessian = (rows.T * (weights * predicted * (1 - predicted))) @ rows + np.diag(prior + 1e-9)
        fit -= (step := np.linalg.solve(hessian, gradient))
        if np.abs(step).max() < 1e-3:
            break
    return fit[:-1] / deviation, float(fit[-1] - mean @ (fit[:-1] / deviation))

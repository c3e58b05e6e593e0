"""Chooses a node type's tabular features, and the quantiles at which their piecewise-linear bins meet."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.graph.batches.subgraph import Matrix

NARROW = 64  # a column with at most this many features, such as a small category, is tabular
MOST_FEATURES = 128
BINS = 12
MOST_BINS = 512  # of all features together
SAMPLED_ROWS = 20_000


def quantile_bins(features: Matrix, columns: Sequence[str], numeric: NDArray[np.bool_]) -> list[list[Any]]:
    """For each tabular feature that varies, in ascending order: its index, then its distinct quantiles.

    Args:
        columns: The source column of each feature.
        numeric: Whether each feature is a measurement.
    """
    codes = pd.factorize(np.array(columns, object))[0]
    widths = np.bincount(codes)[codes]
    tabular = np.flatnonzero(numeric | (widths <= NARROW))
    chosen = np.sort(tabular[np.argsort(widths[tabular], kind="stable")[:MOST_FEATURES]])
    if not len(chosen):
        return []
    sample = features[:: -(-features.shape[0] // SAMPLED_ROWS)][:, chosen]
    levels = np.linspace(0, 1, min(BINS, MOST_BINS // len(chosen)) + 1)
    quantiles = np.quantile(
        sample.toarray() if sp.issparse(sample) else sample, levels, axis=0, method="lower"
    )
    knots = [
        [int(index), *np.unique(column).tolist()] for index, column in zip(chosen, quantiles.T, strict=True)
    ]
    return [row for row in knots if len(row) > 2]

"""Sorts targets into the groups that a stratified split shares out."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.tasks.base import Targets

QUANTILES = 10
SMALLEST_QUANTILE = 10  # nodes; fewer cannot be shared out evenly


def has_target(targets: Targets) -> NDArray[np.bool_]:
    """Which rows hold a class or a number. A multi-label node may be labelled and hold neither."""
    return np.diff(targets.indptr) > 0 if sp.issparse(targets) else ~np.isnan(targets[:, 0])


def strata(targets: Targets) -> NDArray[np.intp]:
    """Each row's rarest class, with one more stratum for rows without any; or its number's quantile."""
    if not sp.issparse(targets):
        count = int(np.clip(len(targets) // SMALLEST_QUANTILE, 1, QUANTILES))
        edges = np.quantile(targets, np.arange(1, count) / count) if count > 1 else np.zeros(0)
        return np.searchsorted(edges, targets[:, 0])
    rows, classes = targets.nonzero()
    if (rows[1:] == rows[:-1]).any():
        by_rarity = np.lexsort((classes, np.bincount(classes)[classes], rows))
        rows, first = np.unique(rows[by_rarity], return_index=True)
        classes = classes[by_rarity][first]
    found = np.full(targets.shape[0], targets.shape[1])
    found[rows] = classes
    return found

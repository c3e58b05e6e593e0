"""Maps a target to a scale on which it is roughly standard normal, so that users need take no logarithms."""

import numpy as np
from scipy.special import ndtri

from tf_coalign.tasks.base import Array

LEVELS = np.linspace(0.02, 0.98, 49)  # a few wild values lie beyond these quantiles, and decide nothing
BENDS = 4.0 ** np.arange(3, -7, -1)  # in units of the targets' deviation; the first is as good as linear
LEAST_GAIN = 0.002  # in correlation with normal quantiles, for a sharper bend to be worth it
MOSTLY_EQUAL = 0.9  # with this share at one value, as a rule zero, the quantiles say too little of the rest


def fit_scaling(values: Array) -> tuple[float, float, float, float]:
    """`centre`, `spread`, `mean` and `deviation` of `z = (asinh((y - centre) / spread) - mean) / deviation`.

    asinh is linear within a spread of the centre and logarithmic beyond, on both sides. So one family covers
    plain, log-normal and heavy-tailed targets of either sign. The member whose quantiles are most nearly
    normal is chosen.
    """
    quantiles, usual = np.quantile(values, LEVELS), float(np.median(values))
    if np.mean(values == usual) >= MOSTLY_EQUAL:  # nine in ten of the other values then lie within z = 2
        others = np.abs(values[values != usual] - usual)
        return usual, float(np.quantile(others, 0.9)) if len(others) else 1.0, 0.0, float(np.arcsinh(1) / 2)
    best, normal = (-np.inf, 0.0, 1.0), ndtri(LEVELS)
    for spread in BENDS * quantiles.std():
        for centre in (np.median(quantiles), 0.0):
            if abs(quantiles.mean() - centre) < 100 * quantiles.std():
                fit = np.corrcoef(np.arcsinh((quantiles - centre) / spread), normal)[0, 1]
                best = (fit, centre, spread) if fit > best[0] + LEAST_GAIN else best
    _, centre, spread = best
    bent = np.arcsinh((quantiles - centre) / spread)
    return float(centre), float(spread), float(bent.mean()), float(bent.std() / normal.std())

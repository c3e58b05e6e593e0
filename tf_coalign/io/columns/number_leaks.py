"""Signs that a column gives a regression target away."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.io.columns.leak_evidence import COPY, SAMPLE_ROWS, LeakEvidence, correlations

FEWEST_ROWS = 12
FEWEST_REPEATS = 10
COPY_DESCENTS = 0.1  # by the target's order, a copy falls at most this often for each time that it rises
EXACT, CLOSE, COARSE, ONE_STEP = 0.9999, 0.97, 0.85, 0.7  # correlations
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")


class NumberLeaks(LeakEvidence):
    """Compares columns with a number by rank, which a change of scale, a logarithm or rounding keeps."""

    def __init__(self, rows: NDArray[np.intp], targets: NDArray[np.float64]) -> None:
        sample = np.random.default_rng(0).choice(len(rows), min(len(rows), SAMPLE_ROWS), replace=False)
        self.rows, self.targets = rows[sample], targets[sample]
        self.codes = _ranks(self.targets)

    def distance(self, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
        return np.abs(first - second)

    def of_numbers(self, values: NDArray[np.float64]) -> str | None:
        filled = ~np.isnan(values)
        values, targets = values[filled], self.targets[filled]
        if len(values) < FEWEST_ROWS or np.count_nonzero(values != np.median(values)) < FEWEST_REPEATS / 2:
            return None
        by_rank = _correlation(_ranks(values), _ranks(targets))
        likeness = max(abs(by_rank), abs(_correlation(values, targets)))
        if likeness < ONE_STEP:
            return None
        values = values * np.sign(by_rank)
        order = np.lexsort((values, targets))
        steps = np.diff(values[order])[np.diff(targets[order]) > 0]
        rises = (steps > 0).sum()
        monotone = (steps < 0).sum() <= COPY_DESCENTS * rises
        if abs(by_rank) >= EXACT or (monotone and rises > 1 and likeness >= COARSE):
            return COPY
        return (
            "it rises or falls with the label almost exactly" if monotone or abs(by_rank) >= CLOSE else None
        )

    def of_categories(self, values: NDArray[np.intp], blank: NDArray[np.bool_]) -> str | None:
        values, ranks = pd.factorize(values[~blank])[0], self.codes[~blank]
        sizes = np.bincount(values)
        repeats = len(values) - len(sizes)
        if repeats < max(FEWEST_REPEATS, len(values) / 2) or len(sizes) < 2:
            return None
        within = ((ranks - (np.bincount(values, ranks) / sizes)[values]) ** 2).sum() / repeats
        if within == 0 and len(np.unique(ranks)) == len(sizes):
            return COPY
        return "nodes that share its value have nearly the same label" if within < ranks.var() / 15 else None

    def of_text(self, text: list[str]) -> str | None:
        numbers = [{float(word.replace(",", "")) for word in NUMBER.findall(cell)} for cell in text]
        # The next node's label is the control, since small numbers are in many texts.
        own, control = (
            sum(target in found for target, found in zip(targets, numbers, strict=False))
            for targets in (np.abs(self.targets), np.roll(np.abs(self.targets), 1))
        )
        return "it holds the label's number" if own - control >= max(FEWEST_ROWS, len(text) / 2) else None

    def of_vector(self, matrix: Any) -> str | None:
        if matrix.shape[0] < 2 * FEWEST_ROWS:
            return None
        likeness = np.abs(correlations(matrix, self.codes[: matrix.shape[0], None]))[:, 0]
        part = matrix[:, [int(likeness.argmax())]]
        values = np.full(len(self.rows), np.nan)
        values[: matrix.shape[0]] = (part if isinstance(part, np.ndarray) else part.toarray())[:, 0]
        return "part of it is a copy of the label" if self.of_numbers(values) == COPY else None


def _ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return pd.Series(values).rank().to_numpy()


def _correlation(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    return float(correlations((first - first.mean())[:, None], (second - second.mean())[:, None])[0, 0])

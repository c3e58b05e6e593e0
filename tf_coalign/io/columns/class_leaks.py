"""Signs that a column gives classes away."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import entr

from tf_coalign.io.columns.leak_evidence import (
    COPY,
    SAMPLE_ROWS,
    SCREEN_ROWS,
    LeakEvidence,
    correlations,
    repeats_often,
)
from tf_coalign.io.raw_table import take_text
from tf_coalign.io.tables import Column
from tf_coalign.tasks import Task

# Errors are counted as a share of those that guessing the commonest class makes.
COPY_ERRORS, SUSPECT_ERRORS, THRESHOLD_ERRORS = 0.1, 0.25, 0.02
FLAG_ERRORS = 0.15  # as a share of the class's size, for one column of a one-hot copy
FEWEST_REPEATS = 10
LEAST_INFORMATION = 7.0  # nats in the labels that a column matches; less can be matched by chance
FEWEST_MEASUREMENTS = 100
FEWEST_WORDS = 5
RUN = 4  # the screen takes this many rows of each class in turn
MOST_CLASSES = 512  # the commonest, whose flags are looked for
WORD = re.compile(r"[^\W_]+")
ONE_CLASS = "it marks the nodes of one class"


class ClassLeaks(LeakEvidence):
    """Compares columns with classes. A node's set of labels counts as one class."""

    def __init__(self, rows: NDArray[np.intp], targets: sp.csr_array, task: Task) -> None:
        rng = np.random.default_rng(0)
        codes = pd.factorize(targets @ rng.integers(2**40, size=targets.shape[1]))[0]
        # The screen takes rows from each class in turn, so that it holds the rare classes too.
        chance = rng.random(len(rows))
        pool = np.flatnonzero(chance * np.bincount(codes)[codes] < SCREEN_ROWS)
        pool = pool[np.argsort(chance[pool])]
        turn = pd.Series(codes[pool]).groupby(codes[pool]).cumcount().to_numpy() // RUN
        self.screened = max(SCREEN_ROWS, RUN * min(task.width, MOST_CLASSES))
        first = rng.permutation(pool[np.lexsort((codes[pool], turn))[: self.screened]])
        rest = np.setdiff1d(np.flatnonzero(chance * len(rows) < SAMPLE_ROWS), first, assume_unique=True)
        sample = np.concatenate([first, rng.permutation(rest)])
        self.rows, self.codes = rows[sample], pd.factorize(codes[sample])[0]
        targets = targets[sample]
        common = np.argsort(-targets.sum(axis=0)[: task.width], kind="stable")[:MOST_CLASSES]
        self.targets, self.classes = targets[:, common], [task.classes[k] for k in common]
        self.exclusive = task.exclusive

    def findings(self, columns: Mapping[str, Column]) -> dict[str, str]:
        """Adds the flags of single classes. They are a one-hot copy if they cover half of the classes."""
        found = super().findings(columns)
        if self.exclusive and len(self.classes) <= 2:
            return found
        flags = self._flags(columns)
        covered = set(flags.values())
        one_hot = not self.exclusive or (len(covered) > 1 and 2 * len(covered) >= len(self.classes))
        for name, k in flags.items():
            named = set(WORD.findall(self.classes[k].lower())) <= set(WORD.findall(name.lower()))
            if one_hot or self.targets[:, [k]].sum() >= FEWEST_WORDS:
                found[name] = COPY if one_hot or (named and len(self.classes[k]) > 2) else ONE_CLASS
        return {name: found[name] for name in columns if name in found}

    def distance(self, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
        return first != second

    def of_numbers(self, values: NDArray[np.float64]) -> str | None:
        blank, same = np.isnan(values), pd.factorize(values, use_na_sentinel=False)[0]
        is_code = repeats_often(same) or (values[~blank] % 1 == 0).all()
        if is_code and (found := self.of_categories(same, blank)):
            return found
        codes = self.codes[~blank]
        if len(codes) < FEWEST_MEASUREMENTS or _information(codes) < 2 * LEAST_INFORMATION:
            return None
        sizes, ordered = np.bincount(codes), codes[np.argsort(values[~blank], kind="stable")]
        borders = np.count_nonzero(np.diff(ordered)) - (np.count_nonzero(sizes) - 1)
        separates = borders <= THRESHOLD_ERRORS * (len(codes) - sizes.max())
        return "each class has its own range of it" if separates else None

    def of_categories(self, values: NDArray[np.intp], blank: NDArray[np.bool_]) -> str | None:
        """A blank may be a gap in a copy, or stand for a class, so both are tried."""
        found = {_agreement(values[~blank], self.codes[~blank])}
        if blank.any():
            found.add(_agreement(values, self.codes))
        return COPY if COPY in found else next(iter(found - {None}), None)

    def of_text(self, text: list[str]) -> str | None:
        """Looks for words that hardly occur outside one class, and are its name or in most of its nodes."""
        words = pd.Series([set(WORD.findall(cell)) for cell in text]).explode().dropna()
        codes, distinct = words.factorize()
        has = sp.csr_array((np.ones(len(codes)), (codes, words.index)), (len(distinct), len(text)))
        targets = self.targets[: len(text)]
        sizes, both = targets.sum(axis=0), (has @ targets).tocoo()
        strays = 1 - both.data / has.sum(axis=1)[both.row]
        sure = (both.data >= FEWEST_WORDS) & (strays < COPY_ERRORS * (1 - sizes[both.col] / len(text)))
        sure &= both.data * np.log(len(text) / sizes[both.col]) >= LEAST_INFORMATION
        marked = {
            k
            for word, k, count in zip(both.row[sure], both.col[sure], both.data[sure], strict=True)
            if count >= sizes[k] * (0.25 if distinct[word] in WORD.findall(self.classes[k].lower()) else 0.8)
        }
        if marked and 2 * len(marked) >= (sizes >= FEWEST_WORDS).sum():
            return "it holds words that name the class or settle it"
        return None

    def of_vector(self, matrix: Any) -> str | None:
        rows = matrix.shape[0]
        matches = np.abs(correlations(matrix, self.targets[:rows])) >= 1 - FLAG_ERRORS / 2
        if _information(self.codes[:rows]) < 4 * LEAST_INFORMATION or matches.any(axis=0).mean() < 0.5:
            return None
        parts = matrix[:, np.flatnonzero(matches.any(axis=1))]
        if len(np.unique(parts.toarray() if sp.issparse(parts) else parts)) > 3:  # 0, 1 and NaN
            return None
        return COPY if matches.any(axis=1).mean() > 0.5 else "part of it is a one-hot copy of the label"

    def _flags(self, columns: Mapping[str, Column]) -> dict[str, int]:
        """The columns of two values that tell one class from the rest, each with that class."""
        head = self.rows[: self.screened]
        flags = {name: flag for name, c in columns.items() if (flag := _as_flag(c, head)) is not None}
        if not flags or _information(self.codes) < LEAST_INFORMATION or len(self.rows) <= FEWEST_REPEATS:
            return {}
        likeness = np.abs(correlations(np.column_stack(list(flags.values())), self.targets[: len(head)]))
        found = {}
        for name, k, r in zip(flags, likeness.argmax(axis=1), likeness.max(axis=1), strict=True):
            if r > 0.6 and (flag := _as_flag(columns[name], self.rows)) is not None:
                truth = self.targets[:, [k]].toarray()[:, 0]
                # Rows where a flag of 0 and 1 is blank are gaps in the copy.
                known = ~np.isnan(flag)
                truth, errors = truth[known], (flag[known] != truth[known]).sum()
                smaller = min(truth.sum(), (~truth).sum())
                enough = smaller >= (1 if self.exclusive else FEWEST_WORDS)
                if enough and min(errors, len(truth) - errors) <= FLAG_ERRORS * smaller:
                    found[name] = int(k)
        return found


def _as_flag(column: Column, rows: NDArray[np.intp]) -> NDArray[np.float64] | None:
    """1 for the rarer of two values, 0 for the other, and NaN for a gap. Beside a lone value, gaps are 0."""
    if column.cells == "numbers":
        values = column.values[rows]
    elif column.kind == "category":
        codes, distinct = take_text(column.values, rows).factorize()
        values = np.where((distinct == "")[codes], np.nan, codes)
    else:
        return None
    gap = np.isnan(values)
    if gap.all():
        return None
    low, high = values == np.fmin.reduce(values), values == np.fmax.reduce(values)
    if not (low | high | gap).all():
        return None
    if (low & high).any():
        return high.astype(np.float64) if gap.any() else None
    return np.where(gap, np.nan, high if high.sum() <= low.sum() else low)


def _information(codes: NDArray[np.intp]) -> float:
    return float(len(codes) * entr(np.bincount(codes) / max(len(codes), 1)).sum())


def _errors(given: NDArray[np.intp], wanted: NDArray[np.intp]) -> float:
    """The error rate of guessing `wanted` from `given`, over that of guessing without it."""
    width = wanted.max() + 1
    pairs, counts = np.unique(given * width + wanted, return_counts=True)
    commonest = np.zeros(given.max() + 1, np.intp)
    np.maximum.at(commonest, pairs // width, counts)
    # The first row of each value is right by construction, and does not count.
    rate = (len(given) - commonest.sum()) / max(len(given) - int(np.count_nonzero(commonest)), 1)
    guessing = 1 - np.bincount(wanted).max() / len(wanted)
    return float(rate / guessing) if guessing else np.inf


def _agreement(values: NDArray[np.intp], codes: NDArray[np.intp]) -> str | None:
    """`COPY` if values and classes map nearly one to one, or a reason if a value nearly settles the class."""
    sizes = np.bincount(values)
    shared = sizes[values] > 1
    if len(values) - np.count_nonzero(sizes) < FEWEST_REPEATS or shared.mean() < 0.5:
        return None
    errors = _errors(values[shared], codes[shared])
    if errors > SUSPECT_ERRORS or _information(codes[shared]) < LEAST_INFORMATION:
        return None
    if errors <= COPY_ERRORS and _errors(codes, values) <= COPY_ERRORS:
        return COPY
    return "nodes that share its value nearly always share their class"

"""What the search for leaks shares between tasks: a sample of rows, and a quick screen for wide tables."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.io.raw_table import take_text
from tf_coalign.io.tables import Column
from tf_coalign.tasks.raw_targets import PLACEHOLDERS

COPY = "it is a copy of the label"
SAMPLE_ROWS = 20_000
SCREEN_ROWS = 512
FEW_COLUMNS = 32  # up to this many number columns are all examined, without the screen
SMOOTH = 0.6  # the screen passes a column by whose order labels vary this much, relative to a random order
TEXT_BUDGET = 400_000  # characters of text to search, over all columns
LONGEST_TEXT = 1000  # characters to search at each end of a cell
FEWEST_TEXTS = 100


class LeakEvidence(ABC):
    """Compares columns with the labels of some nodes.

    Attributes:
        rows: The sampled rows, shuffled. The first `screened` are a fair sample of every label.
        codes: For each of `rows`, a number that is equal, or for a quantity near, where the labels are.
    """

    rows: NDArray[np.intp]
    codes: NDArray[Any]
    screened: int = SCREEN_ROWS

    def findings(self, columns: Mapping[str, Column]) -> dict[str, str]:
        """For each column that may give the label away, `COPY` or another reason."""
        numbers = {name: column.values for name, column in columns.items() if column.cells == "numbers"}
        passed = self._screen(numbers) if len(numbers) > FEW_COLUMNS else set(numbers)
        texts = sum(column.cells == "strings" and column.kind != "category" for column in columns.values())
        found = {}
        for name, column in columns.items():
            if name in passed:
                found[name] = self.of_numbers(column.values[self.rows])
            elif column.cells == "vectors":
                found[name] = self.of_vector(column.values[self.rows[: self.screened]])
            elif column.cells == "strings":
                text = take_text(column.values, self.rows)
                codes, blank = _categories(text)
                is_code = column.kind == "category" or repeats_often(codes)
                found[name] = self.of_categories(codes, blank) if is_code else None
                if not found[name] and column.kind != "category":
                    found[name] = self.of_text(_excerpts(text, TEXT_BUDGET // texts))
        return {name: reason for name, reason in found.items() if reason}

    @abstractmethod
    def of_numbers(self, values: NDArray[np.float64]) -> str | None:
        """The finding for a number column's `rows`."""

    @abstractmethod
    def of_categories(self, values: NDArray[np.intp], blank: NDArray[np.bool_]) -> str | None:
        """The finding for codes that are equal where a column's `rows` are."""

    @abstractmethod
    def of_text(self, text: list[str]) -> str | None:
        """The finding for the lower-case text of the first of `rows`."""

    @abstractmethod
    def of_vector(self, matrix: Any) -> str | None:
        """The finding for the vectors of the screened rows."""

    @abstractmethod
    def distance(self, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
        """How far apart the labels with these `codes` are."""

    def _screen(self, numbers: Mapping[str, NDArray[np.float64]]) -> set[str]:
        """The columns by whose order neighbouring rows have like labels. One sort tests all of them."""
        rows, codes = self.rows[: self.screened], self.codes[: self.screened]
        matrix = np.stack([values[rows] for values in numbers.values()])
        ordered = codes[np.argsort(matrix, axis=1, kind="stable")]
        pairs = (~np.isnan(matrix)).sum(axis=1) - 1  # NaN sorts last
        steps = self.distance(ordered[:, 1:], ordered[:, :-1]) * (np.arange(len(rows) - 1) < pairs[:, None])
        smooth = steps.sum(axis=1) < SMOOTH * pairs * self.distance(codes[1:], codes[:-1]).mean()
        return {name for name, passed in zip(numbers, smooth, strict=True) if passed}


def repeats_often(codes: NDArray[np.intp]) -> bool:
    """Whether text or fractions act as categories. Fewer repeats come from nodes that are listed twice."""
    return bool(5 * (codes.max() + 1) <= len(codes))


def correlations(matrix: Any, others: Any) -> NDArray[np.float64]:
    """Pearson's r of each column of `matrix` with each of `others`. Both may be sparse. NaN counts as 0."""
    first, second = (
        part.astype(np.float64) if sp.issparse(part) else np.nan_to_num(part.astype(np.float64))
        for part in (matrix, others)
    )
    products = first.T @ second
    means = [part.mean(axis=0) for part in (first, second)]
    variances = [
        (part * part).mean(axis=0) - mean**2 for part, mean in zip((first, second), means, strict=True)
    ]
    covariance = (products.toarray() if sp.issparse(products) else products) / first.shape[0] - np.outer(
        *means
    )
    scale = np.outer(*(np.where(v > 1e-12 * m**2, v, np.inf) for v, m in zip(variances, means, strict=True)))
    return covariance / np.sqrt(scale)


def _categories(text: pd.Series) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Codes that ignore letter case, and which cells are blank."""
    codes, distinct = text.str.slice(0, LONGEST_TEXT).str.lower().factorize()
    return codes, distinct.isin(["", *PLACEHOLDERS])[codes]


def _excerpts(text: pd.Series, budget: int) -> list[str]:
    """The first cells that fit the budget. A long one keeps its start and its end."""
    lengths = text.str.len().clip(upper=2 * LONGEST_TEXT).cumsum().to_numpy()
    cells = text.iloc[: max(FEWEST_TEXTS, int(np.searchsorted(lengths, budget)))].str.lower()
    return [
        c if len(c) <= 2 * LONGEST_TEXT else f"{c[:LONGEST_TEXT]} {c[-LONGEST_TEXT:]}" for c in cells.tolist()
    ]

"""Finds columns that give the label away. Only training and validation labels are looked at."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.io.raw_table import LIST_SEPARATOR
from tf_coalign.io.splits import TRAIN, VAL
from tf_coalign.io.tables import Column, Labels

SAMPLE_ROWS = 20_000
# Fewer repeated values than this can agree with the label by chance.
MIN_REPEATS = 10
# A leak makes at most this share of the errors that guessing the commonest class makes.
MAX_ERROR_SHARE = 0.02


@dataclass(frozen=True)
class LeakCheck:
    """The labels of some `rows` of one type, as `codes` into `names`. A set of labels counts as one."""

    rows: NDArray[np.intp]
    codes: NDArray[np.intp]
    names: NDArray[np.str_]

    @classmethod
    def of(cls, labels: Labels, node_type: str, span: slice, suspects: list[str]) -> LeakCheck | None:
        """None if the nodes in `span` do not have two different labels."""
        rows = np.flatnonzero(np.isin(labels.split[span], (TRAIN, VAL)))
        rows = rows[:: len(rows) // SAMPLE_ROWS + 1]
        sets = labels.matrix[rows + span.start].tolil().rows
        codes, distinct = pd.Series(sets).map(tuple).factorize()
        names = [LIST_SEPARATOR.join(labels.classes[k] for k in classes).lower() for classes in distinct]
        return cls(rows, codes, np.array(names)) if len(names) > 1 else None

    def given_away_by(self, column: Column) -> bool:
        """Whether the column copies the label, or is a category or code that settles it.

        Free text and fractional measurements may predict the label perfectly and still be honest.
        """
        if column.kind in ("text", "category"):
            copied = column.values.iloc[self.rows].str.lower().to_numpy(object) == self.names[self.codes]
            if self._beats_guessing(int((~copied).sum()), self.codes):
                return True
        return column.kind in ("category", "number") and self.follow(column)

    def follow(self, column: Column) -> bool:
        """Whether nodes that share a value share their label, and most nodes do share a value."""
        if column.kind == "number":
            values, distinct = pd.factorize(column.values[self.rows], use_na_sentinel=False)
            is_code = (np.nan_to_num(distinct) % 1 == 0).all() and len(distinct) <= len(values) / 2
            if len(distinct) > len(self.names) + 1 and not is_code:
                return False
        else:
            values, distinct = column.values.iloc[self.rows].factorize()
            if column.kind == "text" and len(distinct) > len(values) / 5:
                return False
        sizes = np.bincount(values)
        shared = sizes[values] > 1
        if shared.mean() < 0.5 or len(values) - len(distinct) < MIN_REPEATS:
            return False
        pairs, counts = np.unique(values * len(self.names) + self.codes, return_counts=True)
        commonest = np.zeros(len(distinct), np.intp)
        np.maximum.at(commonest, pairs // len(self.names), counts)
        return self._beats_guessing(int((sizes - commonest).sum()), self.codes[shared])

    @staticmethod
    def _beats_guessing(errors: int, codes: NDArray[np.intp]) -> bool:
        guessing = len(codes) - np.bincount(codes).max()
        return bool(guessing and errors <= MAX_ERROR_SHARE * guessing)

"""Finds columns that give the label away. Only training and validation labels are looked at."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.io.columns.class_leaks import ClassLeaks
from tf_coalign.io.columns.leak_evidence import COPY, LeakEvidence
from tf_coalign.io.columns.number_leaks import NumberLeaks
from tf_coalign.io.raw_table import listing, take_text
from tf_coalign.io.splits import TRAIN, VAL
from tf_coalign.io.tables import Column, Labels
from tf_coalign.tasks.raw_targets import PLACEHOLDERS
from tf_coalign.tasks.strata import has_target

FEWEST_UNLABELLED = 3
SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class LeakCheck:
    """Decides what happens to the columns of one node type that predict its labels nearly perfectly.

    Attributes:
        unlabelled: Some rows that have no label. A leak is usually empty there.
        suspects: Gains a sentence for the columns that are kept. It quotes no cell, as exports hold it.
    """

    evidence: LeakEvidence
    unlabelled: NDArray[np.intp]
    suspects: list[str]

    @classmethod
    def of(cls, labels: Labels, node_type: str, span: slice, suspects: list[str]) -> LeakCheck | None:
        """None if the nodes in `span` have no labels to learn from."""
        split = labels.split[span]
        rows = np.flatnonzero((split == TRAIN) | (split == VAL))
        if node_type not in labels.types or len(rows) < 2:
            return None
        targets = labels.matrix[rows + span.start]
        evidence = (
            ClassLeaks(rows, targets, labels.task) if labels.classes else NumberLeaks(rows, targets[:, 0])
        )
        unlabelled = np.flatnonzero((split == 0) & ~has_target(labels.matrix)[span])
        return cls(evidence, unlabelled[:: len(unlabelled) // SAMPLE_ROWS + 1], suspects)

    def review(
        self, columns: Mapping[str, Column], kept: Collection[str], prefix: str, notes: list[str]
    ) -> dict[str, str]:
        """The reason for each column to leave out: copies, and suspects that unlabelled nodes lack.

        Other suspects are named in `suspects` and `notes`, as are those in `kept`. `prefix` is their "type.".
        """
        left_out, named = {}, defaultdict(list)
        for name, reason in self.evidence.findings(columns).items():
            if name not in kept and reason == COPY:
                left_out[name] = "it gives the label away, being a copy of it"
            elif name not in kept and self._is_lacking(columns[name]):
                left_out[name] = "it gives the label away, and unlabelled nodes lack it"
            else:
                named[reason].append(prefix + name)
        for reason, names in named.items():
            subject = (
                f"Column {names[0]!r}" if len(names) == 1 else f"Each of the columns {listing(names, 6)}"
            )
            self.suspects.append(f"{subject} may give the label away: {reason}.")
            fix = f"pass --drop {names[0]}" if len(names) == 1 else "name each with --drop"
            notes.append(f"{self.suspects[-1]} If it is not known before the label is, {fix}.")
        return left_out

    def _is_lacking(self, column: Column) -> bool:
        """Whether unlabelled nodes have a value less than half as often as labelled nodes do."""
        if len(self.unlabelled) < FEWEST_UNLABELLED:
            return False
        return 2 * _filled(column, self.unlabelled) < _filled(column, self.evidence.rows)


def _filled(column: Column, rows: NDArray[np.intp]) -> float:
    if isinstance(column.values, pd.Series):
        return float(1 - take_text(column.values, rows).str.lower().isin(["", *PLACEHOLDERS]).mean())
    values = column.values[rows]
    return float(1 - np.isnan(values).mean()) if isinstance(values, np.ndarray) else 1.0

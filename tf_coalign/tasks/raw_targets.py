"""A column of targets as the user wrote it, and the cells in it that mean "no label"."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ITEM_BREAK = "\x01"  # between the items of a cell that was a list. Alone, it is a list of no labels
YES, NO = ("1", "true", "yes", "y"), ("0", "false", "no", "n")
PLACEHOLDERS = (
    *("unknown", "unk", "unlabeled", "unlabelled", "tbd", "tba", "missing", "not available", "undefined"),
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n"),
    *("?", "??", "???", "-", "--", "–", "—", ".", "-1"),
)


@dataclass(frozen=True)
class Cells:
    """One cell for each node. Work is done on the distinct cells, of which classes have few.

    Attributes:
        values: The distinct cells, without outer spaces.
        codes: Each node's position in `values`, or -1 if it has no label.
        voters: The nodes whose cells decide how all are read. Test nodes of a given split are not among them.
    """

    values: pd.Index
    codes: NDArray[np.intp]
    voters: NDArray[np.bool_]

    @cached_property
    def votes(self) -> NDArray[np.intp]:
        """The number of voters that have each of `values`."""
        return np.bincount(self.codes[self.voters & (self.codes >= 0)], minlength=len(self.values))

    def holding(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which nodes have one of the `chosen` values."""
        return np.append(chosen, False)[self.codes]

    def without(self, chosen: NDArray[np.bool_]) -> Self:
        """These cells, with the `chosen` values emptied."""
        return replace(self, codes=np.where(self.holding(chosen), -1, self.codes)) if chosen.any() else self


def among(values: pd.Index, words: Collection[str]) -> NDArray[np.bool_]:
    """Which values are one of `words`, in any letter case, and with or without the ".0" of a float."""
    if not words:
        return np.zeros(len(values), bool)
    bare = {word.strip().lower().removesuffix(".0") for word in words}
    return values.str.lower().isin([word + end for word in bare for end in ("", ".0", ".00")])


def is_meant(placeholder: str, others: pd.Index) -> bool:
    """Whether a cell that looks like "no label" is a label, to judge by the `others` beside it."""
    match placeholder.lower().partition(".0")[0]:
        case "-1":
            return bool(others.str.match(r"[-−(]\W?[\d.,]").any()) or (
                len(others) <= 4 and bool(among(others, ("0", "1", "+1")).all())
            )
        case "na":  # North America, Namibia or sodium
            shape = {"NA": "[A-Z]{2}", "Na": "[A-Z][a-z]"}.get(placeholder, "[a-z]{2}")
            codes = others.str.fullmatch(shape) & ~among(others, ("no", "ok"))
            return bool(codes.any() and codes.mean() >= 0.5)
        case "none":  # a severity among words of its letter case, or else Python's None
            return bool(others.str.match("[A-Z]" if placeholder[0] == "N" else "[a-z]").any()) and not bool(
                among(others, YES + NO).all()
            )
        case "-":
            return "+" in others
    return False

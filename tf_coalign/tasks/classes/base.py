"""What classification and multi-label classification share. Targets are boolean sparse rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.tasks.base import Array, Predictions, Task

if TYPE_CHECKING:
    from tf_coalign.tasks.head import Head

LABEL_SEPARATOR = "|"
MOST_PROBABILITY_COLUMNS = 50
SHOWN_CLASSES = 8


@dataclass(frozen=True)
class ClassTask(Task):
    """Targets may have more columns than `classes`, for classes that only test nodes have.

    Attributes:
        shares: Each class's share of the validation labels, after each gained one so that none is zero.
    """

    shares: tuple[float, ...] = ()

    @property
    def prediction_types(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        return {"chosen": ("b", (self.width,)), "probabilities": ("fiu", (self.width,))}

    def fitted(self, train: sp.csr_array, val: sp.csr_array) -> Self:
        counts = self._counts(val) + 1
        return replace(self, shares=tuple((counts / counts.sum()).tolist()))

    def head(self) -> Head:
        from tf_coalign.tasks.classes.head import ClassHead

        return ClassHead(self)

    def pack(self, targets: sp.csr_array) -> NDArray[np.float32]:
        """Each row's class numbers, padded with -1."""
        lengths = np.diff(targets.indptr)
        row = np.repeat(np.arange(len(lengths)), lengths)
        numbers = np.full((len(lengths), lengths.max(initial=1)), -1, np.float32)
        numbers[row, np.arange(len(row)) - targets.indptr[row]] = targets.indices
        return numbers

    def histogram(self, targets: sp.csr_array) -> NDArray[np.float32]:
        return targets[:, : self.width].astype(np.float32).toarray()

    def columns(self, predictions: Predictions) -> dict[str, Array]:
        probabilities = predictions["probabilities"]
        label, probability = join_labels(self.classes, predictions["chosen"], probabilities)
        each = self.classes if self.width <= MOST_PROBABILITY_COLUMNS else ()
        return {
            "label": label,
            "probability": probability,
            **{f"p_{name}": probabilities[:, k] for k, name in enumerate(each)},
        }

    def spell(self, targets: sp.csr_array, unseen: Sequence[str] = ()) -> list[str]:
        names = np.array([*self.classes, *unseen], object)
        return [LABEL_SEPARATOR.join(names[row]) for row in targets.tolil().rows]

    def summary(self, targets: sp.csr_array) -> str:
        sizes = self._counts(targets)
        largest = [
            f"{self.classes[k]} {sizes[k]:,}" for k in np.argsort(-sizes, kind="stable")[:SHOWN_CLASSES]
        ]
        listed = ", ".join(largest + ["..."] * (self.width > SHOWN_CLASSES))
        return f"{self.width:,} {'classes' if self.exclusive else 'labels'}: {listed}"

    def _counts(self, targets: sp.csr_array) -> Any:
        return np.bincount(targets.indices, minlength=self.width)[: self.width]


def join_labels(
    classes: Sequence[str], chosen: NDArray[np.bool_], probabilities: Array
) -> tuple[Array, Array]:
    """Each row's chosen classes joined by `|`, and the lowest of their probabilities.

    A multi-label row without any label gets the probability that its likeliest label is absent.
    """
    bits = np.packbits(chosen, axis=1)
    rows = np.ascontiguousarray(bits).view(f"V{bits.shape[1]}")[:, 0]
    _, first, pattern = np.unique(rows, return_index=True, return_inverse=True)
    names = np.array(classes, object)
    joined = np.array([LABEL_SEPARATOR.join(names[chosen[row]]) for row in first], object)
    lowest = probabilities.min(axis=1, where=chosen, initial=1)
    return joined[pattern], np.where(chosen.any(axis=1), lowest, 1 - probabilities.max(axis=1))

"""What classification and multi-label classification share. Targets are boolean sparse rows."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.tasks.base import Array, Claim, Predictions, Task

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

    def expected_histogram(self, predictions: Predictions) -> NDArray[np.float32]:
        return predictions["probabilities"]

    def doubts(self, targets: sp.csr_array, estimate: Array, modelled: Array) -> dict[str, Array]:
        given, estimate = self.histogram(targets) > 0, estimate.clip(0, 1)
        score, suggested = self._disagreement(given, estimate)
        label, probability = join_labels(self.classes, given, modelled.clip(0, 1))
        return {
            "label": label,
            "score": score,
            "suggested": join_labels(self.classes, suggested, estimate)[0],
            "label_probability": probability,
        }

    def claim(self, predictions: Predictions, label: Any = None) -> Claim:
        if label is not None and str(label) not in self.classes:
            raise InputError(f"The classes are {list(self.classes)}. Received: {label!r}.")
        (probabilities,), (chosen,) = predictions["probabilities"], predictions["chosen"]
        column = int((probabilities + chosen).argmax()) if label is None else self.classes.index(str(label))
        name, probability = self.classes[column], float(probabilities[column])
        return Claim(column, name, probability, f"is {name} with probability {probability:.3f}")

    def groups(self, targets: sp.csr_array, unseen: Sequence[str] = ()) -> tuple[Array, list[str]]:
        """Each node's first class, from the commonest on."""
        first, names = targets.sorted_indices().indices[targets.indptr[:-1]], (*self.classes, *unseen)
        counts = np.bincount(first)
        by_size = np.argsort(-counts, kind="stable")
        return np.argsort(by_size)[first], [names[k] for k in by_size if counts[k]]

    @abstractmethod
    def _disagreement(self, given: Array, estimate: Array) -> tuple[Array, Array]:
        """A score that is above one half where the estimate decides otherwise, and its boolean decision."""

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

"""One class for each node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, softmax

from tf_coalign.errors import InputError
from tf_coalign.tasks.base import Array, Predictions
from tf_coalign.tasks.classes.base import ClassTask
from tf_coalign.tasks.classes.calibration import best_threshold, fit_doubt, fit_scale_and_shift
from tf_coalign.tasks.classes.panels import calibration_panel, class_panels, precision_recall_panel
from tf_coalign.tasks.classes.scores import (
    average_precision,
    calibration_error,
    decision_scores,
    one_hot,
    roc_auc,
)
from tf_coalign.tasks.panels import Panel

MOST_CLASS_WEIGHT = 10.0
RARE = 0.1  # below this share of positives, ROC AUC hides how many false alarms there are
BALANCED = 0.35  # from this share on, the likelier class is the answer, and neither is the positive by nature
LOPSIDED = 0.8  # with this share in one class, accuracy says little
COLLAPSE = 0.97  # this share of predictions in one class is a collapse, unless the labels are lopsided
FACTORS = (0.25, 32.0)  # the range of `rescale`
NEWTON_STEPS = 5
RANKINGS = {"roc_auc": roc_auc, "average_precision": average_precision}


@dataclass(frozen=True)
class Classification(ClassTask):
    """Softmax outputs. Two classes also get ROC AUC, average precision and a fitted threshold."""

    name = "classification"
    exclusive = True

    @property
    def positive(self) -> int:
        """Of two classes the rarer, or the second if they are about as common."""
        return int(self.shares[0] >= BALANCED)

    @property
    def metrics(self) -> tuple[str, ...]:
        names = ("accuracy", "macro_f1", "balanced_accuracy")
        if self.width == 2:
            return (*sorted(RANKINGS, reverse=min(self.shares) >= RARE), "f1", *names)
        return names if max(self.shares) < LOPSIDED else (names[1], names[0], names[2])

    @property
    def headline(self) -> tuple[str, ...]:
        if self.width == 2:
            return (*self.metrics[:2], "f1" if min(self.shares) < RARE else "accuracy")
        return self.metrics[:2]

    @property
    def loss_scale(self) -> float:
        return min(1.0, float(-np.log(self.shares) @ np.array(self.shares)) / np.log(2))

    def training_weights(self, targets: sp.csr_array) -> Array:
        """A class with under half the mean number of labels counts for more."""
        counts = np.bincount(targets.indices, minlength=1)
        weights = np.clip(counts.mean() / (2 * counts[targets.indices]), 1, MOST_CLASS_WEIGHT)
        return weights / weights.mean() if len(weights) else weights

    def class_weights(self, class_weight: Mapping[Any, float]) -> NDArray[np.float32]:
        weights = np.ones(self.width, np.float32)
        for key, weight in class_weight.items():
            if key not in self.classes and key not in range(self.width):
                raise InputError(
                    f"`class_weight` takes the names {list(self.classes[:20])}, or their positions from 0. "
                    f"Received: {key!r}."
                )
            if not 0 <= weight < np.inf:
                raise InputError(f"A class's weight must be finite and not negative. Received: {weight!r}.")
            weights[self.classes.index(key) if isinstance(key, str) else int(key)] = weight
        return weights

    def effective_nodes(self, nodes: int, metric: str) -> float:
        """A metric in which every class counts is as noisy as its rare classes."""
        return (
            nodes if metric == "accuracy" else float(nodes * self.width**2 / np.reciprocal(self.shares).sum())
        )

    def collapsed(self, outputs: Array) -> bool:
        largest = np.bincount(outputs.argmax(axis=1)).max() / len(outputs)
        return bool(largest > COLLAPSE and max(self.shares) < LOPSIDED and self.width > 2)

    def rescale(self, truth: sp.csr_array, outputs: Array) -> tuple[float, Array]:
        """Newton's method on the factor. Two classes also get a shift, which undoes the class weights."""
        if self.width == 2:
            return fit_scale_and_shift(truth.toarray()[:, :2], outputs, multi_label=False)
        factor, known = 1.0, truth.indices < self.width
        if not known.any():
            return factor, np.zeros(self.width, np.float32)
        right, outputs = self._of_true_class(truth, outputs)[known].mean(), outputs[known]
        for _ in range(NEWTON_STEPS):
            weighted = softmax(np.float32(factor) * outputs, axis=1) * outputs
            mean = weighted.sum(axis=1)
            curvature = np.mean(np.einsum("ij,ij->i", weighted, outputs) - mean**2)
            step = (right - mean.mean()) / max(curvature, 1e-9)
            factor = float(np.clip(np.clip(factor + step, factor / 2, factor * 4), *FACTORS))
            if abs(step) < 0.03 * factor:
                break
        return factor, np.zeros(self.width, np.float32)

    def node_losses(self, truth: sp.csr_array, outputs: Array) -> Array:
        return -self._of_true_class(truth, log_softmax(outputs, axis=1))

    def quality(self, truth: sp.csr_array, outputs: Array, metric: str) -> float:
        if metric == "accuracy":
            return float(np.mean(outputs.argmax(axis=1) == truth.indices))
        if self.width > 2:
            return self._best_priors(truth, outputs, metric)[1]
        margin = outputs[:, self.positive].astype(float) - outputs[:, 1 - self.positive]
        if metric in RANKINGS:
            return RANKINGS[metric](truth.indices == self.positive, margin)
        return best_threshold(truth.indices == self.positive, expit(margin), metric)[1]

    def calibration(self, truth: sp.csr_array, outputs: Array, metric: str) -> dict[str, Any]:
        dense = truth.toarray()[:, : self.width]
        scale, shift = fit_scale_and_shift(dense, outputs, multi_label=False)
        sharper, doubt = fit_doubt(dense, scale * outputs + shift)
        scale, shift = sharper * scale, sharper * shift
        logits, thresholds = scale * outputs + shift, np.full(self.width, 0.5)
        if metric in RANKINGS:
            metric = "f1" if min(self.shares) < BALANCED else "accuracy"
        if metric != "accuracy" and self.width > 2:
            thresholds = self._best_priors(truth, logits, metric)[0]
        elif metric != "accuracy":
            probability = (1 - doubt) * softmax(logits, axis=1)[:, self.positive] + doubt / 2
            threshold = best_threshold(dense[:, self.positive], probability, metric)[0]
            thresholds = np.where(np.arange(2) == self.positive, threshold, 1 - threshold)
        return {"scale": np.full(self.width, scale), "shift": shift, "doubt": doubt, "thresholds": thresholds}

    def scores(
        self, truth: sp.csr_array, predictions: Predictions, unseen: Sequence[str] = ()
    ) -> dict[str, Any]:
        probabilities = predictions["probabilities"]
        scores = decision_scores(truth, predictions["chosen"], (*self.classes, *unseen))
        correct = probabilities.argmax(axis=1) == truth.indices
        scores["calibration_error"] = calibration_error(probabilities.max(axis=1), correct)
        if self.width == 2:
            name, pair = (
                self.classes[self.positive],
                (truth.indices == self.positive, probabilities[:, self.positive]),
            )
            scores |= {metric: measure(*pair) for metric, measure in RANKINGS.items()}
            scores |= {"f1": scores["classes"][name]["f1"], "positive_class": name}
        return scores

    def baselines(self, train: sp.csr_array, truth: sp.csr_array) -> dict[str, dict[str, float]]:
        commonest = one_hot(np.full(truth.shape[0], self._counts(train).argmax()), self.width)
        found = {"commonest_class": decision_scores(truth, commonest)}
        if self.width == 2:
            share = float(np.mean(truth.indices == self.positive))
            found["chance"] = {"roc_auc": 0.5, "average_precision": share, "f1": 2 * share / (1 + share)}
        return found

    def panels(
        self,
        truth: sp.csr_array,
        predictions: Predictions,
        scores: Mapping[str, Any],
        calibration: Mapping[str, Any],
    ) -> list[Panel]:
        given, probabilities = self.histogram(truth) > 0, predictions["probabilities"]
        panels = class_panels(self.classes, given, predictions["chosen"], scores)
        if self.width != 2:
            correct = probabilities.argmax(axis=1) == truth.indices
            return [*panels, calibration_panel(probabilities.max(axis=1), correct)]
        k, thresholds = self.positive, calibration["thresholds"]
        curve = precision_recall_panel(
            self.classes[k],
            given[:, k],
            probabilities[:, k],
            float(thresholds[k] / thresholds.sum()),
            scores["classes"][self.classes[k]],
        )
        return [curve, calibration_panel(probabilities[:, k], given[:, k]), *panels]

    def _disagreement(self, given: Array, estimate: Array) -> tuple[Array, Array]:
        margin = np.where(given, 0, estimate).max(axis=1) - (estimate * given).sum(axis=1)
        return (1 + margin) / 2, estimate.argmax(axis=1)[:, None] == np.arange(self.width)

    def _of_true_class(self, truth: sp.csr_array, values: Array) -> Array:
        """Each row's value at its class. Zero for a class that the model lacks, as in `Head.loss`."""
        known = truth.indices < self.width
        return np.where(known, values[np.arange(len(values)), truth.indices * known], 0)

    def _best_priors(self, truth: sp.csr_array, logits: Array, metric: str) -> tuple[Array, float]:
        """The power of the class shares by which probabilities are best divided, and the metric then."""
        priors = [np.array(self.shares) ** power for power in (0, 0.25, 0.5, 0.75, 1)]
        chosen = (one_hot((logits - np.log(prior)).argmax(axis=1), self.width) for prior in priors)
        values = [decision_scores(truth, part)[metric] for part in chosen]
        return priors[int(np.argmax(values))], max(values)

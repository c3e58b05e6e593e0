"""Any number of labels for each node, also none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from tf_coalign.tasks.base import Array, Predictions
from tf_coalign.tasks.classes.base import ClassTask
from tf_coalign.tasks.classes.calibration import fit_scale_and_shift, fit_thresholds
from tf_coalign.tasks.classes.panels import calibration_panel, class_panels
from tf_coalign.tasks.classes.scores import calibration_error, decision_scores, mean_average_precision
from tf_coalign.tasks.panels import Panel


@dataclass(frozen=True)
class MultiLabel(ClassTask):
    """Sigmoid outputs, with a fitted threshold for each label."""

    name = "multilabel"

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("average_precision", "micro_f1", "macro_f1")

    @property
    def headline(self) -> tuple[str, ...]:
        return ("micro_f1", "macro_f1", "average_precision")

    @property
    def loss_scale(self) -> float:
        return self.width

    def training_weights(self, targets: sp.csr_array) -> Array:
        return np.ones(targets.shape[0])

    def rescale(self, truth: sp.csr_array, outputs: Array) -> tuple[float, Array]:
        return fit_scale_and_shift(self.histogram(truth) > 0, outputs, multi_label=True)

    def node_losses(self, truth: sp.csr_array, outputs: Array) -> Array:
        return (np.logaddexp(0, outputs) - self.histogram(truth) * outputs).sum(axis=1)

    def quality(self, truth: sp.csr_array, outputs: Array, metric: str) -> float:
        dense = self.histogram(truth) > 0
        if metric == "average_precision":
            return mean_average_precision(dense, outputs)
        probabilities = expit(outputs)
        return decision_scores(truth, probabilities >= fit_thresholds(dense, probabilities))[metric]

    def calibration(self, truth: sp.csr_array, outputs: Array, metric: str) -> dict[str, Any]:
        dense = self.histogram(truth) > 0
        scale, shift = fit_scale_and_shift(dense, outputs, multi_label=True)
        thresholds = fit_thresholds(dense, expit(scale * outputs + shift))
        return {"scale": np.full(self.width, scale), "shift": shift, "thresholds": thresholds}

    def scores(
        self, truth: sp.csr_array, predictions: Predictions, unseen: Sequence[str] = ()
    ) -> dict[str, Any]:
        dense, probabilities = (
            truth.toarray(),
            np.pad(predictions["probabilities"], [(0, 0), (0, len(unseen))]),
        )
        return {
            **decision_scores(truth, predictions["chosen"], (*self.classes, *unseen)),
            "calibration_error": calibration_error(probabilities, dense),
            "average_precision": mean_average_precision(dense, probabilities),
        }

    def baselines(self, train: sp.csr_array, truth: sp.csr_array) -> dict[str, dict[str, float]]:
        """Every node gets the labels that most training nodes have, or else the commonest one."""
        counts, shares = self._counts(train), truth.mean(axis=0)
        usual = (2 * counts >= train.shape[0]) | (counts == counts.max())
        return {
            "commonest_labels": decision_scores(truth, np.tile(usual, (truth.shape[0], 1))),
            "chance": {"average_precision": float(shares.sum() / max(np.count_nonzero(shares), 1))},
        }

    def panels(
        self,
        truth: sp.csr_array,
        predictions: Predictions,
        scores: Mapping[str, Any],
        calibration: Mapping[str, Any],
    ) -> list[Panel]:
        given = self.histogram(truth) > 0
        note = "Off the diagonal, one label was missed and the other wrongly given."
        return [
            *class_panels(self.classes, given, predictions["chosen"], scores, note),
            calibration_panel(predictions["probabilities"], given),
        ]

    def _disagreement(self, given: Array, estimate: Array) -> tuple[Array, Array]:
        return np.abs(estimate - given).max(axis=1), estimate > 0.5

"""A number for each node. Targets are float64 `[nodes, 1]`, with NaN for none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.tasks.base import Array, Claim, Predictions, Task
from tf_coalign.tasks.panels import Panel, rounded
from tf_coalign.tasks.regression.panels import coverage_panel, quantile_groups, scatter_panel
from tf_coalign.tasks.regression.scaling import fit_scaling

if TYPE_CHECKING:
    from tf_coalign.tasks.head import Head

COVERAGE = 0.9
FURTHEST = 6.0  # deviations; a target beyond this is an outlier, and trains as if it lay there
HUBER = 1.0  # the error, in deviations, from which the loss grows linearly
BIN_CENTRES = np.linspace(-2.1, 2.1, 8, dtype=np.float32)
EXTRAPOLATION = 0.5  # deviations by which a prediction may pass the training targets
LOG_EXTRAPOLATION = 0.1  # the same as a share of the value, where the scale is logarithmic
EXTREME_SHARE = 0.05  # of the predictions, whose errors say how far the most extreme can be believed
GAINS = (0.5, 4.0)  # the range of the factor that makes a mean of a median
GAIN_PRIOR = 10  # that factor is drawn toward one, as if by this many nodes


@dataclass(frozen=True)
class Regression(Task):
    """A model's one output is the target on the scale of `scaling.fit_scaling`, trained by Huber's loss.

    Attributes:
        scaling: The result of `fit_scaling`.
        bounds: The least and the greatest output that a prediction uses.
        non_negative: Whether no training or validation target is below zero, so that no prediction is either.
    """

    name = loss_name = "regression"
    ordered = True
    noun = "value"
    diagnostic = "coverage"

    scaling: tuple[float, ...] = (0.0, 1.0, 0.0, 1.0)
    bounds: tuple[float, float] = (-FURTHEST, FURTHEST)
    non_negative: bool = False

    @property
    def width(self) -> int:
        return 1

    @property
    def label_width(self) -> int:
        return len(BIN_CENTRES)

    @property
    def bin_outputs(self) -> NDArray[np.float32]:
        return BIN_CENTRES[:, None]

    @property
    def prediction_types(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        return dict.fromkeys(("value", "low", "high"), ("fiu", ()))

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("r2", "rmse", "mae")

    @property
    def headline(self) -> tuple[str, ...]:
        return self.metrics

    @property
    def loss_scale(self) -> float:
        return 0.25

    def fitted(self, train: Array, val: Array) -> Self:
        task = replace(self, scaling=fit_scaling(train[:, 0]))
        scaled = task.to_outputs(train[task._ordinary(train)])
        margin = min(EXTRAPOLATION, LOG_EXTRAPOLATION / task.scaling[3])
        bounds = float(scaled.min() - margin), float(scaled.max() + margin)
        return replace(task, bounds=bounds, non_negative=bool((train >= 0).all() and (val >= 0).all()))

    def head(self) -> Head:
        from tf_coalign.tasks.regression.head import RegressionHead

        return RegressionHead(self)

    def to_outputs(self, values: Array) -> Array:
        """From the user's units to the model's."""
        centre, spread, mean, deviation = self.scaling
        return (np.arcsinh((values - centre) / spread) - mean) / deviation

    def to_values(self, outputs: Array) -> Array:
        """From the model's units to the user's."""
        centre, spread, mean, deviation = self.scaling
        return centre + spread * np.sinh(outputs.astype(np.float64) * deviation + mean)

    def pack(self, targets: Array) -> NDArray[np.float32]:
        return self.to_outputs(targets).astype(np.float32)

    def histogram(self, targets: Array) -> NDArray[np.float32]:
        distance = np.abs(self.pack(targets).clip(BIN_CENTRES[0], BIN_CENTRES[-1]) - BIN_CENTRES)
        return np.nan_to_num(np.maximum(1 - distance / (BIN_CENTRES[1] - BIN_CENTRES[0]), 0))

    def training_weights(self, targets: Array) -> Array:
        return np.ones(len(targets))

    def rescale(self, truth: Array, outputs: Array) -> tuple[float, Array]:
        return 1.0, np.zeros(1, np.float32)

    def node_losses(self, truth: Array, outputs: Array) -> Array:
        error = np.abs(self.to_outputs(truth).clip(-FURTHEST, FURTHEST) - outputs)[:, 0]
        return np.where(error < HUBER, error**2 / 2, HUBER * (error - HUBER / 2))

    def quality(self, truth: Array, outputs: Array, metric: str) -> float:
        """The share of the mean's error that is gone. Outliers are left out, or one would decide alone."""
        truth, values = self._without_outliers(truth, outputs.clip(*self._limits(truth, outputs)))
        if not len(truth) or not np.ptp(truth):
            return 0.0
        power, centre = 1 if metric == "mae" else 2, self.scaling[0]
        values = centre + self._gain(truth, values, metric) * (values - centre)
        return float(
            1 - np.mean(np.abs(truth - values) ** power) / np.mean(np.abs(truth - truth.mean()) ** power)
        )

    def calibration(self, truth: Array, outputs: Array, metric: str) -> dict[str, Any]:
        """The `radius` of a split conformal interval, and the `limits` and the `gain` of the value."""
        errors = outputs.clip(*self.bounds) - self.to_outputs(truth)
        errors = np.where(self.non_negative & (truth == 0), errors.clip(0), np.abs(errors))
        radius = np.quantile(errors, min(1.0, COVERAGE * (1 + 1 / len(errors))))
        limits = self._limits(truth, outputs)
        gain = self._gain(*self._without_outliers(truth, outputs.clip(*limits)), metric)
        return {"radius": radius, "limits": np.array(limits), "gain": gain}

    def scores(self, truth: Array, predictions: Predictions, unseen: Sequence[str] = ()) -> dict[str, Any]:
        inside = (predictions["low"] <= truth[:, 0]) & (truth[:, 0] <= predictions["high"])
        return {
            **_errors(truth[:, 0], predictions["value"]),
            "coverage": float(inside.mean()),
            "nodes": len(truth),
        }

    def baselines(self, train: Array, truth: Array) -> dict[str, dict[str, float]]:
        return {"mean": _errors(truth[:, 0], train.mean())}

    def columns(self, predictions: Predictions) -> dict[str, Array]:
        return {name: predictions[name] for name in self.prediction_types}

    def spell(self, targets: Array, unseen: Sequence[str] = ()) -> list[str]:
        return ["" if np.isnan(value) else f"{value:.7g}" for value in targets[:, 0]]

    def summary(self, targets: Array) -> str:
        least, median, most = np.nanquantile(targets, [0, 0.5, 1])
        return f"numbers from {least:,.7g} to {most:,.7g}, with the median {median:,.7g}"

    def expected_histogram(self, predictions: Predictions) -> NDArray[np.float32]:
        return self.histogram(predictions["value"][:, None])

    def doubts(self, targets: Array, estimate: Array, modelled: Array) -> dict[str, Array]:
        """The score passes one half at twice the error that 90% of the nodes stay within."""
        expected = (estimate @ BIN_CENTRES).clip(*self.bounds)
        errors = np.abs(self.to_outputs(targets[:, 0]) - expected)
        score = errors / (errors + 2 * np.quantile(errors, COVERAGE) + 1e-3)
        return {"label": targets[:, 0], "score": score, "suggested": self.to_values(expected)}

    def claim(self, predictions: Predictions, label: Any = None) -> Claim:
        if label is not None:
            raise InputError(f"This model predicts a number, so it has no class {label!r} to explain.")
        value, low, high = (float(predictions[name][0]) for name in ("value", "low", "high"))
        interval = f"a {COVERAGE:.0%} interval from {rounded(low)} to {rounded(high)}"
        return Claim(0, value, None, f"is about {rounded(value)}, with {interval}")

    def groups(self, targets: Array, unseen: Sequence[str] = ()) -> tuple[Array, list[str]]:
        return quantile_groups(targets[:, 0])

    def panels(
        self,
        truth: Array,
        predictions: Predictions,
        scores: Mapping[str, Any],
        calibration: Mapping[str, Any],
    ) -> list[Panel]:
        return [
            scatter_panel(self, truth[:, 0], predictions["value"]),
            coverage_panel(truth[:, 0], predictions, COVERAGE),
        ]

    def spell_score(self, metric: str, value: float) -> str:
        return {"r2": f"{value:.3f}", "coverage": f"{value:.1%}"}.get(metric) or rounded(value)

    def _ordinary(self, targets: Array) -> NDArray[np.bool_]:
        """Which targets are no outliers."""
        return np.abs(self.to_outputs(targets[:, 0])) <= FURTHEST

    def _without_outliers(self, truth: Array, outputs: Array) -> tuple[Array, Array]:
        """True and predicted values within `bounds`, of the nodes whose target is no outlier."""
        kept = self._ordinary(truth)
        true, predicted = (part[kept, 0].clip(*self.bounds) for part in (self.to_outputs(truth), outputs))
        return self.to_values(true), self.to_values(predicted)

    def _limits(self, truth: Array, outputs: Array) -> tuple[float, float]:
        """The `bounds`, drawn in on a logarithmic side by the error of the most extreme predictions.

        The most extreme target owes much to noise, and one prediction that far out could outweigh all others.
        """
        kept, (_, _, mean, deviation) = self._ordinary(truth), self.scaling
        true, predicted = self.to_outputs(truth[kept, 0]), outputs[kept, 0].clip(*self.bounds)
        extreme = np.argsort(-np.abs(predicted * deviation + mean))[: int(EXTREME_SHARE * len(true)) + 10]
        error = 1.5 * np.sqrt(np.sum((true - predicted)[extreme] ** 2) / max(len(extreme), 1))
        bounds, outward = np.array(self.bounds), np.array([-1, 1])
        logarithmic = np.tanh(outward * (bounds * deviation + mean)).clip(0)
        low, high = bounds - outward * np.minimum(error * logarithmic, np.ptp(bounds) / 4)
        return float(low), float(high)

    def _gain(self, truth: Array, values: Array, metric: str) -> float:
        """The factor on the values' distance from the centre that fits the truth best.

        Where the scale bends, a model predicts about the median, which is best for MAE but below the mean.
        This is least squares in which large values weigh less, since their errors are larger.
        """
        centre, spread = self.scaling[:2]
        truth, values = (truth - centre) / spread, (values - centre) / spread
        weighted = values / np.sqrt(1 + np.abs(values))
        prior = GAIN_PRIOR * (weighted @ values) / max(len(values), 1) + 1e-12
        return (
            1.0
            if metric == "mae"
            else float(np.clip((weighted @ truth + prior) / (weighted @ values + prior), *GAINS))
        )


def _errors(truth: Array, values: Any) -> dict[str, float]:
    squared = float(np.mean((truth - values) ** 2))
    return {
        "r2": 1 - squared / float(truth.var()) if truth.var() else 0.0,
        "rmse": squared**0.5,
        "mae": float(np.abs(truth - values).mean()),
    }

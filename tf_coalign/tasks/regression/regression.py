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
FURTHEST = 8.0  # deviations; a target beyond this is an outlier, and trains as if it lay there
HUBER = 1.0  # the error, in deviations, from which the loss grows linearly
BIN_CENTRES = np.linspace(-2.1, 2.1, 8, dtype=np.float32)
EXTRAPOLATION = 0.5  # deviations by which a prediction may pass the training targets


@dataclass(frozen=True)
class Regression(Task):
    """A model's one output is the target on the scale of `scaling.fit_scaling`, trained by Huber's loss.

    Attributes:
        scaling: The result of `fit_scaling`.
        bounds: The least and the greatest output that a prediction uses.
    """

    name = loss_name = "regression"
    ordered = True
    noun = "value"
    diagnostic = "coverage"

    scaling: tuple[float, ...] = (0.0, 1.0, 0.0, 1.0)
    bounds: tuple[float, ...] = (-FURTHEST, FURTHEST)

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
        scaled = task.to_outputs(train).clip(-FURTHEST, FURTHEST)
        return replace(
            task, bounds=(float(scaled.min() - EXTRAPOLATION), float(scaled.max() + EXTRAPOLATION))
        )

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
        """The share of the mean's error that is gone. Outliers are clipped, or one would decide alone."""
        tame, values = (self.to_values(part.clip(*self.bounds)) for part in (self.to_outputs(truth), outputs))
        power = 1 if metric == "mae" else 2
        guessing = np.mean(np.abs(tame - tame.mean()) ** power)
        return float(1 - np.mean(np.abs(tame - values) ** power) / guessing) if guessing else 0.0

    def calibration(self, truth: Array, outputs: Array, metric: str) -> dict[str, Any]:
        """A split conformal interval, and the factor that makes a mean of a median where asinh bends."""
        errors = np.abs(self.to_outputs(truth) - outputs.clip(*self.bounds))[:, 0]
        radius = np.quantile(errors, min(1.0, COVERAGE * (1 + 1 / len(errors))))
        variance = np.mean(np.minimum(errors, 2 * radius) ** 2) * self.scaling[3] ** 2
        return {"radius": radius, "gain": 1.0 if metric == "mae" else np.exp(min(variance / 2, 1.0))}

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


def _errors(truth: Array, values: Any) -> dict[str, float]:
    squared = float(np.mean((truth - values) ** 2))
    return {
        "r2": 1 - squared / float(truth.var()) if truth.var() else 0.0,
        "rmse": squared**0.5,
        "mae": float(np.abs(truth - values).mean()),
    }

"""Chooses which trials make the final model: bagged ensemble selection (Caruana et al., 2004)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tf_coalign.errors import TrainingError
from tf_coalign.training.trials import Trial
from tf_coalign.training.validation import ValidationSet

MOST_CANDIDATES = 5
NEAR = 0.1  # a trial whose score is further behind the best is left out
GRID = 4  # weights are multiples of one over this
RESAMPLES = 200
LEAST_WEIGHT = 0.15
LUCK = 0.15  # over the root of the validation nodes: what the best single score owes to having been chosen


class Member(NamedTuple):
    """A trial, its share of the ensemble, and the factor on its logits, which includes its temperature."""

    trial: Trial
    weight: float
    factor: float


def choose_members(trials: Sequence[Trial], validation: ValidationSet, most: int) -> list[Member]:
    """At most `most` members, the weightiest first.

    The weights that are best on the validation nodes would fit their noise. So the best of a coarse grid is
    found on each of many resamples of those nodes, by the loss, and the results are averaged. The best single
    trial stays alone if the mixture scores clearly lower.
    """
    ranked = sorted((trial for trial in trials if trial.score > -np.inf), key=lambda trial: -trial.score)
    if not ranked:
        raise TrainingError(
            "The loss became NaN or infinite, so there is no model to keep. The likely cause is too "
            "large a learning rate or loss weight, or edge weights that span many orders of magnitude."
        )
    alone, near = (
        [Member(ranked[0], 1.0, 1.0)],
        _distinct([t for t in ranked if t.score >= ranked[0].score - NEAR]),
    )
    if most == 1 or len(near) == 1:
        return alone
    task, truth = validation.task, validation.truth
    scales, shifts = zip(*(task.rescale(truth, trial.best_outputs) for trial in near), strict=True)
    outputs = np.stack(
        [s * trial.best_outputs + shift for s, shift, trial in zip(scales, shifts, near, strict=True)]
    )
    grid = np.array([w for w in np.ndindex(*[GRID + 1] * len(near)) if sum(w) == GRID], np.float32) / GRID
    losses = np.stack([task.node_losses(truth, np.tensordot(weights, outputs, 1)) for weights in grid])
    counts = np.random.default_rng(0).poisson(1, (losses.shape[1], RESAMPLES)).astype(np.float32)
    weights = grid[(losses @ counts).argmin(axis=0)].mean(axis=0)
    weights[(weights < min(LEAST_WEIGHT, weights.max())) | (np.argsort(np.argsort(-weights)) >= most)] = 0
    weights /= weights.sum()
    mixed = task.validate(truth, np.tensordot(weights, outputs, 1), validation.metric)
    if np.count_nonzero(weights) == 1 or mixed.score < ranked[0].score - LUCK / len(losses[0]) ** 0.5:
        return alone
    order = np.argsort(-weights)[: np.count_nonzero(weights)]
    return [Member(near[i], float(weights[i]), float(weights[i] * scales[i])) for i in order]


def _distinct(ranked: Sequence[Trial]) -> list[Trial]:
    """The best of each stage first, since models of different kinds make different mistakes."""
    place = {
        trial.name: sum(other.stage is trial.stage for other in ranked[:i]) for i, trial in enumerate(ranked)
    }
    kept = [trial for trial in ranked if not (trial.stage.one_member and place[trial.name])]
    return sorted(kept, key=lambda trial: place[trial.name])[:MOST_CANDIDATES]

"""What a search tried and found, in plain words."""

from collections.abc import Mapping, Sequence

from tf_coalign.training.trials import Trial

CLEAR_GAIN = 0.01
METRIC_NAMES = {"roc_auc": "ROC AUC", "r2": "R²", "rmse": "R²", "mae": "explained absolute error", "f1": "F1"}


def metric_name(metric: str) -> str:
    """What `val_quality` is called, if this metric chooses the model."""
    return METRIC_NAMES.get(metric, metric.replace("_f1", "-F1").replace("_", " "))


def edge_gain(trials: Sequence[Trial]) -> float | None:
    """A model's lead on validation over the same model without edges, if both were trained to the end."""
    finished = {trial.name: trial for trial in trials if trial.status == "finished"}
    for baseline in finished.values():
        if whole := finished.get(baseline.candidate.baseline_of or ""):
            return whole.best_epoch["val_quality"] - baseline.best_epoch["val_quality"]
    return None


def is_clear(gain: float, nodes: float) -> bool:
    """Whether a gain is beyond the largest standard error of a share among this many nodes."""
    return gain > max(CLEAR_GAIN, 0.5 / nodes**0.5)


def edges_help(trials: Sequence[Trial]) -> bool | None:
    """Whether they gain enough to be worth a costlier model, or None if that was not measured."""
    gain = edge_gain(trials)
    return None if gain is None else gain > CLEAR_GAIN / 2


def judge_edges(gain: float, nodes: float) -> str:
    return (
        "The edges probably help" if is_clear(gain, nodes) else "There is no clear sign that the edges help"
    )


def describe_search(
    trials: Sequence[Trial], skipped: Mapping[str, str], weights: Mapping[str, float], metric: str
) -> list[str]:
    """Sentences on what was tried, and on what won. `weights` are the members' of the final model."""
    by_name, first = {trial.name: trial for trial in trials}, next(iter(weights))
    if len(trials) == 1 and not trials[0].candidate.summary:
        sentences = [f"The best validation score came after {trials[0].best_epoch['updates']:.0f} updates."]
    elif len(weights) == 1:
        sentences = [f"Chose '{first}' of {len(trials)}: it {by_name[first].candidate.summary}."]
    else:
        parts = [
            f"{weight:.0%} '{name}', which {by_name[name].candidate.summary}"
            for name, weight in weights.items()
        ]
        sentences = [f"Chose an ensemble of {len(weights)}: {'; '.join(parts)}."]
    if len(trials) > 1:
        sentences.append(f"Tried, by validation {metric_name(metric)}: {', '.join(map(_outcome, trials))}.")
    for reason in dict.fromkeys(skipped.values()):
        names = [name for name in skipped if skipped[name] == reason]
        sentences.append(f"Skipped {', '.join(names)}, as {reason}.")
    if by_name[first].best_epoch["collapsed"]:
        sentences.append(
            "Warning: it puts nearly every node in one class, so the data may not predict this label."
        )
    return sentences


def describe_edges(gain: float, metric: str, nodes: int, effective: float) -> str:
    """`effective` is the number of nodes that decide the metric, which for a rare class is far lower."""
    return (
        f"{judge_edges(gain, effective)}: {100 * gain:+.1f} points of {metric_name(metric)} against the same "
        f"model without them, on {nodes:,} validation nodes."
    )


def _outcome(trial: Trial) -> str:
    if trial.status == "diverged":
        return f"{trial.name} diverged"
    return f"{trial.name} {trial.best_epoch['val_quality']:.3f}" + " (stopped early)" * (
        trial.status == "dropped"
    )

"""How good the predictions are: the headline scores beside their baselines, and the task's own cards."""

from dataclasses import dataclass
from typing import Any

from tf_coalign.audit.context import at_most
from tf_coalign.tasks.panels import Panel, metric_title
from tf_coalign.training.run import Run

MOST_VALUES = 2**21  # nodes times outputs


@dataclass(frozen=True)
class Tile:
    """One score as text, with `notes` on what to compare it to."""

    title: str
    value: str
    notes: list[str]


def complete_metrics(run: Run) -> dict[str, Any]:
    """`run.metrics`, with the scores and baselines that format 1, or a model from `fit`, does not have."""
    if "baselines" in run.metrics:
        return run.metrics
    labels = run.graph.tables.labels
    scores = {split: found for split in ("val", "test") if (found := run.scores(split))}
    baselines = run.model.spec.task.baselines(labels.targets("train"), labels.targets(list(scores)[-1]))
    return {**run.metrics, **scores, "baselines": baselines}


def tiles(run: Run, metrics: dict[str, Any], split: str) -> list[Tile]:
    """The task's headline, the metric that chose the model, and how honest its uncertainty is."""
    task, found = run.model.spec.task, []
    for name in dict.fromkeys(filter(None, (*task.headline, metrics.get("metric"), task.diagnostic))):
        guesses = {
            key.replace("_", " "): own[name] for key, own in metrics["baselines"].items() if name in own
        }
        notes = [f"baseline {task.spell_score(name, value)} ({key})" for key, value in guesses.items()]
        notes += [f"validation {task.spell_score(name, metrics['val'][name])}"] * (split == "test")
        found.append(Tile(metric_title(name), task.spell_score(name, metrics[split][name]), notes))
    return found


def task_panels(run: Run, scores: dict[str, Any], split: str) -> tuple[list[Panel], int]:
    """The task's cards, and the number of nodes that their charts are drawn from."""
    task = run.model.spec.task
    nodes = at_most(MOST_VALUES // task.width, run.graph.nodes(split))
    calibration = {weight.name: weight.numpy() for weight in run.model.calibration.weights}
    truth = run.graph.tables.labels.matrix[nodes]
    return task.panels(truth, run.answers(nodes), scores, calibration), len(nodes)

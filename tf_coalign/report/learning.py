"""How training went, and what the model came to think of the edges."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from tf_coalign.audit.context import Array
from tf_coalign.graph.view import view_of
from tf_coalign.models.coalign import CoAlign
from tf_coalign.ops.random_masks import RandomMasks
from tf_coalign.report.charts import Chart, histogram, line_chart
from tf_coalign.training.plan import stored_values
from tf_coalign.training.run import Run

WHOLE_UP_TO = 1e6  # stored values; a larger graph shows the edges of one sampled batch
SEEDS, FANOUT = 128, (10, 5)


def _line(epochs: Sequence[dict[str, float]], key: str) -> Array:
    points = np.array([(epoch["updates"], epoch.get(key, np.nan)) for epoch in epochs], float).reshape(-1, 2)
    return points[np.isfinite(points[:, 1])]


def curves(run: Run) -> dict[str, Chart]:
    """The winner's `losses`, leaving out those that it does not use, and every candidate's `validation`."""
    winner = run.metrics["winner"]
    keys = [key for key in run.history[winner][0] if key.endswith("_loss") and not key.startswith("val_")]
    losses = {key.removesuffix("_loss").replace("_", " "): _line(run.history[winner], key) for key in keys}
    losses = {name: line for name, line in losses.items() if line[:, 1].any()}
    losses["validation"] = _line(run.history[winner], "val_loss")
    racers = {name: _line(epochs, "val_quality") for name, epochs in run.history.items() if epochs}
    quality = "Average precision" if not run.graph.spec.task.exclusive else "Accuracy"
    return {
        "losses": line_chart(losses, "Updates", "Loss"),
        "validation": line_chart({winner: racers[winner], **racers}, "Updates", quality, percent=True),
    }


def trust(run: Run) -> Chart | None:
    """The spread of CoAlign's factors on the given edges, unless it weighs them all alike."""
    if not isinstance(run.model, CoAlign):
        return None
    graph = run.graph
    small = stored_values(graph, content=True) <= WHOLE_UP_TO
    part = graph.whole(content=True) if small else graph.batches(SEEDS, fanout=FANOUT).tensor(0)
    view = view_of(part, graph.spec)
    real = np.asarray(view.adjacency.weight) > 0
    factors = np.asarray(run.model.forward(view, RandomMasks()).trust)[real]
    return (
        histogram(factors, "Factor on the edge's weight", "Edges") if real.any() and np.ptp(factors) else None
    )


def suspicion(odds: Array) -> Chart | None:
    """The spread of the audit's scores."""
    return histogram(expit(odds), "Suspicion", "Edges") if len(odds) else None

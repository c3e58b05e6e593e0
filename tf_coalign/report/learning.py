"""What the search tried, how training went, and how far the model trusts the edges."""

from collections.abc import Sequence

import numpy as np

from tf_coalign.audit.context import AuditContext
from tf_coalign.graph.view import view_of
from tf_coalign.models.coalign import CoAlign
from tf_coalign.ops.random_masks import RandomMasks
from tf_coalign.report.charts import histogram
from tf_coalign.tasks.base import Array
from tf_coalign.tasks.panels import Panel, Plot, Scale, Table
from tf_coalign.training.plan import stored_values
from tf_coalign.training.run import Run
from tf_coalign.training.verdict import metric_name

WHOLE_UP_TO = 1e6  # stored values; a larger graph shows the edges of one sampled batch
SEEDS, FANOUT = 128, (10, 5)


def search_panels(run: Run) -> list[Panel]:
    """The candidates if there were several, their validation curves, and the winner's losses."""
    if not run.history:  # a model from `fit`
        return []
    winner, candidates = run.metrics["winner"], run.metrics["candidates"]
    quality = metric_name(run.metrics.get("metric", "score"))
    epochs = run.history[winner]
    keys = [key for key in epochs[0] if key.endswith("_loss") and not key.startswith("val_")]
    losses = {key.removesuffix("_loss").replace("_", " "): _curve(epochs, key) for key in keys}
    losses = {name: line for name, line in losses.items() if line[:, 1].any()}
    losses["validation"] = _curve(epochs, "val_loss")
    curves = {name: _curve(run.history[name], "val_quality") for name in (winner, *run.history)}
    return [
        *([_candidates(run, quality)] if len(candidates) > 1 else []),
        Panel(
            "validation",
            "Validation",
            f"“{winner}” was kept as it was after {candidates[winner]['updates']:,.0f} updates.",
            _plot(curves, quality[0].upper() + quality[1:]),
        ),
        Panel("losses", "Losses", f"Each term of “{winner}”, before its weight.", _plot(losses, "Loss")),
    ]


def _candidates(run: Run, quality: str) -> Panel:
    members = run.metrics.get("members", {run.metrics["winner"]: 1.0})
    ranked = sorted(
        run.metrics["candidates"].items(),
        key=lambda row: (-members.get(row[0], 0), -row[1].get("val_score", -np.inf)),
    )
    rows = [
        [
            name,
            best["status"].replace("dropped", "stopped early"),
            f"{best['val_quality']:.3f}" if "val_quality" in best else "",
            f"{members[name]:.0%}" if name in members else "",
        ]
        for name, best in ranked
    ]
    table = Table(["Candidate", "Training", "Score", "Share"], rows, [members.get(row[0], 0) for row in rows])
    note = f"Each one's validation {quality}, and its share of the final model."
    return Panel("search", "What the search tried", note, [table])


def _curve(epochs: Sequence[dict[str, float]], key: str) -> Array:
    points = np.array([(epoch["updates"], epoch.get(key, np.nan)) for epoch in epochs], float).reshape(-1, 2)
    return points[np.isfinite(points[:, 1])]


def _plot(curves: dict[str, Array], title: str) -> list[Plot]:
    lines = {name: curve for name, curve in curves.items() if len(curve)}
    return [Plot(Scale("Updates"), Scale(title), lines)] if lines else []


def trust(context: AuditContext) -> Plot | None:
    """The spread of CoAlign's factors on the given edges, unless it weighs them all alike."""
    graph, models = context.graph, [model for model in context.members if isinstance(model, CoAlign)]
    typed = len(graph.spec.edge_sets) > 1
    model = next((m for m in models if m.recipe.tau or m.recipe.rho or (typed and m.recipe.relations)), None)
    if model is None:
        return None
    small = stored_values(graph, content=True) <= WHOLE_UP_TO
    part = graph.whole(content=True) if small else graph.batches(SEEDS, fanout=FANOUT).tensor(0)
    view = view_of(part, graph.spec)
    factors = np.asarray(model.forward(view, RandomMasks()).trust)[np.asarray(view.adjacency.weight) > 0]
    varied = len(factors) and np.ptp(factors)
    return histogram(factors, "Factor on the edge's weight", "Edges") if varied else None
